import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { AgentError } from '../../core/error.ts';
import { appendLines, readLines } from './json-lines.ts';
import { type ChatInfo, isAction, type LogEntry } from './protocol.ts';

/** How long entries are gathered before they are saved and shown. */
const BATCH_MS = 30;

/** One conversation's log, which is kept in a file. */
export class ChatLog {
  /** The entries that have been saved and announced. */
  readonly entries: LogEntry[];
  readonly #file: string;
  readonly #announce: (entries: LogEntry[]) => void;
  readonly #pieces: Set<string>;
  #batch: LogEntry[] = [];

  constructor(file: string, announce: (entries: LogEntry[]) => void) {
    this.#file = file;
    this.#announce = announce;
    this.entries = readLines(file);
    this.#pieces = new Set(this.entries.flatMap((entry) => (entry.type === 'piece' ? entry.id : [])));
    const last = this.entries.findLast((entry) => isAction(entry) || entry.type === 'end');
    if (!last || last.type === 'end') return;
    const fault = { code: 'interrupted', message: 'agentchart dev was stopped in the middle of this run.' };
    this.add({ type: 'end', fault, at: this.entries.at(-1)?.at ?? last.at });
    this.flush();
  }

  add(entry: LogEntry): void {
    if (entry.type === 'piece') {
      if (this.#pieces.has(entry.id)) return;
      this.#pieces.add(entry.id);
    }
    if (this.#batch.push(entry) === 1) setTimeout(() => this.flush(), BATCH_MS);
  }

  flush(): void {
    const batch = this.#batch;
    if (!batch.length) return;
    this.#batch = [];
    for (const entry of batch) this.entries.push(entry);
    this.#announce(batch);
    try {
      appendLines(this.#file, batch);
    } catch (error) {
      console.error('The conversation could not be saved, and will not outlast agentchart dev.', error);
    }
  }
}

/** The conversations with one module, in a folder of their own. */
export class Chats {
  readonly #folder: string;
  readonly #infos: Map<string, ChatInfo>;
  readonly #logs = new Map<string, ChatLog>();
  readonly #announce: (chat: string, entries: LogEntry[]) => void;

  constructor(folder: string, announce: (chat: string, entries: LogEntry[]) => void) {
    this.#folder = folder;
    this.#announce = announce;
    const files = readdirSync(folder).filter((name) => name.endsWith('.chat'));
    const infos = files.flatMap((name) => readLines<ChatInfo>(join(folder, name)));
    this.#infos = new Map(infos.map((info) => [info.id, info]));
  }

  /** The newest comes first. */
  list(): ChatInfo[] {
    return [...this.#infos.values()].sort((a, b) => b.createdAt - a.createdAt);
  }

  infoOf(id: string): ChatInfo | undefined {
    return this.#infos.get(id);
  }

  create(info: ChatInfo): ChatInfo {
    appendLines(this.#fileOf(info.id, 'chat'), [info]);
    this.#infos.set(info.id, info);
    return info;
  }

  logOf(id: string): ChatLog {
    const announce = (entries: LogEntry[]): void => this.#announce(id, entries);
    return this.#logs.getOrInsertComputed(id, () => new ChatLog(this.#fileOf(id, 'log'), announce));
  }

  delete(id: string): void {
    const start = this.#fileOf(id, '');
    for (const file of readdirSync(this.#folder).map((name) => join(this.#folder, name)))
      if (file.startsWith(start)) rmSync(file);
    this.#infos.delete(id);
    this.#logs.delete(id);
  }

  #fileOf(id: string, kind: string): string {
    if (!/^[\w-]{1,64}$/.test(id)) throw new AgentError('invalid_input', `"${id}" is not the id of a conversation.`);
    return join(this.#folder, `${id}.${kind}`);
  }
}
