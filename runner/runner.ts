import type { AnyEventObject, AnyStateMachine } from 'xstate';
import { definitionOf, demandOptions } from '../core/definition.ts';
import { AgentError, demand, demandCount } from '../core/error.ts';
import type { FileStore } from '../core/files.ts';
import { userParts } from '../core/history.ts';
import { frozenJson } from '../core/json.ts';
import type { UserMessage } from '../core/message.ts';
import type { Answer, Result } from '../core/outcome.ts';
import type { State } from '../core/state.ts';
import { givenWrites } from '../core/state-access.ts';
import type { StateOf, TakingItsChoices } from '../machines/types.ts';
import { checkedId } from '../sessions/id.ts';
import { type Access, holding, type Opening } from '../sessions/lease.ts';
import type { Store, StoredSession } from '../sessions/store.ts';
import { memoryStore } from '../sessions/stores/memory.ts';
import { type Inbox, inboxOf } from './inbox.ts';
import { newTurn } from './new-turn.ts';
import type { RunnerSetup } from './open-session.ts';
import { resumeByAnswers, resumeByEvent } from './resume.ts';
import { rootOf } from './root.ts';
import type { ResultOf, StreamOf } from './run.ts';
import { type AsUser, checkedCaller, demandOwner, demandSession, type Sessions, sessionsOf } from './sessions.ts';
import { type Listener, limitsOf, SETTINGS, type Settings } from './settings.ts';
import { streamOf } from './stream.ts';

export interface RunnerOptions extends Settings {
  /** With a store, every step is saved, and a run survives its process. Default: the runner's own memory. */
  store?: Store;
  /** How long after a process dies its sessions can be taken over. Default 10,000. */
  leaseMs?: number;
  /** Where the bytes of files go, such as object storage. Default: the store. */
  files?: FileStore;
}

export interface TurnOptions<S = State> {
  /** The session is created if it is new. Default: a new one. */
  sessionId?: string;
  /** Has to be the one that the session was created with. */
  userId?: string;
  /** Keys to write before the turn starts. */
  state?: Partial<S>;
  /** Makes the send idempotent: a second message with this id gives what the first one did, and does nothing twice. */
  messageId?: string;
  /**
   * The message that this one edits or repeats: its `messageId`, or the `start` of its turn if it has none. That turn
   * and those after it reach no model again.
   */
  replaces?: string | number;
  signal?: AbortSignal;
}

export interface ResumeOptions extends AsUser {
  /** Who gives the answers or the event. It is kept in the turn's record, with the time. */
  by?: string;
  signal?: AbortSignal;
}

/** Answers by the `id` of what is pending. */
export type Answers = Readonly<Record<string, Answer>>;

/** Runs turns on sessions, one at a time for each session. Failures reject with an `AgentError`. */
export interface Runner<M extends AnyStateMachine = AnyStateMachine> extends Sessions<StateOf<M>>, Inbox<ResultOf<M>> {
  readonly flow: M;
  readonly options: RunnerOptions;
  /** An unfinished run that waits only for the user is given up first. One that waits for anyone else goes on waiting. */
  run(message: UserMessage, options?: TurnOptions<StateOf<M>>): Promise<ResultOf<M>>;
  /** `run`, as the turn's events and then its result. Leaving the loop early cancels the turn. */
  stream(message: UserMessage, options?: TurnOptions<StateOf<M>>): StreamOf<M>;
  /** Answers some or all of a paused run's waits. With no answers, continues a run whose process died. */
  resume(sessionId: string, answers?: Answers, options?: ResumeOptions): Promise<ResultOf<M>>;
  resumeStream(sessionId: string, answers?: Answers, options?: ResumeOptions): StreamOf<M>;
  /** Gives an event to the hand-written machine that waits for it, and goes on with its run. */
  send(sessionId: string, event: AnyEventObject, options?: ResumeOptions): Promise<ResultOf<M>>;
}

const TURN_OPTIONS = ['sessionId', 'userId', 'state', 'messageId', 'replaces', 'signal'];

