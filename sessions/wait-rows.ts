import type { RunSummary } from './checkpoint.ts';
import type { ParkedRun } from './session-journal.ts';
import type { Change, StoredWait } from './store.ts';

/** The rows by which a store finds the waits and timers of the run with this key. */
export function waitRows({ pending, dueAt }: RunSummary, key: number): StoredWait[] {
  const waits = pending.map((wait) => ({
    id: `${wait.id.slice(0, 380)}${wait.kind === 'event' || wait.kind === 'timer' ? ` ${key}` : ''}`,
    answeredBy: wait.answeredBy,
    body: JSON.stringify(wait),
  }));
  return dueAt === undefined ? waits : [...waits, { id: `due ${key}`, dueAt, body: 'null' }];
}

export function parkedRows(runs: readonly ParkedRun[]): StoredWait[] {
  return runs.flatMap((run) => waitRows(run, run.key));
}

/** The change that puts the rows `after` in the place of `before`. With `hasOthers`, the session has more rows, which stay. */
export function waitChange(
  before: readonly StoredWait[],
  after: readonly StoredWait[],
  hasOthers: boolean,
): Pick<Change, 'waits' | 'endedWaits'> {
  const ended = new Map(before.map((row) => [row.id, row]));
  const waits: StoredWait[] = [];
  for (const row of after) {
    const old = ended.get(row.id);
    if (old?.body === row.body && old.dueAt === row.dueAt) ended.delete(row.id);
    else waits.push(row);
  }
  if (!waits.length && !ended.size) return {};
  return hasOthers || waits.length < after.length ? { waits, endedWaits: [...ended.keys()] } : { waits };
}
