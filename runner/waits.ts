import type { AnyActorRef, AnyEventObject } from 'xstate';
import { definitionOf, nameOf } from '../core/definition.ts';
import { AgentError, listed } from '../core/error.ts';
import { isRecord } from '../core/json.ts';
import { type Answer, isJob, isOwned, type Pending } from '../core/outcome.ts';
import type { AnswerRecord } from '../core/turn-record.ts';
import type { RunSummary } from '../sessions/checkpoint.ts';
import type { Turn } from '../turn/turn.ts';
import { live, parentOf, pathOf } from '../xstate/actors.ts';
import { activeStates } from '../xstate/snapshots.ts';
import { dueAt, type Timer, timersOf } from '../xstate/timers.ts';

// What a run is waiting for when it has come to rest, and how answers and events reach it.

/** What a saved run is given to go on with. */
export interface RunInput {
  answers?: Readonly<Record<string, Answer>>;
  /** Who gives the answers or the event. */
  by?: string;
  /** They come from the chat, so they cannot be for a wait that has another owner. */
  isUsers?: boolean;
  event?: AnyEventObject;
  /** The ids of the user's approvals that a new message has declined while the run was parked. */
  declined?: readonly string[];
}

/** It has no reason, which would count as the user's words and could be refused by a guardrail. */
const DECLINE: Answer = { approved: false };

/** The hand-written machines that are running, the outermost first. */
function handWritten(actor: AnyActorRef): AnyActorRef[] {
  const { status, children } = actor.getSnapshot();
  if (status !== 'active' || !children) return [];
  const below = Object.values<AnyActorRef>(children).flatMap(handWritten);
  return definitionOf(live(actor).logic) ? below : [actor, ...below];
}

function eventsOf(actor: AnyActorRef): string[] {
  const types = activeStates(actor.getSnapshot()).flatMap((state): string[] => state.ownEvents);
  return [...new Set(types)].filter((type) => !type.startsWith('xstate.'));
}

/** Whether nothing is running inside a machine, so that only an event or a timer can move it. */
function isIdle(actor: AnyActorRef): boolean {
  const children = Object.values<AnyActorRef>(actor.getSnapshot().children);
  return children.every((child) => child.getSnapshot().status !== 'active');
}

/** The waits of a run. Events and timers count only once it has paused, since until then it may go on by itself. */
export function summaryOf(root: AnyActorRef, turn: Turn, isPaused: boolean): RunSummary {
  const { progress, jobs } = turn;
  const timers = isPaused ? timersOf(root) : [];
  // Stores keep whole milliseconds.
  const firstOf = (some: readonly Timer[]): { dueAt?: number } =>
    some.length ? { dueAt: Math.ceil(some.reduce((first, timer) => Math.min(first, dueAt(timer)), Infinity)) } : {};
  const timersBy = Map.groupBy(timers, ({ source }) => source);
  const timersAround = (actor: AnyActorRef | undefined): Timer[] =>
    actor ? [...(timersBy.get(actor) ?? []), ...timersAround(parentOf(actor))] : [];
  const pending: Pending[] = [...jobs].flatMap(({ waiting, place }) =>
    waiting ? { ...waiting.pending, ...firstOf(timersAround(place.actor)) } : [],
  );
  const machines = isPaused ? handWritten(root) : [];
  const waitAt = (kind: string, actor: AnyActorRef): Pick<Pending, 'id' | 'agent' | 'dueAt'> => ({
    id: `${kind} ${pathOf(actor)}`,
    agent: nameOf(actor.getSnapshot().machine),
    ...firstOf(timersAround(actor)),
  });
  for (const actor of machines.filter(isIdle)) {
    const events = eventsOf(actor);
    if (events.length) pending.push({ ...waitAt('event', actor), kind: 'event', events });
    else if (timersBy.has(actor)) pending.push({ ...waitAt('timer', actor), kind: 'timer' });
  }
  if (!pending.length) for (const actor of timersBy.keys()) pending.push({ ...waitAt('timer', actor), kind: 'timer' });

  const isAnothers = pending.some(isOwned);
  if (isAnothers) progress.wasOwned = true;
  const isInterrupted = !isPaused || pending.some(({ kind }) => kind === 'interrupted');
  return {
    pending,
    events: isPaused ? [...new Set(machines.flatMap(eventsOf))] : undefined,
    dueAt: !isPaused && progress.wasOwned ? 0 : firstOf(timers).dueAt,
    isOwned: isAnothers || (isInterrupted && progress.wasOwned) || undefined,
    messageId: progress.messageId,
  };
}

