import {
  type AnyActorRef,
  type AnyEventObject,
  type AnyMachineSnapshot,
  type AnyStateMachine,
  createEmptyActor,
} from 'xstate';
import { acceptReply } from '../actors/request.ts';
import { dataReply } from '../actors/run-step.ts';
import { setsOf } from '../actors/run-tool.ts';
import { BEFORE_MODEL } from '../callbacks/hooks.ts';
import { type Definition, definitionOf, isMachine } from '../core/definition.ts';
import { AgentError, demand, listed, messageOf } from '../core/error.ts';
import type { SchemaOf } from '../core/machine-types.ts';
import { asText } from '../core/message.ts';
import { type Ending, type Outcome, widerScope } from '../core/outcome.ts';
import { partsOf, type Reply, type ReplyInput } from '../core/reply.ts';
import type { Schema } from '../core/schema.ts';
import type { State, Write } from '../core/state.ts';
import { stateValue } from '../core/state-access.ts';
import { toolsOf } from '../inspect/anatomy.ts';
import { positionOf } from '../machines/callback-positions.ts';
import type { StateOf } from '../machines/types.ts';
import type { CallResult } from '../turn/journal.ts';
import { type EffectOutput, Place, type TurnFacts } from '../turn/place.ts';
import { type BatchCall, openBatch, report } from '../turn/tool-results.ts';
import { Turn } from '../turn/turn.ts';
import { totalTokensOf } from '../turn/usage.ts';
import { activeStates } from '../xstate/snapshots.ts';
import { errorOf, isFailure, type ModelReply, responseTo } from './scripted-reply.ts';
import type { CodeDoings } from './stepper/code-results.ts';
import { callGivenTo } from './trail.ts';

/** How a tool, step or callback came out: what it returned and did, or what it threw. */
export interface CodeOutcome<S = State> extends CodeDoings<S> {
  value?: unknown;
  error?: string | Error;
}

/** How a step, branch or sub-agent came out. `state` has the keys that it set. */
export type ChildOutcome<S = State> =
  | (Partial<Pick<Outcome, 'status' | 'text' | 'output' | 'ends' | 'transfer'>> & { state?: Partial<S> })
  | { error: string | Error };

type ToolIn<Schema> = Schema extends { meta: { tools: { tool: infer Name extends string } } } ? Name : string;
type ChildIn<Schema> = Schema extends { meta: { children: infer Name extends string } } ? Name : string;

/** Makes the events that `transition()` takes. Each method gets the snapshot that its event is for. */
export interface FlowEvents<M extends AnyStateMachine = AnyStateMachine> {
  /** The model replies, or fails. It takes what `scriptedModel` takes. */
  reply(snapshot: AnyMachineSnapshot, reply: ModelReply): AnyEventObject;
  /** Every call of the last reply has finished. A tool that is not listed has succeeded with no value. */
  toolResults(
    snapshot: AnyMachineSnapshot,
    outcomes?: { [Tool in ToolIn<SchemaOf<M>>]?: CodeOutcome<StateOf<M>> },
  ): AnyEventObject;
  /** A callback or a step's function has finished, a question has its answer, or branches have merged. */
  result(snapshot: AnyMachineSnapshot, outcome?: CodeOutcome<StateOf<M>>): AnyEventObject;
  /** A step, branch, route or sub-agent has finished. For a fan-out, it is the next item. */
  childDone(
    snapshot: AnyMachineSnapshot,
    name: ChildIn<SchemaOf<M>>,
    outcome?: ChildOutcome<StateOf<M>>,
  ): AnyEventObject;
  /** A call starts to wait for approval. */
  approvalAsked(snapshot: AnyMachineSnapshot): AnyEventObject;
  /** A person has approved or denied a call. Its result follows with `toolResults`. */
  approvalDecided(snapshot: AnyMachineSnapshot): AnyEventObject;
  /** The timer of the current state fires, such as the wait before a retry. */
  timer(snapshot: AnyMachineSnapshot): AnyEventObject;
}

