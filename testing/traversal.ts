import {
  type AnyActorRef,
  type AnyEventObject,
  type AnyMachineSnapshot,
  type AnyStateMachine,
  createEmptyActor,
  type InputFrom,
  initialTransition,
  type SnapshotFrom,
} from 'xstate';
import { definitionOf } from '../core/definition.ts';
import type { Unchecked } from '../core/machine-types.ts';
import { toolNameOf, transitionsOf } from '../inspect/anatomy.ts';
import type { FlowContext } from '../machines/context.ts';
import type { StateOf } from '../machines/types.ts';
import { TRANSFER_TOOL } from '../tools/transfer.ts';
import type { FlowInput } from '../turn/start.ts';
import { activeStates } from '../xstate/snapshots.ts';
import { isKind } from './definitions.ts';
import { awaitedBy, type ChildOutcome, type CodeOutcome, eventsOf, type FlowEvents } from './events.ts';
import type { ModelReply } from './scripted-reply.ts';
import { callGivenTo } from './trail.ts';

/** An event of a path. `assumes` is the guard that is taken to hold after it. */
export type PathEvent = AnyEventObject & { assumes?: string };

/** Options for the functions of `xstate/graph`. */
export interface Traversal<M extends AnyStateMachine> {
  input: InputFrom<M>;
  fromState: SnapshotFrom<M>;
  events(snapshot: AnyMachineSnapshot): PathEvent[];
  serializeState(snapshot: AnyMachineSnapshot): string;
}

/** Guards that run users' code. They hold only where a path assumes so, as do the guards of rules. */
const USERS_OWN = /^(until|route .*)$/;

/** Guards on the history, or on a count that would take many steps to reach. A path may assume that one holds. */
const FAR_OFF = /^(heldBy .*|historyTooLong|historyRefused|roundsSpent|maxIterations \d+|dueToYield)$/;

/** Actions that are skipped: one runs a router's function, and the other sends to a parent that is not there. */
const LEFT_OUT = ['chooseRoute', 'sendChoice'];

/** What `getShortestPaths` and its kin need to reach every state in which an agent or workflow can rest. */
export function traversalOf<M extends AnyStateMachine>(flow: M, input?: FlowInput<StateOf<M>>): Traversal<M>;
export function traversalOf(flow: AnyStateMachine, given: FlowInput<Unchecked> = {}): Traversal<Unchecked> {
  const events = eventsOf(flow);
  const definition = definitionOf(flow);
  const over = isKind(definition, 'fanOut') && definition.options.over;
  const input = { message: 'Hello', ...given, state: { ...(over && { [over]: ['item'] }), ...given.state } };
  const { guards, actions } = flow.implementations;
  const rules = new Set(Object.keys({ ...definition?.rules }));
  const isOwn = (name: string): boolean => rules.has(name) || USERS_OWN.test(name);
  const assumable = Object.keys(guards).filter((name) => isOwn(name) || FAR_OFF.test(name));
  const assuming = (name: string) => (args: { event: PathEvent }) =>
    args.event.assumes === name || (!isOwn(name) && (guards[name] as (args: object) => boolean)(args));
  const machine = flow.provide({
    guards: Object.fromEntries(assumable.map((name) => [name, assuming(name)])),
    actions: Object.fromEntries(LEFT_OUT.filter((name) => name in actions).map((name) => [name, () => {}])),
  });
  return {
    input,
    // XState takes the guards from the machine of a snapshot, so the paths are found with the ones above.
    fromState: startOf(machine, input),
    events(snapshot) {
      const possible = snapshot.status === 'active' ? eventsAt(snapshot, events) : [];
      const ahead = guardsAhead(snapshot);
      return [undefined, ...assumable.filter((name) => ahead.has(name))].flatMap((assumes) =>
        possible.map((event) => (assumes ? { ...event, assumes } : event)),
      );
    },
    serializeState({ value, context, children }) {
      const { reply, ending, left, holder, concludedBy }: FlowContext & { left?: number; holder?: string } = context;
      const calls = Object.values<AnyActorRef>(children).map((child) => [
        child.id,
        toolNameOf(child.src) && callGivenTo(child).args,
      ]);
      return JSON.stringify([
        value,
        calls,
        left,
        holder,
        concludedBy,
        ending?.status,
        reply?.calls,
        Boolean(reply?.problem),
      ]);
    },
  };
}