/** Gives a flow sessions: history, state, pausing and resuming. */
export function createRunner<M extends AnyStateMachine>(
  flow: TakingItsChoices<M>,
  options: RunnerOptions = {},
): Runner<M> {
  demandOptions(options, [...SETTINGS, 'store', 'leaseMs', 'files'], 'createRunner');
  const { store, files, leaseMs = 10_000 } = options;
  demand(
    !store || typeof store.write === 'function',
    'The store must come from memoryStore(), sqliteStore(db) or the like.',
  );
  demand(
    !files || [files.put, files.get, files.delete].every((method) => typeof method === 'function'),
    '`files` needs the methods put, get and delete.',
  );
  demandCount(leaseMs, 'leaseMs');
  return runnerOn<M>(flow, options, store ? { store, leaseMs } : { store: memoryStore(), leaseMs: 0 });
}

/** Checks the options of a caller who goes on with a run, and gives the check that the session is there and is theirs. */
function admitting(sessionId: string, as: ResumeOptions, method: string): Opening['admit'] {
  checkedCaller(as, method, ['by', 'signal']);
  if (as.by !== undefined) checkedId(as.by, 'value of `by`');
  return (stored) => void demandSession(sessionId, stored, as);
}

export function runnerOn<M extends AnyStateMachine>(flow: M, options: RunnerOptions, access: Access): Runner<M> {
  const root = rootOf(flow);
  const files = options.files ?? access.store.files;
  const setup: RunnerSetup = { ...access, root, limits: limitsOf(options, root), settings: options, files };

  async function run(
    message: UserMessage,
    turn: TurnOptions<unknown> = {},
    signal = turn.signal,
    listener?: Listener,
  ): Promise<Result> {
    demandOptions(turn, TURN_OPTIONS, 'A turn');
    const { sessionId = crypto.randomUUID(), userId, state, messageId, replaces } = turn;
    // Checked first, so that bad input neither creates a session nor voids its waits.
    const parts = userParts(message);
    const writes = state && givenWrites(state, definitionOf(flow)?.stateShape);
    if (userId !== undefined) checkedId(userId, 'userId');
    if (messageId !== undefined) checkedId(messageId, 'messageId');
    const admit = (stored: StoredSession | undefined): void => stored && demandOwner(stored, { userId });
    return holding(setup, sessionId, { signal, admit, userId, creates: true }, (writer) =>
      newTurn(setup, writer, { parts, writes, messageId, replaces }, { signal, listener }),
    );
  }

  async function resume(
    sessionId: string,
    answers: Answers = {},
    as: ResumeOptions = {},
    signal = as.signal,
    listener?: Listener,
  ): Promise<Result> {
    const isUsers = 'userId' in as;
    return holding(setup, sessionId, { signal, admit: admitting(sessionId, as, 'resume') }, (writer) =>
      resumeByAnswers(setup, writer, { answers, by: as.by, isUsers }, { signal, listener, isTrusted: !isUsers }),
    );
  }

  async function send(sessionId: string, given: AnyEventObject, as: ResumeOptions = {}): Promise<Result> {
    const admit = admitting(sessionId, as, 'send');
    const { by, signal } = as;
    const event = frozenJson(given, { what: 'The event', code: 'invalid_input' });
    if (typeof event?.type !== 'string' || event.type.startsWith('xstate.')) {
      throw new AgentError(
        'invalid_input',
        `An event is an object such as { type: 'confirmed' }, whose type is not one of XState's own.`,
      );
    }
    return holding(setup, sessionId, { signal, admit }, (writer) =>
      resumeByEvent(setup, writer, { event, by }, { signal, isTrusted: !('userId' in as) }),
    );
  }

  const runner: Runner = {
    ...inboxOf(setup),
    send,
    ...sessionsOf(setup),
    flow,
    options,
    run: (message, turn) => run(message, turn),
    stream: (message, turn) => streamOf(turn?.signal, (signal, listener) => run(message, turn, signal, listener)),
    resume: (sessionId, answers, as) => resume(sessionId, answers, as),
    resumeStream: (sessionId, answers, as) =>
      streamOf(as?.signal, (signal, listener) => resume(sessionId, answers, as, signal, listener)),
  };
  return runner as unknown as Runner<M>;
}
