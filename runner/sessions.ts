import { definitionOf, demandOptions } from '../core/definition.ts';
import { AgentError, listed } from '../core/error.ts';
import type { FileRef, LoadedFile } from '../core/files.ts';
import { importedHistory } from '../core/history.ts';
import { frozen, thawed } from '../core/json.ts';
import type { Message } from '../core/message.ts';
import { asSeenByUser, type Pending } from '../core/outcome.ts';
import { isShared, NO_STATE, type State, withWrites } from '../core/state.ts';
import { givenWrites, publicState } from '../core/state-access.ts';
import type { TurnRecord } from '../core/turn-record.ts';
import { asAfter, decode, encode, ownState, sharedChange, stateOf } from '../sessions/format.ts';
import { checkedId } from '../sessions/id.ts';
import { fromStore, holding, type Writer } from '../sessions/lease.ts';
import { isHeld } from '../sessions/queue.ts';
import type { SessionHead, StoredSession } from '../sessions/store.ts';
import { newMessages } from '../sessions/turn-change.ts';
import { logOf, publicMessage, turnsOf } from '../sessions/turn-log.ts';
import { latestFile, latestFiles, loadFile } from '../turn/files.ts';
import type { StoredFile } from '../turn/turn.ts';
import { opened, type RunnerSetup, runsOf, unfinishedTurn } from './open-session.ts';
import { makeWay } from './set-aside.ts';

const STATUSES = ['idle', 'running', 'paused', 'interrupted'] as const;

export interface SessionInfo {
  id: string;
  userId: string | undefined;
  /** `interrupted`: its process died in mid-run. `resume` continues it. */
  status: (typeof STATUSES)[number];
  updatedAt: number;
}

export interface Session<S = State> extends SessionInfo {
  /** Both include what an unfinished run has done so far. */
  state: S;
  history: Message[];
  pending: Pending[];
  /** What became of each turn. */
  turns: TurnRecord[];
}

/** With the key `userId`, even `undefined`, another user's session is refused. Without it, the caller is trusted. */
export interface AsUser {
  userId?: string;
}

export interface SessionFilter {
  userId?: string;
  status?: SessionInfo['status'];
  /** The `next` of the page before. */
  after?: string;
  /** Default 100. */
  limit?: number;
}

export interface Sessions<S = State> {
  createSession(options?: {
    sessionId?: string;
    userId?: string;
    state?: Partial<S>;
    history?: readonly Message[];
  }): Promise<Session<S>>;
  /** A copy, or nothing if there is no such session. */
  getSession(sessionId: string, as?: AsUser): Promise<Session<S> | undefined>;
  /** Whether a message with this `messageId` has been sent and not replaced. Unlike `getSession`, it copies nothing. */
  hasMessage(sessionId: string, messageId: string, as?: AsUser): Promise<boolean>;
  /** A page, by id. There may be more as long as there is a `next`. */
  listSessions(filter?: SessionFilter): Promise<{ sessions: SessionInfo[]; next?: string }>;
  /** A new session of the same user, with the history and state that this one had after its first `turns` turns. */
  forkSession(sessionId: string, options: AsUser & { turns: number; sessionId?: string }): Promise<Session<S>>;
  /** Waits for a turn in progress. `user:` and `app:` keys stay. */
  deleteSession(sessionId: string, as?: AsUser): Promise<void>;
  /** One version of a file, or else its latest. Nothing if there is none. */
  loadFile(sessionId: string, name: string, options?: AsUser & { version?: number }): Promise<LoadedFile | undefined>;
  /** The latest version of each file. */
  listFiles(sessionId: string, as?: AsUser): Promise<FileRef[]>;
  /** Gives up the unfinished runs, and keeps the conversation. With `userId`, those that wait for someone else stay. */
  abandon(sessionId: string, as?: AsUser): Promise<void>;
}

/** Refuses a misspelt `userId`, which would make the caller a trusted one. */
export function checkedCaller<T extends AsUser>(as: T, method: string, others: readonly string[] = []): T {
  demandOptions(as, ['userId', ...others], method);
  return as;
}

export function demandOwner(stored: { id: string; userId?: string }, as: AsUser): void {
  if (!('userId' in as) || as.userId === stored.userId) return;
  throw new AgentError(
    'wrong_user',
    `Session "${stored.id}" belongs to another user. Pass the userId that it was created with.`,
  );
}

export function demandSession(id: string, stored: StoredSession | undefined, as: AsUser): StoredSession {
  if (!stored) throw new AgentError('session_not_found', `There is no session "${id}".`);
  demandOwner(stored, as);
  return stored;
}

/** A session as this caller may see it. The user is shown neither the details of others' waits nor who answered them. */
export function asSeenBy<S extends Session<unknown>>(as: AsUser, session: S): S {
  if (!('userId' in as)) return session;
  const turns = session.turns.map((turn) =>
    turn.answers ? { ...turn, answers: turn.answers.map(({ by: _, ...answer }) => answer) } : turn,
  );
  return { ...session, turns, pending: session.pending.map(asSeenByUser) };
}

