import type { AnyEventObject } from 'xstate';
import type { TurnEvent } from '../../core/event.ts';
import type { Message } from '../../core/message.ts';
import {
  type Answer,
  isJob,
  nameOfWait,
  type Pending,
  type Result,
  takesDecision,
  takesValue,
} from '../../core/outcome.ts';
import { describePath } from '../../inspect/trace.ts';
import type { Flow } from '../../machines/types.ts';
import type { Observer } from '../../runner/observer.ts';
import { createRunner, type RunnerOptions } from '../../runner/runner.ts';
import { copyOf, follow } from '../trail.ts';
import type { EvalCase, EvalTurn, MadeCall, PlayedTurn } from './case.ts';
import { spendingOn, totalOf } from './spending.ts';

type CaseAnswer = NonNullable<EvalTurn['answers']>[number];
type CallEvent = Extract<TurnEvent, { type: 'tool-call' }> & Pick<MadeCall, 'response'>;

/** A turn that has been played, with what only the report needs. */
export interface TurnPlayback {
  played: PlayedTurn;
  /** The answers that nothing asked for. */
  unused: CaseAnswer[];
  /** Gives the moves of the turn as text. */
  path(): string;
}

/** Starts a session on a runner of its own. The function that it returns plays the next turn, answers included. */
export function startConversation(
  flow: Flow,
  options: RunnerOptions,
  { state, userId }: EvalCase,
  signal: AbortSignal,
): (turn: EvalTurn) => Promise<TurnPlayback> {
  let trail = copyOf();
  let events: TurnEvent[] = [];
  let result: Result | undefined;
  const sessionId = crypto.randomUUID();
  const observer: Observer = () => ({ ...follow(trail), event: (event) => void events.push(event) });
  const runner = createRunner(flow, { ...options, observers: [observer, ...(options.observers ?? [])] });

  return async (turn) => {
    trail = copyOf();
    events = [];
    if (turn.message)
      result = await runner.run(turn.message, { sessionId, userId, signal, state: result ? undefined : state });
    const unused = [...(turn.answers ?? [])];
    while (unused.length) {
      // The session also has the waits of earlier turns. A case answers as trusted code, and so for any owner.
      const [wait, answer] = takeAnswer((await runner.getSession(sessionId))?.pending ?? [], unused) ?? [];
      if (!wait || !answer) break;
      result = await ('event' in answer
        ? runner.send(sessionId, answer.event, { signal })
        : runner.resume(sessionId, { [wait.id]: answer }, { signal }));
    }
    if (!result) throw new Error('The first turn needs a message.');
    const tools = inHistoryOrder(callsIn(events), result.messages);
    const { visited, moves } = trail;
    const played = { ...turn, expect: turn.expect ?? {}, result, usage: usageIn(events), tools, visited };
    return { played, unused, path: () => describePath(moves) };
  };
}

/** Removes from `unused` the first answer that a wait can take. One that names its wait comes before one that does not. */
function takeAnswer(
  pending: readonly Pending[],
  unused: CaseAnswer[],
): [Pending, Answer | { event: AnyEventObject }] | undefined {
  for (const given of unused.toSorted((a, b) => Number(!a.to) - Number(!b.to))) {
    const { to, ...answer } = given;
    const wait = pending.find((one) => (to ?? nameOfWait(one)) === nameOfWait(one) && takes(one, given));
    if (!wait) continue;
    unused.splice(unused.indexOf(given), 1);
    return [wait, answer];
  }
  return undefined;
}

function takes(wait: Pending, answer: CaseAnswer): boolean {
  if ('event' in answer) return 'events' in wait;
  if ('value' in answer) return takesValue(wait);
  // A refusal also says that a job has failed.
  return takesDecision(wait) || (isJob(wait) && !answer.approved);
}

function usageIn(events: readonly TurnEvent[]): PlayedTurn['usage'] {
  const calls = Map.groupBy(
    events.filter(({ type }) => type === 'model-call'),
    ({ agent }) => agent,
  );
  const callsByAgent = Object.fromEntries([...calls].map(([agent, own]) => [agent, own.length]));
  return { ...totalOf(events.flatMap((event) => spendingOn(event) ?? [])), callsByAgent };
}

function callsIn(events: readonly TurnEvent[]): CallEvent[] {
  const calls: CallEvent[] = [];
  for (const event of events) {
    if (event.type === 'tool-result') {
      const call = calls.findLast(({ callId, path }) => callId === event.callId && path === event.path);
      if (call) call.response = event.response;
    } else if (event.type === 'tool-call') {
      // An agent that is used as a tool runs below the actor of its call, whose id is the tool's name and a number.
      const isInsideTool = calls.some(({ path, tool }) => event.path.startsWith(`${path}/${tool}#`));
      if (!isInsideTool) calls.push({ ...event });
    }
  }
  return calls;
}

/** The history lists parallel branches in a fixed order, whichever was faster. Calls that it lacks, as in a pause, come last. */
function inHistoryOrder(calls: readonly CallEvent[], messages: readonly Message[]): MadeCall[] {
  const left = [...calls];
  const stored = messages
    .flatMap(({ parts }) => parts.flatMap(({ functionCall }) => functionCall ?? []))
    .flatMap(({ id, name }) => {
      const at = left.findIndex(({ callId, tool }) => callId === id && tool === name);
      return at < 0 ? [] : left.splice(at, 1);
    });
  return [...stored, ...left].map(({ tool, args, response }) => ({ name: tool, args, response }));
}