/** Whether `key` names a wait. The wait for a job also goes by the `callId` of its call. */
export function isWaitNamed(wait: Pending, key: string): boolean {
  return wait.id === key || (isJob(wait) && 'callId' in wait && wait.callId === key);
}

/**
 * Gives a restored run its answers or its event. All are checked before any is used, and a refusal is thrown. The
 * promise is there only if some check is async. `saved` are the waits as they were before overdue timers fired.
 */
export function deliverInput(
  root: AnyActorRef,
  turn: Turn,
  saved: readonly Pending[],
  input: RunInput,
): Promise<void> | undefined {
  const { answers = {}, declined = [], by, isUsers, event } = input;
  const record = (what: Omit<AnswerRecord, 'by' | 'at'>): void => {
    turn.progress.answers = [...(turn.progress.answers ?? []), { ...what, by, at: Date.now() }];
  };
  if (event) {
    const taker = takerOf(root, turn, event);
    record({ id: `event ${pathOf(taker)}`, kind: 'event', event: event.type });
    taker.send(event);
  }
  const waits = [...turn.jobs].flatMap(({ waiting }) => waiting ?? []);
  const given = Object.entries(answers).flatMap(([key, answer]) => {
    const wait = waits.find(({ pending }) => isWaitNamed(pending, key));
    const pending = wait?.pending ?? saved.find((one) => isWaitNamed(one, key));
    if (!pending) throw notPending(turn.sessionId, [key], 'Its run was interrupted: resume it with no answers');
    if (isUsers && isOwned(pending)) {
      throw new AgentError(
        'wrong_user',
        `The wait "${key}" is not the user's to answer. Answer it from trusted code, without \`userId\`.`,
      );
    }
    if (pending.kind === 'event' || pending.kind === 'timer') {
      throw new AgentError(
        'invalid_answer',
        `The wait "${key}" takes no answer. Use ${pending.kind === 'event' ? 'runner.send' : 'runner.wake'}.`,
      );
    }
    if (!isRecord(answer)) throw new AgentError('invalid_answer', 'An answer is { approved } or { value }.');
    // A wait that is saved and no longer there has passed its deadline. The user learns of that from the run's reply.
    if (!wait && isOwned(pending)) throw notPending(turn.sessionId, [key], 'Its deadline has passed');
    return wait ? { wait, answer, take: wait.check(answer) } : [];
  });
  const takeAll = (): void => {
    for (const { wait, answer, take } of new Map(given.map((one) => [one.wait, one])).values()) {
      const { id, kind } = wait.pending;
      const tool = 'tool' in wait.pending ? wait.pending.tool : undefined;
      record({ id, kind, tool, approved: 'approved' in answer ? answer.approved : undefined });
      take();
    }
    for (const wait of waits) if (declined.includes(wait.pending.id)) wait.check(DECLINE)();
  };
  const screens = given.flatMap(({ wait, answer }) => wait.screen?.(answer) ?? []);
  if (screens.length) return Promise.all(screens).then(takeAll);
  takeAll();
  return undefined;
}

/** The outermost hand-written machine that takes an event now. */
function takerOf(root: AnyActorRef, { sessionId }: Turn, event: AnyEventObject): AnyActorRef {
  const machines = handWritten(root);
  const taker = machines.find((actor) => actor.getSnapshot().can(event));
  if (!taker) throw unexpectedEvent(sessionId, event, machines.flatMap(eventsOf));
  return taker;
}

export function unexpectedEvent(sessionId: string, { type }: AnyEventObject, events: readonly string[]): AgentError {
  const why = events.includes(type)
    ? 'Its guard refuses it'
    : events.length
      ? `It waits for: ${listed(new Set(events))}`
      : 'It waits for no event';
  return new AgentError('unexpected_event', `Nothing in session "${sessionId}" takes the event "${type}" now. ${why}.`);
}

export function notPending(sessionId: string, ids: readonly string[], advice: string): AgentError {
  return new AgentError(
    'not_pending',
    `Session "${sessionId}" does not wait for ${listed(ids)}. A decision is used only once. ${advice}.`,
  );
}
