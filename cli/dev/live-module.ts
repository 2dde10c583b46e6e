import { dirname, resolve } from 'node:path';
import { ChildError, ModuleProcess } from './child.ts';
import { faultOf } from './fault.ts';
import type { Fault, LogEntry, ModuleStatus } from './protocol.ts';
import { Watcher } from './watch.ts';

/** How a module's processes get their environment variables. */
export interface Environment {
  /** The variables that the command was started with. */
  variables: NodeJS.ProcessEnv;
  /** The file that adds to them, if it is not `.env`. */
  file?: string;
}

interface Options {
  file: string;
  folder: string;
  environment: Environment;
  onStatus(status: ModuleStatus): void;
  onEntry(chat: string, entry: LogEntry): void;
}

/** A module that follows its files. Each version runs in a new process, and a run ends on the version that began it. */
export class LiveModule {
  status: ModuleStatus = { isLoading: true };
  readonly #options: Options;
  #current: ModuleProcess | undefined;
  /** A process for the next version. It has loaded the library already, which is most of the time that a reload would take. */
  #spare: ModuleProcess | undefined;
  #loading: Promise<void> = Promise.resolve();
  /** How many pieces of work each process is in the middle of. */
  readonly #busy = new Map<ModuleProcess, number>();
  /** The files that the latest version has loaded. */
  #files: string[] = [];
  #watcher: Watcher | undefined;

  constructor(options: Options) {
    this.#options = options;
    this.reload();
  }

  /** Loads the module again, in a new process. */
  reload(): void {
    const old = this.#current;
    const child = this.#takeSpare();
    this.#current = child;
    child.onReport = ({ chat, runEvent, at }) => {
      if (chat) this.#options.onEntry(chat, { ...runEvent, at });
      else if (runEvent?.type === 'stray' && child === this.#current && !this.status.stray)
        this.#setStatus({ ...this.status, stray: runEvent.fault });
    };
    this.#setStatus({ ...this.status, isLoading: true, stray: undefined });
    this.#loading = this.#load(child, old);
  }

  /** Does `work` in the process of the latest version. Rejects if that version does not load. */
  async use<T>(work: (child: ModuleProcess, status: ModuleStatus) => Promise<T>): Promise<T> {
    // A message that is sent just after a save must not reach the old code.
    if (this.#current) this.#watcher?.check();
    if (this.#current?.hasEnded && !this.status.isLoading) this.reload();
    while (this.status.isLoading) await this.#loading;
    const child = this.#current;
    if (this.status.fault || !child) throw new ChildError(this.status.fault ?? CLOSED);
    this.#busy.set(child, (this.#busy.get(child) ?? 0) + 1);
    try {
      return await work(child, this.status);
    } finally {
      const left = (this.#busy.get(child) ?? 1) - 1;
      if (left) this.#busy.set(child, left);
      else this.#busy.delete(child);
      if (!left && child !== this.#current) void child.end();
    }
  }

  /** Does `work` in a process of its own, so that long work holds up no conversation. */
  async apart<T>(work: (child: ModuleProcess) => Promise<T>, signal: AbortSignal): Promise<T> {
    const child = this.#takeSpare();
    signal.addEventListener('abort', () => child.end());
    try {
      await child.call('load', this.#options.environment.file ?? null);
      return await work(child);
    } finally {
      void child.end();
      if (this.#current) this.#spare ??= this.#start();
    }
  }

  get isBusy(): boolean {
    return this.#busy.size > 0;
  }

  close(): void {
    this.#watcher?.stop();
    for (const child of [this.#current, this.#spare]) void child?.end();
    this.#current = undefined;
    this.status = { isLoading: false };
  }

  async #load(child: ModuleProcess, old: ModuleProcess | undefined): Promise<void> {
    const { file, environment } = this.#options;
    const watcher = new Watcher(() => this.reload());
    this.#watcher?.stop();
    this.#watcher = watcher;
    // Each file is watched before it runs, so a module that never finishes loading is mended by an edit too.
    const files: string[] = [];
    child.onFile = (path) => {
      files.push(path);
      watcher.add(path);
    };
    for (const path of [resolve(file), environment.file ?? '.env', ...this.#files]) watcher.add(path);
    this.#files = files;
    // The old process may hold a port or a file that the new one needs.
    if (old && !this.#busy.has(old)) await old.end();
    let loaded: Partial<ModuleStatus>;
    try {
      const outline = await child.call('load', environment.file ?? null);
      loaded = { outline, version: watcher.digest(files), fault: undefined };
    } catch (error) {
      const fault = faultIn(error);
      for (const path of mendersOf(fault, [resolve(file), ...files])) watcher.add(path);
      loaded = { fault };
    }
    if (child !== this.#current) return;
    this.#setStatus({ ...this.status, ...loaded, isLoading: false });
    this.#spare ??= this.#start();
  }

  #takeSpare(): ModuleProcess {
    const spare = this.#spare;
    this.#spare = undefined;
    return spare && !spare.hasEnded ? spare : this.#start();
  }

  #start(): ModuleProcess {
    const { file, folder, environment } = this.#options;
    return new ModuleProcess(file, folder, environment.variables);
  }

  #setStatus(status: ModuleStatus): void {
    this.status = status;
    this.#options.onStatus(status);
  }
}

const CLOSED: Fault = { code: 'error', message: 'The module is no longer loaded. Reload the page.' };

/** The fault that a process reported, or else one for an error of the server's own. */
export function faultIn(thrown: unknown): Fault {
  return thrown instanceof ChildError ? thrown.fault : faultOf(thrown, () => true);
}

/** What else can mend a failed load: a file that did not parse, or a new file or package, which changes its folder. */
function mendersOf({ message, place, stack = '' }: Fault, files: string[]): string[] {
  const missing = /Cannot find module '([^']*)'/.exec(message)?.[1] ?? '.';
  const json = /(?:^|: )((?:[A-Z]:)?[\\/].*?\.json): /m.exec(stack)?.[1];
  const folders = files.flatMap((file) => [dirname(file), dirname(resolve(dirname(file), `${missing}.x`))]);
  return [...folders, ...(place ? [resolve(place.file)] : []), ...(json ? [json] : []), 'node_modules'];
}
