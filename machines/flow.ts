import type { AnyActorRef, AnyStateMachine } from 'xstate';
import type { RequestSettings } from '../actors/request.ts';
import { BEFORE_MODEL, type Callbacks, entriesOf } from '../callbacks/hooks.ts';
import {
  type Definition,
  definitionOf,
  demandName,
  demandOptions,
  type Kind,
  machinesIn,
  UNBUILT,
} from '../core/definition.ts';
import { demand } from '../core/error.ts';
import { MAX } from '../core/limits.ts';
import type { State } from '../core/state.ts';
import type { StateShape } from '../core/state-access.ts';
import type { Target } from '../tools/transfer.ts';
import { leave } from '../turn/answer.ts';
import { type Place, placeFor } from '../turn/place.ts';
import { enter } from '../turn/start.ts';
import { type Chart, extended, type GuardArgs, mapTransitions, type Transition, update } from './chart.ts';
import { answerWith, type FlowContext } from './context.ts';
import { machineOf, OWN_PLACE } from './flow-machine.ts';
import { type HookPlan, type HookUse, hookChart, planHooks, rulesIn, withHookBefore } from './hooks.ts';
import type { KeyFor } from './types.ts';

/** What every agent and workflow takes. A builder infers its `Name` and the names of its `Rules` from them. */
export interface FlowOptions<S = State, Output = unknown, Name extends string = string, Rules extends string = string>
  extends Callbacks<S, 'beforeAgent' | 'afterAgent', Rules> {
  /** Unique in a flow. It names the machine, and its state in a parent's chart. */
  name: Name;
  /** Shown in charts, and to a model that may route, transfer or delegate to it. */
  description?: string;
  /** The state key that its answer is written to. */
  outputKey?: KeyFor<S, NoInfer<Output>>;
}

/** Options that only other builders set. */
export const INTERNAL: unique symbol = Symbol('internal');

export interface Internal {
  origin?: object;
  stateShape?: StateShape;
  /** The agents outside it that it may transfer to. */
  peers?: readonly Target[];
  /** For the agent inside a router: its answer is for the router alone. */
  quiet?: boolean;
  /** For a router: what `withCallbacks` adds to that agent. */
  callbacks?: Callbacks;
}

export type AnyOptions = FlowOptions & { [INTERNAL]?: Internal };

const SHARED_OPTIONS = ['name', 'description', 'outputKey', 'beforeAgent', 'afterAgent'];

/** Checks the options that all agents and workflows share, and that any other is among `known`. */
export function defineFlow(
  kind: Kind,
  options: AnyOptions,
  known: readonly string[],
  build: Definition['build'],
): Definition {
  demandName(options?.name, `a${kind[0] === 'a' ? 'n' : ''} ${kind}`);
  const { name, description, outputKey, [INTERNAL]: internal } = options;
  demandOptions(options, [...SHARED_OPTIONS, ...known], `"${name}"`);
  demand(
    outputKey === undefined || (typeof outputKey === 'string' && outputKey),
    `The outputKey of "${name}" must be a state key.`,
  );
  return {
    kind,
    name,
    description,
    options,
    build,
    origin: internal?.origin ?? options,
    stateShape: internal?.stateShape,
    checksText: entriesOf(options, 'afterAgent').length + entriesOf(options, 'afterModel').length > 0,
    checksMessage: BEFORE_MODEL.some((hook) => entriesOf(options, hook).length > 0),
    ...UNBUILT,
  };
}

/** What a kind of flow has besides its chart. */
interface FlowParts<Context> {
  /** The rest of its initial context. */
  context?(place: Place, input: never): Omit<Context, keyof FlowContext>;
  /** For an agent. */
  settings?: RequestSettings;
  /** Adds the hooks around an agent's model. */
  withModelHooks?(chart: Chart, plan: HookPlan): Chart;
}

const FLOW_HOOKS = ['afterAgent', 'afterModel', 'beforeModel', 'onModelError', 'beforeAgent'] as const;

const guards = {
  hasEnding: ({ context }: GuardArgs<FlowContext>) => (context.ending ?? context.concludedBy) !== undefined,
  invalidAnswer: ({ context }: GuardArgs<FlowContext>) => context.reply?.problem !== undefined,
};