/** All that a runner does with sessions besides running turns. */
export function sessionsOf(setup: RunnerSetup): Sessions {
  const { store, leaseMs } = setup;
  const read = (id: string): Promise<StoredSession | undefined> =>
    fromStore(() => store.read(checkedId(id, 'sessionId')));

  function infoOf({ id, userId, status, updatedAt, leasedUntil }: SessionHead): SessionInfo {
    const info = { id, userId, updatedAt, status };
    // With no lease, nothing is written until the turn ends or pauses.
    if (!leaseMs) return isHeld(store, id) ? { ...info, status: 'running' } : info;
    return status === 'running' && leasedUntil <= Date.now() ? { ...info, status: 'interrupted' } : info;
  }

  async function getSession(id: string, as: AsUser = {}): Promise<Session | undefined> {
    checkedCaller(as, 'getSession');
    const stored = await read(id);
    return stored && sessionAsSeen(stored, as);
  }

  function sessionAsSeen(stored: StoredSession, as: AsUser): Session {
    demandOwner(stored, as);
    const session = opened(stored);
    const turn = unfinishedTurn(session);
    const state = publicState(
      turn?.state ?? stateOf(stored, session.data),
      definitionOf(setup.root.machine)?.stateShape,
    );
    const log = turnsOf(turn ? stored.history.concat(newMessages(turn, { status: 'paused' })) : stored.history);
    const pending = runsOf(session.data).flatMap((run) => run.pending);
    return asSeenBy(as, { ...infoOf(stored), state, ...thawed({ ...log, pending }) });
  }

  async function filesOf(id: string, as: AsUser): Promise<StoredFile[]> {
    const stored = demandSession(id, await read(id), as);
    return [...logOf(stored.history).memory.files, ...(decode(stored).run?.progress.files ?? [])];
  }

  async function create(
    id: string,
    userId: string | undefined,
    change: Parameters<Writer['write']>[0],
  ): Promise<Session> {
    if (userId !== undefined) checkedId(userId, 'userId');
    const admit = (stored: StoredSession | undefined): void => {
      if (stored)
        throw new AgentError('session_exists', `Session "${id}" exists already. Use another id, or delete it first.`);
    };
    // With no lease, the session comes into being whole, in one write.
    await holding({ store, leaseMs: 0 }, id, { admit, userId }, (writer) => writer.write(change, 'idle', true)).catch(
      async (error: AgentError) => {
        if (error.code === 'stale_writer') admit(await read(id));
        throw error;
      },
    );
    return sessionAsSeen(demandSession(id, await read(id), {}), {});
  }

  return {
    getSession,

    async hasMessage(id, messageId, as = {}) {
      checkedCaller(as, 'hasMessage');
      const stored = await read(id);
      if (!stored) return false;
      demandOwner(stored, as);
      return logOf(stored.history).ids?.has(messageId) || decode(stored).run?.messageId === messageId;
    },

    async createSession(options = {}) {
      const given = checkedCaller(options, 'createSession', ['sessionId', 'state', 'history']);
      const { sessionId = crypto.randomUUID(), userId, state = NO_STATE, history = [] } = given;
      const writes = givenWrites(state, definitionOf(setup.root.machine)?.stateShape);
      const data = encode(ownState(withWrites(NO_STATE, writes), userId));
      return await create(sessionId, userId, {
        data,
        messages: frozen(importedHistory(history).map(publicMessage)),
        shared: sharedChange([writes.filter(({ key }) => isShared(key, userId))]),
      });
    },

    async forkSession(id, options) {
      const stored = demandSession(
        id,
        await read(id),
        checkedCaller(options ?? {}, 'forkSession', ['turns', 'sessionId']),
      );
      const { history, state } = asAfter(options?.turns, stored, decode(stored).firstState);
      const fork = await create(options.sessionId ?? crypto.randomUUID(), stored.userId, {
        data: encode(state),
        messages: history,
      });
      for (const { key } of logOf(history).memory.files) {
        await fromStore(async () => {
          const bytes = await setup.files?.get(id, key);
          if (bytes) await setup.files?.put(fork.id, key, bytes);
        });
      }
      return fork;
    },
    async loadFile(id, name, options = {}) {
      const files = await filesOf(id, checkedCaller(options, 'loadFile', ['version']));
      return loadFile(latestFile(files, name, options.version), (key) =>
        fromStore(async () => setup.files?.get(id, key)),
      );
    },
    async listFiles(id, as = {}) {
      return latestFiles(await filesOf(id, checkedCaller(as, 'listFiles')));
    },

    async listSessions(filter = {}) {
      const {
        userId,
        status,
        after,
        limit = 100,
      } = checkedCaller(filter, 'listSessions', ['status', 'after', 'limit']);
      if ('userId' in filter) checkedId(userId, 'userId');
      if (!Number.isInteger(limit) || limit < 1)
        throw new AgentError('invalid_input', `A limit is a whole number from 1 up, not ${limit}.`);
      if (status !== undefined && !STATUSES.includes(status))
        throw new AgentError('invalid_input', `There is no status "${status}". The statuses: ${listed(STATUSES)}.`);
      const byStatus = status === 'interrupted' ? { status: 'running' as const, leasedBefore: Date.now() } : { status };
      // With no lease, the store does not know which sessions are running.
      const query = { userId, after, limit: limit + 1, ...(!leaseMs && status === 'running' ? {} : byStatus) };
      const found: SessionInfo[] = [];
      do {
        const heads = await fromStore(() => store.list({ ...query }));
        for (const info of heads.map(infoOf)) if (!status || info.status === status) found.push(info);
        query.after = heads[limit]?.id;
      } while (query.after !== undefined && found.length <= limit);
      const sessions = found.slice(0, limit);
      return { sessions, next: found.length > limit ? sessions.at(-1)?.id : undefined };
    },

    async deleteSession(id, as = {}) {
      checkedCaller(as, 'deleteSession');
      const admit = (stored: StoredSession | undefined): void => stored && demandOwner(stored, as);
      await holding(setup, id, { admit }, () =>
        fromStore(async () => {
          if (setup.files !== store.files) await setup.files?.delete(id);
          await store.delete(id);
        }),
      );
    },

    async abandon(id, as = {}) {
      checkedCaller(as, 'abandon');
      const admit = (stored: StoredSession | undefined): void => void demandSession(id, stored, as);
      await holding(setup, id, { admit }, (writer) => makeWay(setup, writer, !('userId' in as)));
    },
  };
}
