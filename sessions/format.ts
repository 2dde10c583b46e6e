import { rebase } from '../core/concurrent-writes.ts';
import { AgentError } from '../core/error.ts';
import { startsTurn } from '../core/history.ts';
import { frozen } from '../core/json.ts';
import type { Message } from '../core/message.ts';
import { isShared, keysWhere, NO_STATE, outlivesTurn, type State, type Write, withWrites } from '../core/state.ts';
import { LargeValues } from './large-values.ts';
import { type OpenedRun, type RunLog, wholeRunLine } from './run-log.ts';
import { type ParkedRun, parkMark, SessionJournal } from './session-journal.ts';
import { undone, withChanges } from './state-changes.ts';
import type { Change, StoredSession } from './store.ts';
import { logOf, type StoredMessage } from './turn-log.ts';

// What the runner keeps in a store. Every later release has to open it: see docs/sessions.md.

const FORMAT = 2;

export interface SessionData {
  /** The keys that belong to the session alone: as they are now, and as they were before the changes in the history. */
  state: State;
  firstState: State;
  /** The unfinished run that the session's latest turn has left. */
  run?: OpenedRun;
  /** The unfinished runs that later turns have overtaken, the oldest first. */
  parked?: readonly ParkedRun[];
  /** The characters of the journal. */
  journalSize?: number;
  /** Runs that were stored in the data, as the lines that they would have at the start of the journal. */
  linesInData?: readonly string[];
  /** The data is in format 1, so the next write replaces it. */
  isFormat1?: boolean;
}

const EMPTY: SessionData = Object.freeze({ state: NO_STATE, firstState: NO_STATE });
export const NO_DATA: string = encode(NO_STATE);

/** The text for a store's `data`. A turn leaves that alone, and appends to the history and the journal. */
export function encode(firstState: State): string {
  return JSON.stringify({ format: FORMAT, state: firstState });
}

/** What was last read with a history. A store that gives the same array each time has each message and line read once. */
interface LastRead {
  text: string;
  data: SessionData;
  /** How much of the history the state of `data` has. */
  read: number;
  runs: SessionJournal | undefined;
}

const known = new WeakMap<readonly Message[], LastRead>();

export function decode(stored: StoredSession | undefined): SessionData {
  if (!stored) return EMPTY;
  const { history, journal } = stored;
  const last = known.get(history);
  const from = last?.text === stored.data ? last : { data: parsed(stored), read: 0, runs: undefined };
  const state = stateAfter(from.data.state, history.slice(from.read));
  const data = state === from.data.state ? from.data : { ...from.data, state };
  let runs: SessionJournal | undefined;
  if (journal.length || data.linesInData)
    runs = from.runs?.leadsTo(journal) ? from.runs : new SessionJournal(data.linesInData);
  if (history.length || runs) known.set(history, { text: stored.data, data, read: history.length, runs });
  if (!runs) return data;
  const { current, parked, size } = runs.catchUp(journal);
  return {
    ...data,
    run: current && openRun(current, history, data),
    parked: parked.size ? [...parked.values()] : undefined,
    journalSize: size,
  };
}

/** Frees what has been read of a session's journal, when that is cleared. */
export function forgetJournal(stored: StoredSession | undefined): void {
  const last = stored && known.get(stored.history);
  if (last) last.runs = undefined;
}

/** Reads a run of the session that has this history and data. */
export function openRun(log: RunLog, history: readonly Message[], { state, firstState }: SessionData): OpenedRun {
  return log.open((length) => (length === history.length ? state : stateAfter(firstState, history.slice(0, length))));
}

function parsed({ id, data, journal }: StoredSession): SessionData {
  if (data === NO_DATA) return EMPTY;
  const { format, state: packed, run, parked = [] } = JSON.parse(data);
  if (format !== 1 && format !== FORMAT) {
    const problem = `Session "${id}" is stored in format ${format}, and this release reads formats 1 to ${FORMAT}`;
    throw new AgentError('unknown_format', `${problem}. Upgrade agentchart.`);
  }
  const state = frozen<State>(run ? new LargeValues().read(journal).unpack(packed) : packed);
  // Format 1 has its unfinished run here, and format 2 may have parked ones.
  const lines: string[] = run ? [wholeRunLine(run)] : parked.flatMap(parkedLines);
  return { state, firstState: state, linesInData: lines.length ? lines : undefined, isFormat1: format === 1 };
}

