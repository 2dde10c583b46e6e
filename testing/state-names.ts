import type { AnyMachineSnapshot, AnyStateMachine, AnyStateNode } from 'xstate';
import { machinesIn, nameOf, statesOf } from '../core/definition.ts';
import { AgentError, listed } from '../core/error.ts';
import { activeStates } from '../xstate/snapshots.ts';

// Matchers, evals and `verify` name a state by a label, which is `machine.state`.

/** The innermost active states of a machine. */
export function leavesOf(snapshot: AnyMachineSnapshot): AnyStateNode[] {
  return activeStates(snapshot).filter(({ type }) => type === 'atomic' || type === 'final');
}

/** A state as `machine.state`. */
export function labelOf({ machine, path }: AnyStateNode): string {
  return [nameOf(machine), ...path].join('.');
}

/** Every state of a flow, at any depth, as `machine.state`. */
export function labelsIn(flow: AnyStateMachine): string[] {
  return machinesIn(flow).flatMap(({ root }) => statesOf(root).slice(1).map(labelOf));
}

/** `mailer.checking` is in `mailer.checking`, in `checking` and in `mailer`. */
export function isIn(label: string, state: string): boolean {
  return `.${label}.`.includes(`.${state}.`);
}

/** Says which of `states` is missing from the labels that were `visited`, if they were not all entered in this order. */
export function missedInOrder(visited: readonly string[], states: readonly string[]): string | undefined {
  let reached = 0;
  for (const label of visited) {
    const next = states[reached];
    if (next !== undefined && isIn(label, next)) reached++;
  }
  if (reached === states.length) return undefined;
  return `It did not enter "${states[reached]}"${reached ? ` after "${states[reached - 1]}"` : ''}.`;
}

/** Refuses a state that the flow lacks. */
export function demandState(flow: AnyStateMachine, state: string): void {
  const labels = labelsIn(flow);
  if (labels.some((label) => isIn(label, state))) return;
  const [machine = state] = state.split('.');
  const own = labels.filter((label) => isIn(label, machine));
  demandKnown(state, own.length ? own : labels, 'state');
}

/** Refuses a misspelt name, for which every check that something did not happen would pass. */
export function demandKnown(name: string, known: string[], what: string): void {
  if (known.includes(name)) return;
  throw new AgentError('invalid_input', `The flow has no ${what} "${name}". It has ${listed(new Set(known))}.`);
}