/** The events that move an agent or workflow under XState's pure `transition()`. No code of yours is run to make them. */
export function eventsOf<M extends AnyStateMachine>(flow: M): FlowEvents<M>;
export function eventsOf(flow: AnyStateMachine): FlowEvents {
  const definition = isMachine(flow) ? definitionOf(flow) : undefined;
  demand(definition, 'eventsOf needs an agent or a workflow. A hand-written machine takes its own events.');
  const taken = (snapshot: AnyMachineSnapshot, type: string): AnyEventObject =>
    snapshot.can({ type }) ? { type } : refuse(snapshot, `the event ${type}`);
  return {
    reply: (snapshot, reply) => replyEvent(snapshot, definition, reply),
    toolResults: (snapshot, outcomes = {}) => toolsEvent(snapshot, definition, outcomes),
    result: (snapshot, outcome = {}) => resultEvent(snapshot, definition, outcome),
    childDone: (snapshot, name, outcome = {}) => childEvent(snapshot, definition, name, outcome),
    approvalAsked: (snapshot) => taken(snapshot, 'approval.asked'),
    approvalDecided: (snapshot) => taken(snapshot, 'approval.decided'),
    timer(snapshot) {
      const [timer] = activeStates(snapshot).flatMap(({ after }) => after);
      return timer ? { type: timer.eventType } : refuse(snapshot, 'a timer');
    },
  };
}

/** What a snapshot waits for, by the method of `FlowEvents` that answers it. */
export function awaitedBy(snapshot: AnyMachineSnapshot): 'reply' | 'toolResults' | 'result' | 'childDone' | undefined {
  const [child] = childrenOf(snapshot);
  if (!child) return undefined;
  if (child.id.includes('#') && definitionOf(snapshot.machine)?.kind !== 'fanOut') return 'toolResults';
  if (snapshot.hasTag('model')) return 'reply';
  return isMachine(definitionOf(snapshot.machine)?.implementations.actors[String(child.src)]) ? 'childDone' : 'result';
}

function childrenOf(snapshot: AnyMachineSnapshot): AnyActorRef[] {
  return snapshot.status === 'active' ? Object.values(snapshot.children) : [];
}

function awaited(snapshot: AnyMachineSnapshot, method: keyof FlowEvents): [AnyActorRef, ...AnyActorRef[]] {
  const [first, ...rest] = childrenOf(snapshot);
  return first && awaitedBy(snapshot) === method ? [first, ...rest] : refuse(snapshot, `${method}()`);
}

function refuse(snapshot: AnyMachineSnapshot, what: string): never {
  const method = awaitedBy(snapshot);
  const problem = `"${snapshot.machine.id}" is in state "${snapshot.value}", which does not wait for ${what}.`;
  throw new AgentError('not_pending', method ? `${problem} It waits for ${method}().` : problem);
}

const done = (actorId: string, output: unknown): AnyEventObject => ({
  type: `xstate.done.actor.${actorId}`,
  actorId,
  output,
});
const failed = (actorId: string, error: unknown): AnyEventObject => ({
  type: `xstate.error.actor.${actorId}`,
  actorId,
  error,
});
const asError = (error: string | Error): Error => (typeof error === 'string' ? new Error(error) : error);

/** A place in a turn that nothing else reads, so that results are worked out by the code that a real run uses. */
function scratchPlace({ context }: AnyMachineSnapshot, definition: Definition): Place {
  const turn = new Turn({ state: context.state, history: [] });
  // Below a hand-written machine, an ending may have any scope.
  return new Place(turn, createEmptyActor(), new Place(turn, createEmptyActor(), undefined, undefined), definition);
}

/** The facts of a snapshot, with what has been written at `place`. */
function factsAfter({ context }: AnyMachineSnapshot, { branch }: Place, tokens = 0): TurnFacts {
  const { userText, written }: TurnFacts = context;
  return {
    state: branch.state,
    userText,
    written: [...new Set([...written, ...branch.written])],
    tokens: context.tokens + tokens,
  };
}

function writesOf(state: State = {}): Write[] {
  return Object.entries(state).map(([key, value]) => ({ key, value: stateValue(key, value) }));
}

function endingOf({ ends, blocks, reply }: CodeOutcome, by: Ending['by']): Ending | undefined {
  const scope = blocks ? 'run' : ends;
  return scope && { status: blocks ? 'blocked' : 'finished', scope, text: reply, by, isReply: reply !== undefined };
}

/** A reply as the agent would accept it. Its calls are numbered, so that equal arguments give equal events. */
function accepted(reply: ReplyInput, { kind, options }: Definition): Reply {
  const { outputSchema: schema }: { outputSchema?: Schema } = options;
  const parts = partsOf(reply).map((part, index) =>
    part.functionCall ? { ...part, functionCall: { id: `call_${index}`, ...part.functionCall } } : part,
  );
  return acceptReply(parts, { schema, mustCallTool: kind === 'decide' });
}