function parkedLines(
  { run, journal, ...summary }: ParkedRun & { run: unknown; journal: string[] },
  key: number,
): string[] {
  return [...journal, wholeRunLine(run), parkMark({ ...summary, key })];
}

/**
 * The change that leaves a session with no current run and these parked ones. It adds `lines` to the journal, unless
 * that would be mostly the lines of runs that are over. Then it writes the journal anew, which costs less than they did.
 */
export function atRest(
  data: SessionData,
  parked: readonly ParkedRun[],
  lines: readonly string[],
): Pick<Change, 'data' | 'journal' | 'clearJournal'> {
  const kept = parked.reduce((size, { log }) => size + log.size, 0);
  const total = lines.reduce((size, line) => size + line.length, data.journalSize ?? 0);
  const isOld = data.isFormat1 || data.linesInData !== undefined;
  if (!isOld && kept > 0 && total <= 2 * kept) return { journal: lines };
  const journal = parked.flatMap((run) => [...run.log.lines, parkMark(run)]);
  return { data: isOld ? encode(data.firstState) : undefined, clearJournal: true, journal };
}

function stateAfter(state: State, messages: readonly StoredMessage[]): State {
  const lists = [];
  for (const { changes } of messages) if (changes) lists.push(changes);
  return withChanges(state, lists);
}

export function stateOf(stored: StoredSession, { state }: SessionData): State {
  return Object.keys(stored.shared).length ? Object.freeze({ ...frozen({ ...stored.shared }), ...state }) : state;
}

export function ownState(state: State, userId: string | undefined): State {
  return keysWhere(state, (key) => outlivesTurn(key) && !isShared(key, userId));
}

/** What landing writes to shared keys came to. A store that retries sets it again. */
export interface SharedOutcome {
  values?: State;
  conflict?: AgentError;
  /** The lists that met no conflict. */
  landed?: (readonly Write[])[];
}

/** Lands writes to `user:` and `app:` keys on what other sessions have made of them. Each list lands whole or not at all. */
export function sharedChange(lists: readonly (readonly Write[])[], outcome: SharedOutcome = {}): Change['shared'] {
  const keys = [...new Set(lists.flat().map(({ key }) => key))];
  const apply = (current: State): State => {
    outcome.conflict = undefined;
    outcome.landed = [];
    outcome.values = lists.reduce((values, writes) => {
      const landed = rebase(values, writes);
      outcome.conflict ??= landed.conflict;
      if (landed.conflict) return values;
      outcome.landed?.push(writes);
      return withWrites(values, landed.writes);
    }, current);
    return outcome.values;
  };
  return keys.length ? { keys, apply } : undefined;
}

/** The history as it was after the session's first `turns` turns, and the first state that goes with it. */
export function asAfter(
  turns: number,
  { id, history }: StoredSession,
  state: State,
): { history: readonly Message[]; state: State } {
  const starts = logOf(history).history.flatMap((message, at) =>
    message.parts.length && startsTurn(message) ? [at] : [],
  );
  if (!Number.isInteger(turns) || turns < 0 || turns > starts.length) {
    throw new AgentError(
      'invalid_input',
      `Session "${id}" has ${starts.length} turns, so a fork cannot keep ${turns}.`,
    );
  }
  const stored: readonly StoredMessage[] = history;
  const next = starts[turns] ?? history.length;
  const retried = stored[next]?.record?.replaces;
  const cut = retried?.isRetry ? retried.from : next;
  return {
    // The copy did not pay for these calls.
    history: stored
      .slice(0, cut)
      .map((message) => (message.record ? { ...message, record: { ...message.record, calls: [] } } : message)),
    state: stored.slice(cut).reduceRight((later, { undo = [] }) => undone(later, undo), state),
  };
}