/** The guards that the next event can meet before the chart rests again. */
function guardsAhead(snapshot: AnyMachineSnapshot): Set<unknown> {
  const transitions = new Set(activeStates(snapshot).flatMap(transitionsOf));
  for (const { target = [] } of transitions) {
    for (const next of target.flatMap(({ always = [] }) => always)) transitions.add(next);
  }
  return new Set([...transitions].map(({ guard }) => guard));
}

/** The first snapshot. If the chart starts by checking guards, it has not checked them yet, so that a path can assume any of them. */
function startOf(machine: AnyStateMachine, input: FlowInput): AnyMachineSnapshot {
  const [first] = machine.root.initial.target;
  if (!first?.always?.some(({ guard }) => !guard)) return initialTransition(machine, input)[0];
  const context = machine.config.context({ input, self: createEmptyActor() });
  return machine.resolveState({ value: first.key, context });
}

const CODE_OUTCOMES: CodeOutcome[] = [{}, { value: 'Text' }, { ends: 'agent' }, { error: 'Failed' }];
const CHILD_OUTCOMES: ChildOutcome[] = [
  {},
  { status: 'finished' },
  { ends: 'run' },
  { status: 'blocked' },
  { error: 'Failed' },
];
const FAILURES: ModelReply[] = [{ error: 'Busy', retryable: true }, { error: 'Failed' }];

/** One event for each kind of thing that can happen next. */
function eventsAt(snapshot: AnyMachineSnapshot, events: FlowEvents): AnyEventObject[] {
  const states = activeStates(snapshot);
  const transitions = states.flatMap((state) => [...state.transitions.values()].flat());
  const blocks = transitions.some(({ guard }) => guard === 'blocked') ? [{ blocks: true, reply: 'Blocked' }] : [];
  // Timers, and what a call tells its agent, need nothing but their type.
  const types = new Set(
    transitions.map(({ eventType }) => eventType).filter((type) => !/^xstate\.(done|error)/.test(type)),
  );
  const plain = [...types].map((type) => ({ type }));
  const children = Object.values<AnyActorRef>(snapshot.children);
  switch (awaitedBy(snapshot)) {
    case 'reply':
      return [
        validAnswer(events.reply(snapshot, 'Text')),
        ...[...callsOf(snapshot.machine), ...FAILURES].map((reply) => events.reply(snapshot, reply)),
      ];
    case 'toolResults': {
      const tool = toolNameOf(children[0]?.src) ?? '';
      const outcomes = transitions.some(({ guard }) => guard === 'ended')
        ? [{}, { ends: 'agent' as const }, ...blocks]
        : [{}];
      const canFinish = transitions.some(({ eventType }) => eventType === 'xstate.done.actor.*');
      return [
        ...(canFinish ? outcomes.map((outcome) => events.toolResults(snapshot, { [tool]: outcome })) : []),
        ...plain,
      ];
    }
    case 'result': {
      const outcomes = snapshot.hasTag('callback')
        ? [...CODE_OUTCOMES, ...blocks]
        : CODE_OUTCOMES.filter(({ value, ends }) => !value && (!ends || snapshot.matches('running')));
      return [...outcomes.map((outcome) => validAnswer(events.result(snapshot, outcome))), ...plain];
    }
    case 'childDone': {
      const name = String((children.at(-snapshot.context.left) ?? children[0])?.src);
      return CHILD_OUTCOMES.map((outcome) => events.childDone(snapshot, name, outcome));
    }
    default:
      return plain.length ? plain : [{ type: 'start' }];
  }
}

/** No text fits every schema, so this stands for an answer that does. */
function validAnswer(event: AnyEventObject): AnyEventObject {
  const reply = event.output?.reply;
  return reply
    ? { ...event, output: { ...event.output, reply: { ...reply, output: undefined, problem: undefined } } }
    : event;
}

/** A reply for each tool and each transfer, and one that calls a tool which the agent lacks. */
function callsOf({ implementations: { actors, guards } }: AnyStateMachine): ModelReply[] {
  const tools = Object.keys(actors).flatMap((src) => toolNameOf(src) ?? []);
  const targets = Object.keys(guards).flatMap((guard) => /^transferTo (.*)/.exec(guard)?.[1] ?? []);
  return [...tools, 'unknown'].flatMap((name) =>
    name === TRANSFER_TOOL
      ? targets.map((agentName) => ({ calls: [{ name, args: { agentName } }] }))
      : { calls: [{ name }] },
  );
}
