import { frozen } from '../../core/json.ts';
import type { Message } from '../../core/message.ts';
import type { Row } from './dialect.ts';

/** A log as it was last read. Its bookmark is the `position` and `revision` of the last write that appended to it. */
interface KnownLog<T> {
  position: number;
  revision: string;
  /** The first `length` of them are the log, up to the bookmark. */
  items: T[];
  length: number;
  /** An estimate of the memory that it takes. */
  bytes: number;
}

/** A session's two logs, by the names of their tables. */
export interface KnownLogs {
  messages: KnownLog<Message>;
  journal: KnownLog<string>;
}

const MAX_BYTES = 64 * 2 ** 20;

/** What an empty log and an item are taken to cost. */
const COST = { log: 500, item: 200 };
/** What a character of JSON is taken to cost. The runner keeps a journal both as text and parsed. */
const CHARACTER_COST = { messages: 2, journal: 4 };

/** The logs of the sessions that were read last, so that a turn fetches only what is new. */
export class LogCache {
  /** The one that was read longest ago comes first. */
  readonly #known = new Map<string, KnownLogs>();
  #bytes = 0;

  get(id: string): KnownLogs {
    return this.#known.get(id) ?? { messages: noLog(), journal: noLog() };
  }

  /** Makes room by dropping others. The newest always stays, since its turn has it in memory anyway. */
  set(id: string, logs: KnownLogs): void {
    this.delete(id);
    this.#bytes += bytesOf(logs);
    for (const oldest of this.#known.keys()) {
      if (this.#bytes <= MAX_BYTES) break;
      this.delete(oldest);
    }
    this.#known.set(id, logs);
  }

  delete(id: string): void {
    const logs = this.#known.get(id);
    if (logs) this.#bytes -= bytesOf(logs);
    this.#known.delete(id);
  }

  /** Frees a journal that has been cleared. */
  dropJournal(id: string): void {
    const logs = this.#known.get(id);
    if (logs?.journal.length) this.set(id, { ...logs, journal: noLog() });
  }
}

function bytesOf({ messages, journal }: KnownLogs): number {
  return messages.bytes + journal.bytes;
}

function noLog<T>(): KnownLog<T> {
  return { items: [], length: 0, bytes: COST.log, position: 0, revision: '' };
}

/** The logs after a read that gave these rows. */
export function extended({ messages, journal }: KnownLogs, rows: Row[]): KnownLogs {
  return { messages: extendedLog('messages', messages, rows), journal: extendedLog('journal', journal, rows) };
}

function extendedLog<T>(name: keyof KnownLogs, before: KnownLog<T>, all: Row[]): KnownLog<T> {
  const rows = all.filter(({ part }) => part === name);
  const holds = before.length === 0 || all.some(({ part }) => part === `${name} bookmark`);
  const known = holds ? before : noLog<T>();
  // A read that overlapped this one may have grown the array already, and to another point.
  const items = known.items.length === known.length ? known.items : known.items.slice(0, known.length);
  for (const { body } of rows) for (const item of JSON.parse(body)) items.push(frozen(item));
  const characters = rows.reduce((sum, { body }) => sum + body.length, 0);
  const bytes = known.bytes + characters * CHARACTER_COST[name] + (items.length - known.length) * COST.item;
  const { position, revision } = rows.at(-1) ?? known;
  return { items, length: items.length, bytes, position: Number(position), revision };
}