const actions = {
  turnAway: update<FlowContext>(() => ({ turnedAway: true })),
  replaceAnswer: update<FlowContext>(({ context, event: { output } }) => ({
    ...output?.facts,
    ...(output?.reply && answerWith(context, output.reply)),
  })),
};

/** Makes the machine of an agent or workflow from its chart and its hooks. */
export function createFlow<Context extends FlowContext>(
  definition: Definition,
  own: Chart,
  { context, settings, withModelHooks }: FlowParts<Context> = {},
): AnyStateMachine {
  const { name, stateShape } = definition;
  const options: Partial<AnyOptions> = definition.options;
  const use = { owner: name, stateShape, settings };

  let chart = extended(own, { guards, actions });
  const plan = planHooks(chart, options, FLOW_HOOKS, name);
  chart = withModelHooks?.(chart, plan) ?? chart;
  chart = withAfterAgent(withBeforeAgent(chart, plan, use, options[INTERNAL]?.peers !== undefined), plan, use);
  definition.rules = rulesIn(plan);

  const answer = { outputKey: options.outputKey, quiet: options[INTERNAL]?.quiet };
  const machine = machineOf(definition, chart, {
    context({ input, self }: { input: never; self: AnyActorRef }) {
      const place = enter(self, input, definition);
      return Object.assign(place.facts, context?.(place, input), place.standsAlone && { [OWN_PLACE]: place });
    },
    output: ({ context, self }: GuardArgs<Context>) =>
      context.error ? undefined : leave(placeFor(self, definition), context, answer),
  });
  demandSound(machine, definition);
  return machine;
}

type FlowHookUse = Pick<HookUse, 'owner' | 'stateShape' | 'settings'>;

/** A sub-agent that `beforeAgent` steps in for gives the conversation back to its owner. */
function withBeforeAgent(chart: Chart, plan: HookPlan, use: FlowHookUse, isSubAgent: boolean): Chart {
  const hook = hookChart(chart, plan, {
    ...use,
    hook: 'beforeAgent',
    next: [{ target: chart.initial }],
    returned: () => ({ guard: 'replied', target: 'answered', actions: 'takeReply' }),
  });
  const turningAway = (one: Transition): Transition =>
    one.guard ? { ...one, actions: [one.actions ?? [], 'turnAway'].flat() } : one;
  return extended(chart, isSubAgent ? mapTransitions(hook, (list) => list.map(turningAway)) : hook);
}

/** An ending passes through `afterAgent` too, since its answer may be a tool's result or another model's text. */
function withAfterAgent(chart: Chart, plan: HookPlan, use: FlowHookUse): Chart {
  const hasEntries = plan.afterAgent.length > 0;
  const checksSchema = use.settings?.schema && (hasEntries || plan.beforeAgent.length > 0);
  const hook = hookChart(chart, plan, {
    ...use,
    hook: 'afterAgent',
    next: [
      ...(hasEntries ? [{ guard: 'hasEnding', target: 'finished' }] : []),
      ...(checksSchema ? [{ guard: 'invalidAnswer', target: 'failed', actions: 'refuseAnswer' }] : []),
      { target: 'answered' },
    ],
    returned: (rest) => ({ guard: 'replied', target: rest, actions: 'replaceAnswer' }),
    facts: ({ reply, ending }) => (ending ? { text: ending.text } : { text: reply?.text ?? '', output: reply?.output }),
  });
  return withHookBefore(chart, hasEntries ? ['answered', 'finished'] : ['answered'], hook);
}

const depths = new WeakMap<Definition, number>();

/** History and usage go by name, so one name must mean one agent. */
function demandSound(root: AnyStateMachine, own: Definition): void {
  const origins = new Map<string, object>();
  let depth = 1;
  for (const machine of machinesIn(root)) {
    const definition = definitionOf(machine);
    if (!definition || definition.kind === 'toolCall') continue;
    const { name, origin } = definition;
    demand(
      (origins.get(name) ?? origin) === origin,
      `"${own.name}" holds two different agents or workflows named "${name}". Rename one.`,
    );
    origins.set(name, origin);
    depth = Math.max(depth, (depths.get(definition) ?? 0) + 1);
  }
  demand(
    depth <= MAX.flowDepth,
    `"${own.name}" nests flows more than ${MAX.flowDepth} deep. Use a loop or a longer sequence.`,
  );
  depths.set(own, depth);
}
