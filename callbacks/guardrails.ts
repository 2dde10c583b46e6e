import { type AnyStateMachine, createMachine } from 'xstate';
import { actorsOf, definitionOf, isMachine, machinesIn } from '../core/definition.ts';
import type { Facts } from './rule.ts';

/** What `objectingRules` adds to the context. A rule's guard has it make the facts, so that it sees which are read. */
export interface Watching<Context> {
  watch?(factsOf: (context: Context) => Facts): Facts;
}

/**
 * Checks a text that does not pass through the chart, such as the answer to an `ask`. It tries the guardrails and
 * redactions in a machine's `hooks` on the context `given`, and names the guards of those that would act on it.
 *
 * It runs the chart's own guards, so one that `provide` has replaced is replaced here too. A guard objects if it holds
 * or throws, but only if it has read the text, which is the field of the context that `text` names.
 */
export function objectingRules(
  machine: AnyStateMachine,
  hooks: readonly string[],
  given: { delegated?: string; [field: string]: unknown },
  text: 'userText' | 'reply',
): string[] {
  const { guards } = machine.implementations;
  const objects = (guard: string): boolean => {
    let isRead = false;
    const noting = <T extends object>(object: T, keys: readonly PropertyKey[]): T =>
      new Proxy(object, {
        get(target, key) {
          isRead ||= keys.includes(key);
          return Reflect.get(target, key);
        },
      });
    const watch = (factsOf: (context: object) => Facts): Facts =>
      noting(factsOf(given), given.delegated === undefined ? ['userText', 'message'] : ['userText']);
    const context = noting(text === 'userText' ? { ...given, watch } : given, [text]);
    const judge = createMachine({ on: { check: { guard, actions: 'object' } } }, { guards });
    try {
      return judge.resolveState({ value: {}, context }).can({ type: 'check' }) && isRead;
    } catch {
      return isRead;
    }
  };
  return Object.entries(definitionOf(machine)?.rules ?? {}).flatMap(([guard, { rule, hook }]) =>
    hooks.includes(hook) && (rule.blocks || rule.rewrite) && objects(guard) ? guard : [],
  );
}

/**
 * The machines of a flow, each with what to add to the context in which its rules are tried. One that runs only as a
 * tool gets an empty request, because its rules read a model's request as `message`, and never the user's text.
 */
export function machinesByRequest(flow: AnyStateMachine): Map<AnyStateMachine, { delegated?: string }> {
  const direct = new Set([flow]);
  for (const machine of direct) {
    if (definitionOf(machine)?.kind !== 'toolCall')
      for (const logic of actorsOf(machine)) if (isMachine(logic)) direct.add(logic);
  }
  return new Map(machinesIn(flow).map((machine) => [machine, { delegated: direct.has(machine) ? undefined : '' }]));
}
