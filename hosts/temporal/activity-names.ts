import type { AnyStateMachine } from 'xstate';
import { isEffectLogic } from '../../actors/effect.ts';
import { actorsOf, machinesIn, nameOf } from '../../core/definition.ts';
import type { Task } from '../../core/task.ts';

/**
 * The activity of each task in a flow, such as `desk/billing/tool/refund`. Copies of one agent share ids but may run
 * different callbacks, so later ones are numbered. The worker and the workflow walk the flow in the same order.
 */
export function activityNames(flow: AnyStateMachine): Map<Task, string> {
  const names = new Map<Task, string>();
  const copies = new Map<string, number>();
  for (const logic of machinesIn(flow).flatMap(actorsOf)) {
    const task = isEffectLogic(logic) && logic.task;
    if (!task || names.has(task)) continue;
    const copy = (copies.get(task.id) ?? 0) + 1;
    copies.set(task.id, copy);
    names.set(task, `${nameOf(flow)}/${task.id}${copy > 1 ? `#${copy}` : ''}`);
  }
  return names;
}
