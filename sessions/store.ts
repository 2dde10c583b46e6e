import type { Message } from '../core/message.ts';
import type { State } from '../core/state.ts';

/** The part of a session that each write replaces. A store keeps it as given, and indexes it for `list`. */
export interface SessionHead {
  id: string;
  /** Never changes. */
  userId?: string;
  /** A fresh random token on every write. */
  revision: string;
  /** Milliseconds since 1970, like `leasedUntil`. */
  updatedAt: number;
  /** `running` with a lease that has run out means that the writer died. */
  status: 'idle' | 'running' | 'paused';
  /** Zero when no one holds the session. */
  leasedUntil: number;
}

export interface StoredSession extends SessionHead {
  /** The runner's own JSON text: format version, session state and the checkpoint of an unfinished run. */
  data: string;
  /** Frozen by convention: the runner never changes it. Returning the same array, grown in place, makes a turn cheap. */
  history: readonly Message[];
  /** The runner's JSON texts for the steps of the unfinished run, in order. */
  journal: readonly string[];
  /** Every `app:` key, and the `user:` keys of this session's user. */
  shared: State;
}

/** One atomic write. */
export interface Change {
  head: SessionHead;
  /** The revision that the writer last saw, or `undefined` to create the session. */
  expected: string | undefined;
  /** Replaces `data`. Absent: it stays. Always present on creation. */
  data?: string;
  /** Appended to the history. */
  messages?: readonly Message[];
  /** Empties the journal, before `journal` is appended. */
  clearJournal?: boolean;
  /** Appended to the journal. */
  journal?: readonly string[];
  /**
   * Changes `user:` and `app:` keys. Call `apply` inside the transaction with the current values of `keys`, locked
   * against other sessions, and store what it returns for each of `keys` (`undefined` deletes). If it throws, write
   * nothing and pass the error on.
   */
  shared?: { keys: readonly string[]; apply(current: State): State };
}

export interface SessionQuery {
  userId?: string;
  status?: SessionHead['status'];
  /** Only sessions whose `leasedUntil` is below this. */
  leasedBefore?: number;
  /** Only ids above this one. */
  after?: string;
  limit: number;
}

/**
 * Where sessions live. Leases, formats and ownership are the runner's work; a store only has to make `write` an atomic
 * compare-and-set. `storeContract` in `agentchart/testing` tests one.
 */
export interface Store {
  /** A consistent view of one session. */
  read(id: string): Promise<StoredSession | undefined>;
  /** Applies all of `change` and gives `true`, or, if the revision is not the expected one, nothing and `false`. */
  write(change: Change): Promise<boolean>;
  /** Ordered by id. */
  list(query: SessionQuery): Promise<SessionHead[]>;
  /** Removes a session with its history and journal. `user:` and `app:` keys stay. */
  delete(id: string): Promise<void>;
}