function replyEvent(snapshot: AnyMachineSnapshot, definition: Definition, reply: ModelReply): AnyEventObject {
  const [{ id }] = awaited(snapshot, 'reply');
  if (isFailure(reply)) return failed(id, errorOf(reply));
  const response = responseTo(reply);
  const place = scratchPlace(snapshot, definition);
  const facts = factsAfter(snapshot, place, totalTokensOf(response.usage));
  return done(id, { reply: accepted(response, definition), facts } satisfies EffectOutput);
}

function toolsEvent(
  snapshot: AnyMachineSnapshot,
  definition: Definition,
  outcomes: Record<string, CodeOutcome | undefined>,
): AnyEventObject {
  const children = awaited(snapshot, 'toolResults');
  const calls = children.map(callGivenTo);
  const names = calls.map(({ name }) => name);
  const stray = Object.keys(outcomes).find((name) => !names.includes(name));
  if (stray) refuse(snapshot, `a result of "${stray}": the model called ${listed(names)}`);
  const place = scratchPlace(snapshot, definition);
  openBatch(place, accepted({ calls }, definition));
  const outputs = calls.map((call, index) => {
    const isKnown = children[index]?.src !== 'unknownTool';
    const result = isKnown
      ? callResult(call, definition, outcomes[call.name])
      : { error: `There is no tool "${call.name}".`, mistake: true };
    place.check(result.writes ?? []);
    return report(place, call, result);
  });
  return done(children.at(-1)?.id ?? '', { ...outputs.at(-1), facts: factsAfter(snapshot, place) });
}

function callResult({ name, args }: BatchCall, definition: Definition, outcome: CodeOutcome = {}): CallResult {
  const by = { tool: name };
  if (outcome.error !== undefined) return { error: messageOf(outcome.error) };
  if (definition.kind === 'decide')
    return { event: { ...args, type: name }, ending: endingOf({ ends: 'agent', reply: '' }, by) };
  const tool = toolsOf(definition).find((tool) => tool.name === name);
  if (!tool) return { transfer: String(args.agentName) };
  return {
    value: outcome.value,
    writes: writesOf(outcome.state),
    sets: setsOf(tool, definition),
    ending: endingOf({ ...outcome, ends: outcome.ends ? widerScope(tool.ends, outcome.ends) : tool.ends }, by),
  };
}

function resultEvent(snapshot: AnyMachineSnapshot, definition: Definition, outcome: CodeOutcome): AnyEventObject {
  const [{ id }] = awaited(snapshot, 'result');
  const { value, state, error } = outcome;
  const hook = positionOf(definition.implementations.actors[id])?.hook;
  if (error !== undefined) {
    return failed(id, new AgentError(hook ? 'callback_failed' : 'step_failed', messageOf(error), { cause: error }));
  }
  const place = scratchPlace(snapshot, definition);
  place.write(writesOf(state));
  const output: EffectOutput = { facts: factsAfter(snapshot, place) };
  const ending = endingOf(outcome, hook ? { rule: id } : {});
  const text = ending?.text ?? (value === undefined ? undefined : asText(value));
  if (ending) output.ending = { ...ending, text, savesCall: hook && BEFORE_MODEL.includes(hook) };
  else if (!hook) output.reply = dataReply(value);
  else if (value !== undefined) output.reply = accepted(value as ReplyInput, definition);
  return done(id, output);
}

function childEvent(
  snapshot: AnyMachineSnapshot,
  definition: Definition,
  name: string,
  outcome: ChildOutcome,
): AnyEventObject {
  const children = awaited(snapshot, 'childDone').filter(({ src }) => src === name);
  // A fan-out keeps its last items among its children until all of them have finished.
  const child = (definition.kind === 'fanOut' && children.at(-snapshot.context.left)) || children[0];
  if (!child) refuse(snapshot, `"${name}"`);
  if ('error' in outcome) return failed(child.id, asError(outcome.error));
  const place = scratchPlace(snapshot, definition);
  place.write(writesOf(outcome.state));
  const { ends, status = ends ? 'finished' : 'answered', output = outcome.text, text = asText(output ?? '') } = outcome;
  const reach = ends ?? (status === 'blocked' ? 'run' : undefined);
  const { state } = place.branch;
  const whole: Outcome = { ...outcome, status, text, output, ends: reach, state, endedBy: { agent: name } };
  return { ...done(child.id, whole), facts: factsAfter(snapshot, place) };
}
