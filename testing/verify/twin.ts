import type { AnyEventObject, AnyStateMachine, AnyStateNode, AnyTransitionDefinition } from 'xstate';
import { statesOf } from '../../core/definition.ts';
import { invokedBy, transitionsOf } from '../../inspect/anatomy.ts';
import type { Start } from './children.ts';
import type { Pure } from './unknown.ts';

/** Any value in it may be `UNKNOWN`. */
export type Context = Record<string, unknown>;
/** What a guard or action is called with. */
export interface Args {
  context: Context;
  event: AnyEventObject;
}

/** What a twin asks of its explorer, and tells it. */
export interface Oracle {
  /** The transition is made once for each of the options. */
  pick<T>(options: readonly T[]): T;
  /** The answer of a guard that may go either way. */
  either(guard: string, identity: object, context: Context): boolean;
  enter(state: AnyStateNode): void;
  start(start: Start): void;
  startTimer(event: string): void;
  stop(id: string): void;
  stopAll(): void;
}

/** How the functions of one kind of chart are made safe to run on what is known. */
export interface Dialect {
  context(args: never): Context;
  transition(transition: AnyTransitionDefinition): { guard?: unknown; actions?: unknown[] };
  action(action: unknown): unknown;
  input(input: unknown, args: Args): unknown;
  output(output: unknown): Pure;
}

/** Takes the place of an action that cannot change where the chart goes. */
export function skip(): void {}

/**
 * A copy of a machine that XState steps as it would the original. It starts no actor or timer and runs no effect, but
 * tells the oracle of them.
 */
export function twinOf(machine: AnyStateMachine, dialect: Dialect, oracle: Oracle): AnyStateMachine {
  const twin = machine.provide({});
  twin.config = { ...machine.config, context: dialect.context };
  for (const state of statesOf(twin.root)) {
    for (const transition of transitionsOf(state)) {
      const { guard, actions = transition.actions.map(dialect.action) } = dialect.transition(transition);
      Object.assign(transition, { guard, actions });
    }
    if (state.type === 'compound') state.initial.actions = state.initial.actions.map(dialect.action) as never;
    if (state.output !== undefined) state.output = dialect.output(state.output) as never;
    const invokes = state.invoke.splice(0);
    const logics = invokedBy(state);
    const timers = new Set(state.after.map(({ eventType }) => eventType));
    const start = (args: Args): void => {
      for (const [index, { id, src, input }] of invokes.entries()) {
        oracle.start({ id, src: src as string, logic: logics[index], input: () => dialect.input(input, args) });
      }
      for (const timer of timers) oracle.startTimer(timer);
    };
    const stop = (): void => {
      for (const id of [...invokes.map(({ id }) => id), ...timers]) oracle.stop(id);
    };
    const own = (actions: unknown): unknown[] => [actions ?? []].flat().map(dialect.action);
    state.entry = [() => oracle.enter(state), ...own(state.config.entry), start] as never;
    state.exit = [...own(state.config.exit), stop] as never;
  }
  return twin;
}
