import type { FileStore } from '../core/files.ts';
import type { Limits } from '../core/limits.ts';
import type { Deps } from '../core/task.ts';
import { decode, type SessionData, stateOf } from '../sessions/format.ts';
import type { Access } from '../sessions/lease.ts';
import type { OpenedRun } from '../sessions/run-log.ts';
import { nextKey, type ParkedRun } from '../sessions/session-journal.ts';
import type { StoredSession, StoredWait } from '../sessions/store.ts';
import { logOf, withReplaced } from '../sessions/turn-log.ts';
import { waitRows } from '../sessions/wait-rows.ts';
import { Turn, type TurnStart } from '../turn/turn.ts';
import type { Root } from './root.ts';
import type { Settings } from './settings.ts';

/** A flow with all that its runner was given. */
export interface RunnerSetup extends Access {
  root: Root;
  limits: Limits;
  settings: Settings;
  files: FileStore | undefined;
}

/** A session as it was read. Nothing here writes. */
export interface OpenSession {
  stored: StoredSession;
  data: SessionData;
}

export function opened(stored: StoredSession | undefined): OpenSession {
  return { stored: stored as StoredSession, data: decode(stored) };
}

/** What a turn of this session starts from. */
export function turnStart({ stored, data }: OpenSession, setup?: RunnerSetup, deps?: Deps): TurnStart {
  const { history, memory } = logOf(stored.history);
  const waiting = data.parked?.flatMap(({ calls }) => calls);
  const { id: sessionId, userId } = stored;
  return {
    state: stateOf(stored, data),
    history,
    memory: waiting ? { ...memory, waiting } : memory,
    sessionId,
    userId,
    limits: setup?.limits,
    files: setup?.files,
    deps,
  };
}

/** The turn of an unfinished run. It sees the history as it was when the run began, and the state as it is now. */
export function restoredTurn({ progress, entries }: OpenedRun, start: TurnStart): Turn {
  const { overtaken, replaces } = progress;
  const history = overtaken
    ? start.history.slice(0, overtaken.historyLength)
    : replaces
      ? withReplaced(start.history, replaces)
      : start.history;
  const turn = new Turn({ ...start, history, progress });
  turn.journal.isFormat1 = progress.isFormat1;
  for (const entry of entries) turn.journal.apply(entry);
  return turn;
}

/** The turn of the session's current run, if it has one. */
export function unfinishedTurn(session: OpenSession): Turn | undefined {
  return session.data.run && restoredTurn(session.data.run, turnStart(session));
}

export type UnfinishedRun = OpenedRun | ParkedRun;

/** All unfinished runs of a session, the oldest first. */
export function runsOf({ run, parked = [] }: SessionData): UnfinishedRun[] {
  return run ? [...parked, run] : [...parked];
}

/** The rows that the store has of the current run's waits. Format 1 had none. */
export function currentRows({ run, parked, isFormat1 }: SessionData): StoredWait[] {
  return run && !isFormat1 ? waitRows(run, nextKey(parked)) : [];
}
