import { type Atlas, edgesFor, machineId, type Progress, progressOf, stateId } from '../../inspect/progress.ts';
import type { Log } from './session.ts';

/** Counts of model calls. */
export interface Calls {
  made: number;
  saved: number;
}

/** A turn as it stood at one entry of the log. */
export interface Moment extends Progress {
  /** The edges of the move that is selected. */
  current: Set<string>;
  /** Model calls by state, and by machine with all below it. */
  calls: Map<string, Calls>;
  /** The tools that have been called, as `stateId(machine, tool)`. */
  called: Set<string>;
}

/** The entries of the turn that the entry at `index` belongs to, up to that entry. */
export function turnUpTo(log: Log, index: number): Log {
  const past = log.slice(0, index + 1);
  return past.slice(
    Math.max(
      0,
      past.findLastIndex(({ type }) => type === 'message'),
    ),
  );
}

/** How things stand after the last entry of `turn`. */
export function momentOf(atlas: Atlas, turn: Log): Moment {
  const calls = new Map<string, Calls>();
  const called = new Set<string>();
  const states = new Map<string, string>();
  const count = (path: string, what: keyof Calls): void => {
    const machine = machineId(path);
    const above = machine.split('/').map((_, index, parts) => parts.slice(0, index + 1).join('/'));
    for (const id of [...above, states.get(path) ?? 'nowhere']) {
      const before = calls.get(id) ?? { made: 0, saved: 0 };
      calls.set(id, { ...before, [what]: before[what] + 1 });
    }
  };
  for (const entry of turn) {
    if (entry.type === 'move') {
      // A callback that stands in for the model saves the call where it runs; a rule, where it leads.
      const isOwn = atlas.states.get(stateId(machineId(entry.path), entry.from ?? ''))?.role === 'callback';
      if (entry.saved && isOwn) count(entry.path, 'saved');
      const to =
        entry.from === undefined ? stateId(machineId(entry.path), entry.to ?? '') : edgesFor(atlas, entry)[0]?.to;
      if (to) states.set(entry.path, to);
      if (entry.saved && !isOwn) count(entry.path, 'saved');
    }
    if (entry.type === 'request') count(entry.path, 'made');
    if (entry.type === 'tool-call') called.add(stateId(machineId(entry.path), entry.tool));
  }
  const progress = progressOf(
    atlas,
    turn.filter((entry) => entry.type === 'move'),
  );
  const last = turn.at(-1);
  if (
    last?.type === 'failure'
      ? last.code !== 'invalid_answer'
      : last?.type === 'result' && last.result.status !== 'paused'
  )
    progress.active.clear();
  const current = new Set(last?.type === 'move' ? edgesFor(atlas, last).map(({ id }) => id) : []);
  return { ...progress, current, calls, called };
}
