import type { FileStore } from '../../core/files.ts';
import type { Message } from '../../core/message.ts';
import type { State } from '../../core/state.ts';
import type { ListedWait, SessionHead, SessionQuery, Store, StoredWait } from '../store.ts';
import { applyShared } from './shared-state.ts';
import { type Key, SortedIndex } from './sorted-index.ts';
import { listedWait, startOf } from './wait-cursor.ts';

interface Entry {
  head: SessionHead;
  data: string;
  history: Message[];
  journal: string[] | undefined;
  waits: Map<string, ListedWait> | undefined;
}

const noState: State = Object.freeze({});
const noJournal: readonly string[] = Object.freeze([]);

/** Keeps sessions in this process until they are deleted. Messages and state values are kept as given, not copied. */
export function memoryStore(): Required<Store> {
  const sessions = new Map<string, Entry>();
  // Each is replaced on a write, so a read can hand it out.
  let app = noState;
  const users = new Map<string | undefined, State>();
  const files = memoryFiles();
  const waitIndex = new SortedIndex<ListedWait>();
  // The first `list` builds it, so that a program that never lists does not pay for it in every turn.
  let sessionIndex: SortedIndex<Entry> | undefined;

  function sharedOf(userId: string | undefined): State {
    const own = users.get(userId);
    return own ? { ...app, ...own } : app;
  }

  function index(entry: Entry | undefined): void {
    if (sessionIndex && entry) for (const key of sessionKeys(entry.head)) sessionIndex.add(key, entry);
  }

  function unindex(entry: Entry): void {
    if (sessionIndex) for (const key of sessionKeys(entry.head)) sessionIndex.remove(key);
  }

  function replaceWaits(entry: Entry, waits: readonly StoredWait[], ended?: readonly string[]): void {
    entry.waits ??= new Map();
    for (const id of ended ?? entry.waits.keys()) {
      const wait = entry.waits.get(id);
      if (wait) for (const key of waitKeys(wait)) waitIndex.remove(key);
      entry.waits.delete(id);
    }
    for (const wait of waits.map((one) => listedWait(entry.head.id, one))) {
      entry.waits.set(wait.id, wait);
      for (const key of waitKeys(wait)) waitIndex.add(key, wait);
    }
  }

  return {
    files,

    async read(id) {
      const entry = sessions.get(id);
      if (!entry) return undefined;
      const { userId, revision, updatedAt, status, leasedUntil } = entry.head;
      const { data, history } = entry;
      const journal = entry.journal?.slice() ?? noJournal;
      return { id, userId, revision, updatedAt, status, leasedUntil, data, history, journal, shared: sharedOf(userId) };
    },

    async write({ head, expected, data, messages, clearJournal, journal, waits, endedWaits, shared }) {
      let entry = sessions.get(head.id);
      if (entry?.head.revision !== expected) return false;
      if (shared) {
        const after = applyShared({ app, user: users.get(head.userId) }, shared);
        app = after.app;
        if (Object.keys(after.user).length > 0) users.set(head.userId, after.user);
        else users.delete(head.userId);
      }
      const moves = entry?.head.status !== head.status;
      if (!entry) {
        entry = { head, data: '', history: [], journal: undefined, waits: undefined };
        sessions.set(head.id, entry);
      } else if (moves) unindex(entry);
      entry.head = head;
      if (moves) index(entry);
      if (data !== undefined) entry.data = data;
      if (messages) for (const message of messages) entry.history.push(message);
      if (clearJournal) entry.journal = undefined;
      if (journal?.length) {
        entry.journal ??= [];
        for (const step of journal) entry.journal.push(step);
      }
      if (waits) replaceWaits(entry, waits, endedWaits);
      return true;
    },

    async list(query) {
      if (!sessionIndex) {
        sessionIndex = new SortedIndex();
        // Adding in order is several times faster, since each key goes beside the one before.
        for (const id of [...sessions.keys()].sort()) index(sessions.get(id));
      }
      const { after, leasedBefore = Number.POSITIVE_INFINITY, limit } = query;
      const found: SessionHead[] = [];
      for (const { head } of sessionIndex.range(sessionGroup(query), after === undefined ? [] : [after])) {
        if (found.length >= limit) break;
        if (head.leasedUntil < leasedBefore) found.push({ ...head });
      }
      return found;
    },

    async listWaits(query) {
      const { answeredBy, dueBy, limit } = query;
      const found: ListedWait[] = [];
      for (const wait of waitIndex.range(waitGroup(answeredBy, dueBy), startOf(query))) {
        if (found.length >= limit || (dueBy !== undefined && Number(wait.dueAt) > dueBy)) break;
        found.push({ ...wait });
      }
      return found;
    },

    async delete(id) {
      const entry = sessions.get(id);
      if (entry) {
        unindex(entry);
        replaceWaits(entry, []);
        sessions.delete(id);
      }
      return files.delete(id);
    },
  };
}

/** Bytes are copied in and out, since a caller may reuse its buffer. */
function memoryFiles(): FileStore {
  const bySession = new Map<string, Map<string, Uint8Array>>();
  return {
    async put(sessionId, key, bytes) {
      bySession.set(sessionId, (bySession.get(sessionId) ?? new Map()).set(key, new Uint8Array(bytes)));
    },
    get: async (sessionId, key) => bySession.get(sessionId)?.get(key)?.slice(),
    delete: async (sessionId) => void bySession.delete(sessionId),
  };
}

// An index has a group for each combination of filters, and an item has a key in every group that it matches.

function sessionGroup({ userId, status }: Pick<SessionQuery, 'userId' | 'status'>): string {
  return userId === undefined ? (status ?? '') : `${status}:${userId}`;
}

function sessionKeys({ id, userId, status }: SessionHead): Key[] {
  const filters = userId === undefined ? [{}, { status }] : [{}, { status }, { userId }, { userId, status }];
  return filters.map((filter) => [sessionGroup(filter), id]);
}

function waitGroup(answeredBy: string | undefined, time?: number): string {
  return JSON.stringify([answeredBy, time !== undefined]);
}

function waitKeys({ sessionId, id, answeredBy, dueAt }: ListedWait): Key[] {
  return [...new Set([undefined, answeredBy])].flatMap((owner) => [
    [waitGroup(owner), sessionId, id],
    ...(dueAt === undefined ? [] : [[waitGroup(owner, dueAt), dueAt, sessionId, id]]),
  ]);
}
