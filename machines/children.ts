import type { AnyStateMachine } from 'xstate';
import { definitionOf, demandName, isMachine, nameOf } from '../core/definition.ts';
import { demand } from '../core/error.ts';
import type { Outcome } from '../core/outcome.ts';
import type { State } from '../core/state.ts';
import { handWrittenOutcome, readOutput, statusOf } from '../turn/hand-written-output.ts';
import { askedOf, findPlace, placeFor } from '../turn/place.ts';
import {
  type Chart,
  type GuardArgs,
  type Invocation,
  mapValues,
  type StateConfig,
  type Transition,
  update,
} from './chart.ts';
import type { FlowContext } from './context.ts';

// How a chart runs another machine, ours or hand-written, and takes its outcome.

/** What a hand-written machine gets as a step, a tool or a runner's root. */
export interface StepInput<S = State> {
  /** The text of the user's message; inside a machine used as a tool, the request. */
  message: string;
  state: S;
}

/** After a child that is not the last, only an ending that reaches this chart stops it. */
export function goOnTo(next: string): Transition[] {
  return [
    { guard: 'blocksThisFlow', target: 'blocked', actions: 'takeOutcome' },
    { guard: 'endsThisFlow', target: 'finished', actions: 'takeOutcome' },
    { target: next, actions: 'takeOutcome' },
  ];
}

/** After the last child, the chart ends as the child did. */
export function endLikeTheChild(answered = 'answered'): Transition[] {
  return [
    { guard: 'wasBlocked', target: 'blocked', actions: 'takeOutcome' },
    { guard: 'wasFinished', target: 'finished', actions: 'takeOutcome' },
    { target: answered, actions: 'takeOutcome' },
  ];
}

/** The same, for a chart that has taken the child's outcome earlier. */
export function endLikeTheLast(actions?: string): Transition[] {
  return [
    { guard: 'lastWasBlocked', target: 'blocked', actions },
    { guard: 'lastWasFinished', target: 'finished', actions },
    { target: 'answered', actions },
  ];
}

const statusIn = ({ event }: GuardArgs<FlowContext>): Outcome['status'] => statusOf(readOutput(event.output));
const endsThisFlow = ({ event }: GuardArgs<FlowContext>): boolean => readOutput(event.output).ends !== undefined;

export const childGuards = {
  endsThisFlow,
  blocksThisFlow: (args: GuardArgs<FlowContext>): boolean => endsThisFlow(args) && statusIn(args) === 'blocked',
  wasBlocked: (args: GuardArgs<FlowContext>): boolean => statusIn(args) === 'blocked',
  wasFinished: (args: GuardArgs<FlowContext>): boolean => statusIn(args) === 'finished',
  lastWasBlocked: ({ context }: GuardArgs<FlowContext>): boolean => context.ending?.status === 'blocked',
  lastWasFinished: ({ context }: GuardArgs<FlowContext>): boolean => context.ending !== undefined,
};

export const childActions = {
  takeOutcome: update<FlowContext>((args) => {
    const outcome = outcomeOf(args);
    const facts = args.event.facts ? { ...args.event.facts } : placeFor(args.self).facts;
    return Object.assign(facts, { state: outcome.state ?? facts.state }, asConclusion(outcome));
  }),
};

/** The machines of an option, by name. `reserved` are the chart's own states, if each machine is to have one too. */
export function childActors(
  owner: string,
  option: string,
  machines: readonly AnyStateMachine[],
  reserved: object = {},
): Record<string, AnyStateMachine> {
  demand(
    Array.isArray(machines) && machines.length,
    `"${owner}" is empty. Give it at least one machine in \`${option}\`.`,
  );
  const actors: Record<string, AnyStateMachine> = {};
  for (const machine of machines) {
    demand(
      isMachine(machine),
      `\`${option}\` of "${owner}" takes agents, workflows and XState machines. Wrap a function in step().`,
    );
    const name = nameOf(machine);
    demandName(name, `a machine in "${owner}" (a hand-written machine is named by its \`id\`)`);
    demand(
      !(name in actors || name in reserved),
      `"${owner}" has two states named "${name}". Give each step, branch or sub-agent a name of its own that is not one of the chart's.`,
    );
    actors[name] = machine;
  }
  return actors;
}

/** The state that runs a child, which is named after it. */
export function runs(machine: AnyStateMachine, onDone: Transition[], input?: Invocation['input']): StateConfig {
  const src = nameOf(machine);
  input ??= ({ context }: GuardArgs<FlowContext>) => inputFor(machine, askedOf(context), context.state);
  return { description: machine.config.description ?? `Runs ${src}.`, invoke: { src, input, onDone } };
}

/** A state for each step, which leads to the next step. The last one takes `onLast`. */
export function oneAfterAnother(steps: Record<string, AnyStateMachine>, onLast: Transition[]): Chart['states'] {
  const names = Object.keys(steps);
  let index = 0;
  return mapValues(steps, (step) => {
    const next = names[++index];
    return runs(step, next ? goOnTo(next) : onLast);
  });
}

/** Our machines read the turn themselves. A hand-written one is told the message and the state, with any `local` keys. */
export function inputFor(
  machine: AnyStateMachine,
  message: string,
  state: State,
  local?: State,
): StepInput | undefined {
  return definitionOf(machine) ? undefined : { message, state: local ? { ...state, ...local } : state };
}

/** The outcome of the child that has just finished. */
export function outcomeOf({ event, self }: GuardArgs<FlowContext>): Partial<Outcome> {
  const child = self.getSnapshot()?.children?.[event.actorId ?? ''];
  const place = child && findPlace(child);
  return place && !place.definition ? handWrittenOutcome(place, event.output) : readOutput(event.output);
}

/** An outcome as its parent keeps it: the parent passes it on, and does not store it again. */
export function asConclusion(outcome: Partial<Outcome>): Pick<FlowContext, 'reply' | 'ending'> {
  const { text = '', output, ends, isReply, endedBy: by = { agent: '' } } = outcome;
  const status = statusOf(outcome);
  if (status === 'answered')
    return { reply: { parts: [], text, calls: [], output, from: { by, text } }, ending: undefined };
  return { reply: undefined, ending: { status, scope: ends ?? 'agent', text, by, isReply, stored: text, output } };
}
