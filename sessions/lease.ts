import { AgentError, cancelled, toAgentError } from '../core/error.ts';
import { newId, SETTLED } from '../turn/turn.ts';
import { NO_DATA } from './format.ts';
import { checkedId } from './id.ts';
import { Ticket } from './queue.ts';
import type { Change, SessionHead, Store, StoredSession } from './store.ts';

export interface Access {
  store: Store;
  /** Zero for a store that no other process can reach, which needs neither leases nor checkpoints. */
  leaseMs: number;
}

export interface Opening {
  signal?: AbortSignal;
  /** Throws if the caller may not have this session. Nothing is written before, but for a lease on the caller's own. */
  admit(stored: StoredSession | undefined): void;
  /** Creates the session if it is new, before it is read: only then does it show the `user:` and `app:` keys. */
  creates?: boolean;
  /** The owner, if the session is new. */
  userId?: string;
}

/** How long a cancelled turn waits for a slow store. Its last write then goes on behind it, ahead of the next turn. */
const CANCEL_GRACE_MS = 250;

/** A write that only extends the lease. */
const RENEWAL = {};

/** Calls the store, and makes whatever it throws or rejects with a `store_failed`. */
export async function fromStore<T>(call: () => Promise<T>): Promise<T> {
  try {
    return await call();
  } catch (error) {
    storeFailed(error);
  }
}

function storeFailed(error: unknown): never {
  throw toAgentError(error, 'store_failed', 'The store');
}

/**
 * The right to write one session: in arrival order within a process, and by a lease between processes. Every write
 * names the revision before it, so a writer that has been taken over is refused.
 */
export class Writer {
  readonly id: string;
  /** As it was when the writer got it. */
  stored: StoredSession | undefined;
  userId: string | undefined;
  /** Called if the lease turns out to be lost. */
  onLost: ((error: AgentError) => void) | undefined;
  /** A change that is written just before the next one. If there is no next one, it is never written. */
  heldBack: { change: Omit<Change, 'head' | 'expected'>; status: SessionHead['status'] } | undefined;
  readonly #access: Access;
  #ticket: Ticket | undefined;
  #revision: string | undefined;
  /** Renewals whose reply was lost. One of them may be what the store holds. */
  #unsure: string[] | undefined;
  #status: SessionHead['status'] = 'idle';
  #writing: Promise<unknown> = SETTLED;
  #heartbeat: ReturnType<typeof setInterval> | undefined;

  constructor(access: Access, id: string) {
    this.id = id;
    this.#access = access;
  }

