import type { Message } from '../../core/message.ts';
import type { State } from '../../core/state.ts';
import type { SessionHead, SessionQuery, Store } from '../store.ts';
import { applyShared } from './shared-state.ts';

interface Entry {
  head: SessionHead;
  data: string;
  history: Message[];
  journal: string[] | undefined;
}

const noState: State = Object.freeze({});
const noJournal: readonly string[] = Object.freeze([]);

/** Keeps sessions in this process until they are deleted. Messages and state values are kept as given, not copied. */
export function memoryStore(): Store {
  const sessions = new Map<string, Entry>();
  // Each is replaced on a write, so a read can hand it out.
  let app = noState;
  const users = new Map<string | undefined, State>();

  function sharedOf(userId: string | undefined): State {
    const own = users.get(userId);
    return own ? { ...app, ...own } : app;
  }

  return {
    async read(id) {
      const entry = sessions.get(id);
      if (!entry) return undefined;
      const { userId, revision, updatedAt, status, leasedUntil } = entry.head;
      const { data, history } = entry;
      const journal = entry.journal?.slice() ?? noJournal;
      return { id, userId, revision, updatedAt, status, leasedUntil, data, history, journal, shared: sharedOf(userId) };
    },

    async write({ head, expected, data, messages, clearJournal, journal, shared }) {
      let entry = sessions.get(head.id);
      if (entry?.head.revision !== expected) return false;
      if (shared) {
        const after = applyShared({ app, user: users.get(head.userId) }, shared);
        app = after.app;
        if (Object.keys(after.user).length > 0) users.set(head.userId, after.user);
        else users.delete(head.userId);
      }
      if (!entry) {
        entry = { head, data: '', history: [], journal: undefined };
        sessions.set(head.id, entry);
      }
      entry.head = head;
      if (data !== undefined) entry.data = data;
      if (messages) for (const message of messages) entry.history.push(message);
      if (clearJournal) entry.journal = undefined;
      if (journal?.length) {
        entry.journal ??= [];
        for (const step of journal) entry.journal.push(step);
      }
      return true;
    },

    async list(query) {
      const found: SessionHead[] = [];
      for (const { head } of sessions.values()) if (matches(head, query)) found.push(head);
      found.sort((a, b) => (a.id < b.id ? -1 : 1));
      return found.slice(0, query.limit).map((head) => ({ ...head }));
    },

    async delete(id) {
      sessions.delete(id);
    },
  };
}

function matches(head: SessionHead, { userId, status, leasedBefore, after }: SessionQuery): boolean {
  return (
    (userId === undefined || head.userId === userId) &&
    (status === undefined || head.status === status) &&
    (leasedBefore === undefined || head.leasedUntil < leasedBefore) &&
    (after === undefined || head.id > after)
  );
}
