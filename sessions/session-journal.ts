import { frozen } from '../core/json.ts';
import type { RunSummary } from './checkpoint.ts';
import { RunLog } from './run-log.ts';

// A session's journal has the lines of all its unfinished runs. A line belongs to the run that is current at that
// point, and three marks say when another one is: the current run is parked, it is over, or a parked one goes on.

/** A run that is set aside, so that the session can have other turns while it waits. */
export interface ParkedRun extends RunSummary {
  /** No other unfinished run of the session has it. */
  key: number;
  /** The `callKey` of each of its open calls. */
  calls: string[];
  /** The ids of the user's approvals in it that a new message has declined. */
  declined?: string[];
  log: RunLog;
}

export const END_MARK = '{"mark":"end"}';

/** Parks the current run. With no current run, it replaces what is known of a parked one. */
export function parkMark({ log: _, ...run }: Omit<ParkedRun, 'log'> & { log?: RunLog }): string {
  return JSON.stringify({ mark: 'park', run });
}

export function resumeMark({ key }: ParkedRun): string {
  return JSON.stringify({ mark: 'resume', key });
}

/** The key of the run that is current beside these. */
export function nextKey(parked: readonly ParkedRun[] = []): number {
  return parked.reduce((next, { key }) => Math.max(next, key + 1), 0);
}

/** Sorts the lines of a journal by run, and keeps up as the journal grows. */
export class SessionJournal {
  current: RunLog | undefined;
  /** By key, in the order in which they were parked. */
  readonly parked = new Map<number, ParkedRun>();
  /** The characters of all lines, those of runs that are over included. */
  size = 0;
  #read: readonly string[] = [];

  /** `linesInData` come before the journal's own. */
  constructor(linesInData: readonly string[] = []) {
    for (const line of linesInData) this.#take(line);
  }

  /** Whether these lines start with all that have been read. If not, the journal has been cleared since. */
  leadsTo(lines: readonly string[]): boolean {
    return this.#read.every((line, at) => line === lines[at]);
  }

  catchUp(lines: readonly string[]): this {
    for (const line of lines.slice(this.#read.length)) this.#take(line);
    this.#read = lines.slice();
    return this;
  }

  #take(line: string): void {
    this.size += line.length;
    if (!line.startsWith('{"mark"')) {
      this.current ??= new RunLog();
      this.current.add(line);
      return;
    }
    const { mark, key, run } = JSON.parse(line);
    if (mark === 'park')
      this.parked.set(run.key, { ...frozen(run), log: this.current ?? this.parked.get(run.key)?.log });
    this.current = mark === 'resume' ? this.parked.get(key)?.log : undefined;
    this.parked.delete(key);
  }
}
