import { thawed } from '../core/json.ts';
import type { Write } from '../core/state.ts';
import type { JournalEntry } from '../turn/journal.ts';
import type { PersistedChild } from '../xstate/snapshots.ts';
import type { Checkpoint } from './checkpoint.ts';
import type { LargeValues, ValueId } from './large-values.ts';

// A checkpoint is stored in parts, so that a step writes only those that it has changed. Each actor is a part, and so
// is each member of a list or record that grows with the turn. The part named `run` has the rest. Any other is named
// by its group and its key, such as `answers 0`.

/** A checkpoint without its actors. */
export type RunOutline = Omit<Checkpoint, 'snapshot'>;

/** The parts of one kind, in order. A list has no `keys`, since its parts go by their positions. */
export interface PartGroup {
  keys?: readonly string[];
  values: readonly unknown[];
}

/** The parts of a stored run, by group and then by key. They are frozen, and have references for large values. */
export type StoredParts = ReadonlyMap<string, Required<PartGroup>>;

/** The part `run`. Format 1 has `charts`. */
type StoredRest = Omit<Checkpoint, 'pending'> & { charts?: unknown; stateAt?: number };

const LISTS = ['answers', 'files', 'sources', 'ran', 'checkedBy', 'settled'] as const;

/** Takes what grows with a turn out of its outline. */
export function split({ pending, progress, ...run }: RunOutline): { groups: Map<string, PartGroup>; rest: object } {
  const { memos = {}, doubts = {}, overtaken, usage, ...others } = progress;
  const groups = new Map<string, PartGroup>([
    ['wait', { keys: pending.map(({ id }) => id), values: pending }],
    ['memo', { keys: Object.keys(memos), values: Object.values(memos) }],
    ['doubt', { keys: Object.keys(doubts), values: Object.values(doubts) }],
    // A turn counts in place, so the writer needs copies to compare with.
    ['agent', { keys: Object.keys(usage.byAgent), values: Object.values(usage.byAgent).map((one) => ({ ...one })) }],
    ['told', { values: overtaken?.told ?? [] }],
  ]);
  for (const list of LISTS) {
    groups.set(list, { values: others[list] ?? [] });
    others[list] = undefined;
  }
  const emptied = { usage: { ...usage, byAgent: {} }, overtaken: overtaken && { ...overtaken, told: [] } };
  return { groups, rest: { ...run, progress: { ...others, ...emptied } } };
}

/**
 * The checkpoint that a run's parts make up, as a copy that may be changed. Where a group has no parts, the part `run`
 * may have its members, since older runs were stored whole.
 */
export function assembled(parts: StoredParts, largeValues: LargeValues): Checkpoint {
  const stored = largeValues.unpack(parts.get('run')?.values[0]) as StoredRest;
  const { charts: _, stateAt: __, ...run } = stored;
  const { progress } = run;
  for (const [kind, group] of parts) {
    const { keys, values } = group;
    if (!keys.length || kind === 'run') continue;
    const byKey = (): object => Object.fromEntries(keys.map((key, at) => [key, values[at]]));
    if (kind === 'actor') Object.assign(run, { snapshot: treeOf(group, largeValues)?.snapshot });
    else if (kind === 'wait') Object.assign(run, { pending: [...values] });
    else if (kind === 'memo') Object.assign(progress, { memos: byKey() });
    else if (kind === 'doubt') Object.assign(progress, { doubts: byKey() });
    else if (kind === 'agent') Object.assign(progress.usage, { byAgent: thawed(byKey()) });
    else if (kind === 'told') Object.assign(progress, { overtaken: { ...progress.overtaken, told: values } });
    else Object.assign(progress, { [kind]: [...values] });
  }
  // Format 1 counted neither by model nor in dollars.
  const { usage } = progress;
  if (!usage.byModel)
    Object.assign(progress, { usage: { ...usage, byModel: {} }, isCostUnknown: usage.modelCalls > 0, isFormat1: true });
  return { pending: [], ...run };
}

/** The root actor, with all others below it. An actor's key is the JSON of the ids that lead to it from the root. */
function treeOf({ keys, values }: Required<PartGroup>, largeValues: LargeValues): PersistedChild | undefined {
  const actors = new Map(keys.map((path, at) => [path, largeValues.unpack(values[at]) as PersistedChild]));
  for (const [path, actor] of actors) {
    const ids: string[] = JSON.parse(path);
    const id = ids.pop();
    const siblings = id === undefined ? undefined : actors.get(JSON.stringify(ids))?.snapshot.children;
    if (id !== undefined && siblings) siblings[id] = actor;
  }
  return actors.get('[]');
}

/** A write as the journal has it, with ids in place of large values. */
type SavedWrite = Write & { valueId?: ValueId; readId?: ValueId };

/** An entry with ids in place of the large values of its writes. */
export function withIds(entry: JournalEntry, largeValues: LargeValues): JournalEntry {
  return mapWrites(entry, (write): SavedWrite => {
    const valueId = largeValues.idOf(write.key, write.value);
    const readId = largeValues.idOf(write.key, write.read?.value);
    if (valueId === undefined && readId === undefined) return write;
    return {
      ...write,
      valueId,
      readId,
      ...(valueId !== undefined && { value: undefined }),
      ...(readId !== undefined && { read: undefined }),
    };
  });
}

/** Undoes `withIds`. */
export function withValues(entry: JournalEntry, largeValues: LargeValues): JournalEntry {
  return mapWrites(entry, ({ valueId, readId, ...write }) => ({
    ...write,
    ...(readId !== undefined && { read: { value: largeValues.valueOf(readId) } }),
    ...(valueId !== undefined && { value: largeValues.valueOf(valueId, write.key) }),
  }));
}

function mapWrites(entry: JournalEntry, change: (write: SavedWrite) => Write): JournalEntry {
  if (entry.type === 'write') return { ...entry, writes: entry.writes.map(change) };
  if (entry.type === 'latest') return { ...entry, write: change(entry.write) };
  return entry.type === 'result' && entry.result.writes
    ? { ...entry, result: { ...entry.result, writes: entry.result.writes.map(change) } }
    : entry;
}
