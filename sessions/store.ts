import type { FileStore } from '../core/files.ts';
import type { Message } from '../core/message.ts';
import type { State } from '../core/state.ts';

/** The part of a session that each write replaces. A store indexes it for `list`. */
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
  /**
   * When the lease ends, by the caller's `Date.now()`, or zero when no one holds the session. A store that several
   * machines share should keep it by its own clock, and convert it on the way in and out.
   */
  leasedUntil: number;
}

export interface StoredSession extends SessionHead {
  /** The runner's own JSON text: the format's version, and the state that the session began with. */
  data: string;
  /** Frozen by convention: the runner never changes it. Returning the same array, grown in place, makes a turn cheap. */
  history: readonly Message[];
  /** The runner's JSON texts for the steps of the unfinished runs, in order. */
  journal: readonly string[];
  /** Every `app:` key, and the `user:` keys of this session's user. */
  shared: State;
}

/** Something that a session waits for: a person, a webhook or a timer. */
export interface StoredWait {
  /** Unique within the session. */
  id: string;
  /** Whose inbox it is in. */
  answeredBy?: string;
  /** When its timer is due, in milliseconds since 1970. */
  dueAt?: number;
  /** The runner's own JSON text. */
  body: string;
}

export interface ListedWait extends StoredWait {
  sessionId: string;
  /** Pass it as `after`, with the same filters, to go on after this wait. It stays valid when the wait is gone. */
  cursor: string;
}

export interface WaitQuery {
  /** Only the waits of this owner. */
  answeredBy?: string;
  /** Only waits whose `dueAt` is at or before this time. */
  dueBy?: number;
  /** The `cursor` of the last wait of the page before. */
  after?: string;
  limit: number;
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
  /** Replaces the waits in `endedWaits`, or without that, all of the session's. Absent: they stay. */
  waits?: readonly StoredWait[];
  /** The ids of the waits that `waits` replaces, if there are others that stay. The store may not have them all. */
  endedWaits?: readonly string[];
  /**
   * Changes `user:` and `app:` keys. Call `apply` inside the transaction with the current values of `keys`, locked
   * against other sessions, and store what it returns for each of `keys` (`undefined` deletes). If it throws, write
   * nothing and pass the error on. Any write may have it, and a store that retries may call `apply` again.
   */
  shared?: { keys: readonly string[]; apply(current: State): State };
}

/** The write with which a turn would take its session's lease, or create the session with `data`. */
export interface Claim {
  head: SessionHead;
  data: string;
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
  /**
   * A consistent view of one session. A store may ignore `claim`. To save round trips, it may instead write the claim
   * and give the session as it then is, if the session is new, or is idle with no lease and has the claim's `userId`.
   */
  read(id: string, claim?: Claim): Promise<StoredSession | undefined>;
  /** Applies all of `change` and gives `true`, or, if the revision is not the expected one, nothing and `false`. */
  write(change: Change): Promise<boolean>;
  /** Ordered by id. */
  list(query: SessionQuery): Promise<SessionHead[]>;
  /** Removes a session with its history, journal, waits and files. `user:` and `app:` keys stay. */
  delete(id: string): Promise<void>;
  /**
   * The waits of all sessions, ordered by session id and then by id. With `dueBy`, the earliest `dueAt` comes first.
   * A store without it may ignore `Change.waits`.
   */
  listWaits?(query: WaitQuery): Promise<ListedWait[]>;
  /** Where the store keeps its sessions' files. */
  files?: FileStore;
}
