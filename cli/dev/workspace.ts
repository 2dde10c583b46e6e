import type { Report, SavingsReport } from 'agentchart/testing';
import { AgentError } from '../../core/error.ts';
import { Chats } from './chats.ts';
import type { ModuleProcess } from './child.ts';
import type { KeepRequest } from './keep/index.ts';
import { type Environment, faultIn, LiveModule } from './live-module.ts';
import { type ChatInfo, isAction, type Kept, type LogEntry, type Update, type UserAction } from './protocol.ts';
import { nextDueIn, skippedMsIn, turnWaitingFor } from './waits.ts';

/** How long a run has to stop, before its process is taken to be stuck. */
const STOP_MS = 3000;
/** How long a module stays loaded after its last page has closed. */
const IDLE_MS = 60_000;

/** How often a conversation that is being shown is checked for a timer that is due. */
const WAKE_MS = 500;

/** A page that is showing the module. */
export interface Viewer {
  chat: string;
  send(update: Update): void;
}

interface Rerun {
  chat: string;
  from: string;
  index: number;
  action: Extract<UserAction, { type: 'message' }>;
}

/** What the page can ask for. Each is a method of `Workspace`. */
export const COMMANDS = ['play', 'rerun', 'stop', 'remove', 'reload', 'verify', 'savings', 'keep'] as const;

/** One module, with its conversations and the pages that show them. */
export class Workspace {
  readonly #chats: Chats;
  readonly #open: () => LiveModule;
  readonly #viewers = new Set<Viewer>();
  /** The conversations that are in a run, each with its process once the run has one. */
  readonly #running = new Map<string, ModuleProcess | undefined>();
  #live: LiveModule | undefined;
  #idle: NodeJS.Timeout | undefined;

  constructor(file: string, folder: string, environment: Environment) {
    this.#chats = new Chats(folder, (chat, entries) => this.#tell({ entries }, chat));
    this.#open = () =>
      new LiveModule({
        file,
        folder,
        environment,
        onStatus: (status) => this.#tell({ status }),
        onEntry: (chat, entry) => this.#chats.infoOf(chat) && this.#chats.logOf(chat).add(entry),
      });
  }

