import { type AnyActorLogic, type AnyActorRef, assign } from 'xstate';
import type { AgentError } from '../core/error.ts';
import type { EffectOutput, TurnFacts } from '../turn/place.ts';
import { assignContext } from '../xstate/actions.ts';

// A chart is a plain XState config in which every guard, action and actor goes by name. The functions here give a
// changed copy of one; hooks, approval, compaction and transfers are made of them.

export interface Transition {
  guard?: string;
  target?: string;
  actions?: string | string[];
  reenter?: boolean;
}

export interface Invocation {
  /** The name of the actor, which is its id too. */
  src: string;
  input?(args: never): unknown;
  onDone: Transition[];
  onError?: Transition[];
}

export interface StateConfig {
  description: string;
  type?: 'final';
  tags?: string;
  entry?: string | string[];
  exit?: string;
  always?: Transition[];
  invoke?: Invocation;
  on?: Record<string, Transition[]>;
  after?: Record<string, Transition[]>;
}

/** An XState config, with the implementations of the names in it. */
export interface Chart {
  initial: string;
  states: Record<string, StateConfig>;
  guards?: Record<string, (args: never) => boolean>;
  actions?: Record<string, unknown>;
  actors?: Record<string, AnyActorLogic>;
  delays?: Record<string, (args: never) => number>;
}

/** What XState calls a guard or an `input` with. */
export interface GuardArgs<Context, Output = EffectOutput> {
  context: Context;
  /** `xstate/graph` sends done events without an output. Under `transition()`, a child's done event brings `facts`. */
  event: { type: string; output?: Output; error?: AgentError; actorId?: string; facts?: TurnFacts };
  self: AnyActorRef;
}

/** What the function of a `spawning` action is called with. */
interface SpawningArgs<Context> extends GuardArgs<Context> {
  spawn(actor: string, options: { id: string; input: unknown }): void;
}

/** An action that changes the context. A chart is put together at run time, so its types have to be named. */
export function update<Context, Output = EffectOutput>(
  change: (args: GuardArgs<Context, Output>) => Partial<Context>,
): unknown {
  return assignContext(change);
}

/** An `update` that also starts actors. */
export function spawning<Context>(change: (args: SpawningArgs<Context>) => Partial<Context>): unknown {
  return assign(change as never);
}

/** A chart with more states and implementations. A state of the same name is replaced. */
export function extended(chart: Chart, more: Partial<Chart>): Chart {
  return {
    initial: more.initial ?? chart.initial,
    states: { ...chart.states, ...more.states },
    guards: { ...chart.guards, ...more.guards },
    actions: { ...chart.actions, ...more.actions },
    actors: { ...chart.actors, ...more.actors },
    delays: { ...chart.delays, ...more.delays },
  };
}

/** A chart in which each list of transitions has been through `change`. */
export function mapTransitions(chart: Chart, change: (list: Transition[], source: string) => Transition[]): Chart {
  const states = mapValues(chart.states, (state, source) => {
    const { always, invoke, on, after } = state;
    const changed = (list: Transition[]): Transition[] => change(list, source);
    return {
      ...state,
      always: always && changed(always),
      invoke: invoke && { ...invoke, onDone: changed(invoke.onDone), onError: changed(invoke.onError ?? []) },
      on: on && mapValues(on, changed),
      after: after && mapValues(after, changed),
    };
  });
  return { ...chart, states };
}

/** A chart in which whatever led to one of `targets` leads to `to`, apart from the transitions that `stays` picks. */
export function retargeted(
  chart: Chart,
  targets: readonly string[],
  to: string,
  stays?: (transition: Transition, source: string) => boolean,
): Chart {
  const moved = mapTransitions(chart, (list, source) =>
    list.map((one) =>
      one.target && targets.includes(one.target) && !stays?.(one, source) ? { ...one, target: to } : one,
    ),
  );
  return { ...moved, initial: targets.includes(chart.initial) ? to : chart.initial };
}

/** A chart without the transitions whose guards can never hold in it. `used` says for each guard whether it can. */
export function onlyWith(chart: Chart, used: Record<string, unknown>): Chart {
  return mapTransitions(chart, (list) =>
    list.filter(({ guard }) => !guard || !Object.hasOwn(used, guard) || used[guard]),
  );
}

/** The names of the states that some path leads to. */
export function reachableStates({ initial, states }: Chart): Set<string> {
  const found = new Set([initial, 'failed']);
  for (const name of found) {
    const { always = [], invoke, on = {}, after = {} } = states[name] ?? {};
    const lists = [always, invoke?.onDone ?? [], invoke?.onError ?? [], ...Object.values({ ...on, ...after })];
    for (const { target } of lists.flat()) if (target) found.add(target);
  }
  return found;
}

/** `wanted`, or that with a number if the name is taken. */
export function freeName(wanted: string, taken: { has(name: string): boolean }, gap = ''): string {
  let name = wanted;
  for (let count = 2; taken.has(name); count++) name = `${wanted}${gap}${count}`;
  return name;
}

export function mapValues<T, U>(
  record: Readonly<Record<string, T>>,
  change: (value: T, key: string) => U,
): Record<string, U> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));
}

/** A chart in which `state` tries `transitions` for `event` ahead of the one with the guard `before`, or of all. */
export function withTransitions(
  chart: Chart,
  state: string,
  event: string,
  transitions: Transition[],
  before?: string,
): Chart {
  const states = mapValues(chart.states, (config, name) => {
    if (name !== state) return config;
    const list = config.on?.[event] ?? [];
    const at = before ? list.findIndex(({ guard }) => guard === before) : 0;
    return { ...config, on: { ...config.on, [event]: list.toSpliced(at, 0, ...transitions) } };
  });
  return { ...chart, states };
}