  /** Waits for the session. If it resolves, call `close`. */
  async open({ signal, admit, creates, userId }: Opening): Promise<void> {
    const { store, leaseMs } = this.#access;
    if (signal?.aborted) throw cancelled(signal);
    const ticket = new Ticket(store, this.id);
    this.#ticket = ticket;
    let isClaimed = false;
    try {
      if (!ticket.isFirst) {
        await until(signal, (go) => {
          ticket.onFirst = go;
        });
      }
      for (let wait = 10; ; wait = Math.min(wait * 2, 250)) {
        const claim = leaseMs && creates ? { head: this.#head(userId, 'idle', true), data: NO_DATA } : undefined;
        const stored = await store.read(this.id, claim);
        this.stored = stored;
        this.userId = stored ? stored.userId : userId;
        this.#revision = stored?.revision;
        this.#status = stored?.status ?? 'idle';
        isClaimed = claim !== undefined && stored?.revision === claim.head.revision;
        admit(stored);
        if (isClaimed) break;
        if (stored ? !leaseMs : !creates) return;
        const isFree = !stored || stored.leasedUntil <= Date.now();
        if (isFree && (await this.#try({}, this.#status, true))) break;
        await until(signal, (go) => void setTimeout(go, wait));
      }
      this.stored ??= await store.read(this.id);
    } catch (error) {
      if (isClaimed) await this.write({}, undefined, true).catch(() => {});
      this.#leave();
      storeFailed(error);
    }
    if (!leaseMs) return;
    // One at a time: behind a slow store they would pile up, and each checkpoint would wait longer than the last.
    let isRenewing = false;
    const renew = async (): Promise<void> => {
      if (isRenewing) return;
      isRenewing = true;
      await this.write(RENEWAL).catch((error: AgentError) => error.code === 'stale_writer' && this.onLost?.(error));
      isRenewing = false;
    };
    this.#heartbeat = setInterval(renew, leaseMs / 3);
  }

  async reread(): Promise<void> {
    this.stored = await fromStore(() => this.#access.store.read(this.id));
  }

  /** Writes after the writes before it. `last` gives the lease back in the same write. */
  write(change: Omit<Change, 'head' | 'expected'>, status?: SessionHead['status'], last = false): Promise<void> {
    const { heldBack } = this;
    if (heldBack && change !== RENEWAL) {
      this.heldBack = undefined;
      return this.write(heldBack.change, heldBack.status).then(() => this.write(change, status, last));
    }
    if (last && this.#heartbeat) clearInterval(this.#heartbeat);
    const attempt = (): Promise<void> =>
      this.#try(change, status ?? this.#status, !last).then((written) => {
        if (last) this.#heartbeat = undefined;
        if (written) return;
        const problem = `Another process has taken over session "${this.id}", so this turn was not saved`;
        throw new AgentError('stale_writer', `${problem}. If this process was only slow, raise leaseMs.`);
      }, storeFailed);
    const written = this.#access.leaseMs ? this.#writing.then(attempt, attempt) : attempt();
    this.#writing = written;
    return written;
  }

  /** Gives the session back. If the store fails now, the lease runs out by itself. */
  close(): Promise<void> | undefined {
    this.heldBack = undefined;
    if (this.#heartbeat === undefined) return void this.#leave();
    const leave = (): void => this.#leave();
    return this.write({}, undefined, true).then(leave, leave);
  }

  async #try(
    change: Omit<Change, 'head' | 'expected'>,
    status: SessionHead['status'],
    keepsLease: boolean,
  ): Promise<boolean> {
    const { store } = this.#access;
    const head = this.#head(this.userId, status, keepsLease);
    const data = change.data ?? (this.#revision === undefined ? NO_DATA : undefined);
    const { messages, journal, clearJournal, waits, endedWaits, shared } = change;
    const whole = { head, expected: this.#revision, data, messages, journal, clearJournal, waits, endedWaits, shared };
    try {
      let isWritten = await store.write(whole);
      if (this.#unsure) for (const expected of this.#unsure) isWritten ||= await store.write({ ...whole, expected });
      if (!isWritten) return false;
    } catch (error) {
      if (change === RENEWAL) this.#unsure = [...(this.#unsure ?? []), head.revision];
      throw error;
    }
    this.#unsure = undefined;
    this.#revision = head.revision;
    this.#status = status;
    return true;
  }

  #head(userId: string | undefined, status: SessionHead['status'], keepsLease: boolean): SessionHead {
    const { leaseMs } = this.#access;
    const updatedAt = Date.now();
    const leasedUntil = keepsLease && leaseMs ? updatedAt + leaseMs : 0;
    return { id: this.id, userId, revision: newId('r'), updatedAt, status, leasedUntil };
  }

  #leave(): void {
    this.#ticket?.leave();
  }
}

/** Does `work` as the one writer of a session. */
export function holding<T>(
  access: Access,
  id: string,
  opening: Opening,
  work: (writer: Writer) => Promise<T>,
): Promise<T> {
  const { signal } = opening;
  const held = hold(access, id, opening, work);
  if (!signal || !access.leaseMs) return held;
  return new Promise((resolve, reject) => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const abort = (): void => {
      timer = setTimeout(reject, CANCEL_GRACE_MS, cancelled(signal));
    };
    signal.addEventListener('abort', abort);
    held.then(resolve, reject).finally(() => {
      clearTimeout(timer);
      signal.removeEventListener('abort', abort);
    });
  });
}

async function hold<T>(access: Access, id: string, opening: Opening, work: (writer: Writer) => Promise<T>): Promise<T> {
  const writer = new Writer(access, checkedId(id, 'sessionId'));
  await writer.open(opening);
  try {
    if (opening.signal?.aborted) throw cancelled(opening.signal);
    return await work(writer);
  } finally {
    const closing = writer.close();
    if (closing) await closing;
  }
}

/** Waits until `ask` calls back. Cancelling rejects at once. */
function until(signal: AbortSignal | undefined, ask: (go: () => void) => void): Promise<void> {
  return new Promise((resolve, reject) => {
    const go = (): void => {
      signal?.removeEventListener('abort', abort);
      resolve();
    };
    const abort = (): void => {
      reject(cancelled(signal));
    };
    if (signal?.aborted) throw cancelled(signal);
    signal?.addEventListener('abort', abort);
    ask(go);
  });
}
