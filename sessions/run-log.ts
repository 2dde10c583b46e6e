import { frozen } from '../core/json.ts';
import type { State } from '../core/state.ts';
import type { JournalEntry } from '../turn/journal.ts';
import type { Checkpoint } from './checkpoint.ts';
import { assembled, type StoredParts, withValues } from './checkpoint-parts.ts';
import { LargeValues } from './large-values.ts';

/** What the store has of a run, which its next checkpoint builds on. */
export interface RunBase {
  parts: StoredParts;
  largeValues: LargeValues;
  /** How long the history was when the run began. Large values refer to the state of that time. */
  stateAt: number;
}

/** An unfinished run as it was read. Its checkpoint is a copy that may be changed. */
export interface OpenedRun extends Checkpoint {
  entries: readonly JournalEntry[];
  base: RunBase;
  log: RunLog;
}

/** The lines of one run in a session's journal. Each is parsed once, and only if the run is opened. */
export class RunLog {
  readonly lines: string[] = [];
  /** The characters of `lines`. */
  size = 0;
  #read = 0;
  #stateAt = 0;
  #largeValues: LargeValues | undefined;
  readonly #parts = new Map<string, Map<string, unknown>>();
  readonly #entries: JournalEntry[] = [];

  constructor(lines: readonly string[] = []) {
    for (const line of lines) this.add(line);
  }

  add(line: string): void {
    this.lines.push(line);
    this.size += line.length;
  }

  /** `stateAfter` gives the session's own state as it was after so many messages. */
  open(stateAfter: (messages: number) => State): OpenedRun {
    const unread = this.lines.slice(this.#read);
    // The parts go first, since they say which state the large values refer to.
    for (const line of unread) if (line.startsWith('{"parts"')) this.#readParts(line);
    this.#largeValues ??= new LargeValues(stateAfter(this.#stateAt));
    const known = this.#largeValues;
    known.read(unread);
    for (const line of unread) if (line.startsWith('[')) this.#readEntries(line, known);
    this.#read = this.lines.length;

    const largeValues = known.copy();
    const parts = new Map(
      [...this.#parts].map(([kind, group]) => [kind, { keys: [...group.keys()], values: [...group.values()] }]),
    );
    const base = { parts, largeValues, stateAt: this.#stateAt };
    return { ...assembled(parts, largeValues), entries: this.#entries.slice(), base, log: this };
  }

  #readParts(line: string): void {
    for (const [name, part] of JSON.parse(line).parts) {
      const [kind] = name.split(' ', 1);
      const group = this.#parts.get(kind) ?? new Map();
      this.#parts.set(kind, group);
      const key = name.slice(kind.length + 1);
      if (part === undefined) group.delete(key);
      else group.set(key, frozen(part));
      if (kind === 'run') this.#stateAt = part.stateAt ?? 0;
    }
  }

  #readEntries(line: string, largeValues: LargeValues): void {
    // Format 1 called a branch a lane.
    for (const { lane, ...entry } of JSON.parse(line))
      this.#entries.push(frozen(withValues({ ...entry, branch: lane ?? entry.branch }, largeValues)));
  }
}

/** The line for a checkpoint that was stored whole, as those in a session's `data` are. */
export function wholeRunLine(checkpoint: unknown): string {
  return JSON.stringify({ parts: [['run', checkpoint]] });
}