  get #module(): LiveModule {
    this.#live ??= this.#open();
    return this.#live;
  }

  /** Sends a page everything, and then each change until `signal` aborts. */
  show(viewer: Viewer, modules: string[], signal: AbortSignal): void {
    const { entries } = this.#chats.logOf(viewer.chat);
    viewer.send({ modules, status: this.#module.status, chats: this.#chats.list(), entries });
    this.#viewers.add(viewer);
    const waker = setInterval(() => this.#wakeIfDue(viewer.chat), WAKE_MS);
    signal.addEventListener('abort', () => {
      clearInterval(waker);
      this.#viewers.delete(viewer);
      clearTimeout(this.#idle);
      this.#idle = setTimeout(() => this.#closeIfIdle(), IDLE_MS);
    });
  }

  /** Starts a run, and settles once it has begun. A first message creates the conversation. */
  async play({ chat, userId, action }: { chat: string; userId?: string; action: UserAction }): Promise<void> {
    this.#demandIdle(chat);
    this.#running.set(chat, undefined);
    await new Promise<void>((begun, refused) => {
      this.#module
        .use(async (child, { version = '', outline }) => {
          const log = this.#chats.logOf(chat);
          const info = this.#chats.infoOf(chat) ?? this.#create(chat, action, userId);
          const isSameCode = log.entries.findLast((entry) => entry.type === 'code')?.version === version;
          if (outline && !isSameCode) log.add({ type: 'code', version, outline, at: Date.now() });
          log.add({
            ...action,
            ...('to' in action && { resumes: turnWaitingFor(log.entries, action.to) }),
            at: Date.now(),
          });
          log.flush();
          this.#running.set(chat, child);
          begun();
          const end = await child
            .call('play', info, action, skippedMsIn(log.entries))
            .catch((error) => ({ type: 'end' as const, fault: faultIn(error) }));
          this.#running.delete(chat);
          log.add({ ...end, at: Date.now() });
          log.flush();
        })
        .catch((error) => {
          this.#running.delete(chat);
          refused(error);
        });
    });
  }

  /** Makes `chat` a copy of `from` up to the message at `index` in its log, and sends `action` in that one's place. */
  async rerun({ chat, from, index, action }: Rerun): Promise<void> {
    const { entries } = this.#chats.logOf(from);
    const original = this.#chats.infoOf(from);
    if (!original || entries[index]?.type !== 'message' || this.#chats.infoOf(chat))
      throw new AgentError('invalid_input', 'That turn is no longer there to run again.');
    const start = entries.slice(index).find((entry) => entry.type === 'start');
    await this.#module.use((child) => child.call('fork', from, chat, start?.turn ?? 0));
    this.#create(chat, action, original.userId);
    const log = this.#chats.logOf(chat);
    for (const entry of withoutLastCode(entries.slice(0, index))) log.add(entry);
    log.flush();
    await this.play({ chat, action });
  }

  /** Cancels a conversation's run. If the run does not end, its process is ended. */
  stop({ chat }: { chat: string }): void {
    const child = this.#running.get(chat);
    if (!child) return;
    const message = `The module did not stop within ${STOP_MS / 1000} s, so its process was ended. Look for an endless loop.`;
    const run = this.#chats.logOf(chat).entries.findLast(isAction);
    setTimeout(() => {
      const isSameRun = this.#running.has(chat) && this.#chats.logOf(chat).entries.findLast(isAction) === run;
      if (isSameRun) void child.end({ code: 'interrupted', message });
    }, STOP_MS);
    child.call('stop', chat).catch(() => undefined);
  }

  /** Deletes a conversation from the data folder. A store of the module's own keeps its session. */
  remove({ chat }: { chat: string }): void {
    this.#demandIdle(chat);
    this.#chats.delete(chat);
    this.#tell({ chats: this.#chats.list() });
  }

  reload(): void {
    this.#module.reload();
  }

  verify(_: object, signal: AbortSignal): Promise<Report> {
    return this.#module.apart((child) => child.call('verify'), signal);
  }

  /** The bytes of a file that a conversation has saved. */
  async file(chat: string, name: string, version: number): Promise<Uint8Array> {
    if (!this.#chats.infoOf(chat)) throw new AgentError('invalid_input', 'There is no such conversation.');
    return Uint8Array.fromBase64(await this.#module.use((child) => child.call('file', chat, name, version)));
  }

  savings(): Promise<SavingsReport> {
    const chats = this.#chats.list().map(({ id }) => id);
    return this.#module.use((child) => child.call('savings', chats.toReversed()));
  }

  /** Saves a conversation in the user's project, as an eval case or a test. */
  keep({ chat, as, name }: { chat: string } & Pick<KeepRequest, 'as' | 'name'>): Promise<Kept> {
    this.#demandIdle(chat);
    const info = this.#chats.infoOf(chat);
    if (!info) throw new AgentError('invalid_input', 'There is no conversation to save yet.');
    const request = { as, name: name.trim() || info.title, userId: info.userId, log: this.#chats.logOf(chat).entries };
    return this.#module.use((child, { version }) => child.call('keep', { ...request, version }));
  }

  #create(id: string, action: UserAction, userId: string | undefined): ChatInfo {
    const text = action.type === 'message' ? action.parts.flatMap((part) => part.text ?? []).join(' ') : '';
    const start = [...text.slice(0, 200).trim()].slice(0, 60).join('') || 'Files';
    const title = action.type === 'message' && action.original ? `Again: ${start}` : start;
    const info = this.#chats.create({ id, title, userId: userId || undefined, createdAt: Date.now() });
    this.#tell({ chats: this.#chats.list() });
    return info;
  }

  #wakeIfDue(chat: string): void {
    if (this.#running.has(chat) || this.#module.status.fault) return;
    const { entries } = this.#chats.logOf(chat);
    const to = nextDueIn(entries);
    if (to && to.dueAt <= Date.now() + skippedMsIn(entries))
      this.play({ chat, action: { type: 'wake', to, skipMs: 0 } }).catch(() => undefined);
  }

  #demandIdle(chat: string): void {
    if (this.#running.has(chat))
      throw new AgentError('invalid_input', 'This conversation is in a run. Stop it, or wait.');
  }

  #tell(update: Update, chat?: string): void {
    for (const viewer of this.#viewers) if (chat === undefined || viewer.chat === chat) viewer.send(update);
  }

  #closeIfIdle(): void {
    if (this.#viewers.size) return;
    if (this.#live?.isBusy) return void this.#idle?.refresh();
    this.#live?.close();
    this.#live = undefined;
  }
}

/** The note of a new version belongs to the turn that follows it. */
function withoutLastCode(entries: LogEntry[]): LogEntry[] {
  return entries.at(-1)?.type === 'code' ? entries.slice(0, -1) : entries;
}
