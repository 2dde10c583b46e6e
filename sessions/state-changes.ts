import { frozen, isRecord, shallowCopy } from '../core/json.ts';
import { type State, valueAt, withWrites } from '../core/state.ts';
// State is stored as it was at first, and then as what each turn changed. A turn that adds a field to a large object,
// or leaves a large value alone, therefore writes only a little.

/** A key's new value, what has been added to its list or text, or the changes to its fields. With none, it is deleted. */
export interface StateChange {
  key: string;
  value?: unknown;
  append?: string | unknown[];
  fields?: StateChange[];
}

/** How format 1 noted what a key was before a turn: its old value, or the old length of a list that only grew. */
export interface Undo {
  key: string;
  value?: unknown;
  length?: number;
}

export function changesOf(before: State, after: State): StateChange[] {
  const changes: StateChange[] = [];
  const [oldKeys, keys] = [Object.keys(before), Object.keys(after)];
  // An object usually keeps its keys and gains some. Only those after the first difference can have gone or moved.
  let kept = 0;
  while (kept < keys.length && keys[kept] === oldKeys[kept]) kept++;
  const doubtful = oldKeys.slice(kept);
  const moved = movedKeys(doubtful, keys.slice(kept));
  for (const key of doubtful) if (moved.has(key) || !Object.hasOwn(after, key)) changes.push({ key });
  for (const key of keys) {
    const now = after[key];
    const old = moved.has(key) ? undefined : valueAt(before, key);
    if (old === now) continue;
    const change = changeOf(key, old, now);
    if ((change.fields ?? change.append)?.length !== 0) changes.push(change);
  }
  return changes;
}

function changeOf(key: string, old: unknown, now: unknown): StateChange {
  if (hasPlainFields(old) && hasPlainFields(now)) return { key, fields: changesOf(old, now) };
  // A slice would keep the whole text in memory for as long as the change is kept, so it is copied.
  if (typeof old === 'string' && typeof now === 'string' && now.startsWith(old))
    return { key, append: JSON.parse(JSON.stringify(now.slice(old.length))) };
  const isLonger =
    Array.isArray(old) &&
    Array.isArray(now) &&
    old.every((item, at) => item === now[at] || JSON.stringify(item) === JSON.stringify(now[at]));
  return isLonger ? { key, append: now.slice(old.length) } : { key, value: now };
}

/** A field named `__proto__` cannot be assigned, so an object that has one is stored whole. */
function hasPlainFields(value: unknown): value is State {
  return isRecord(value) && !Object.hasOwn(value, '__proto__');
}

/** JavaScript keeps such keys in numeric order, whenever they are added. */
const INDEX = /^(?:0|[1-9]\d{0,8})$/;

/** The keys that have to be deleted, if they are there, and set again, so that they come in their new order. */
function movedKeys(oldKeys: readonly string[], keys: readonly string[]): Set<string> {
  const moved = new Set<string>();
  let at = 0;
  for (const key of keys) {
    if (INDEX.test(key)) continue;
    if (at >= 0) at = oldKeys.indexOf(key, at);
    if (at < 0) moved.add(key);
  }
  return moved;
}

/** `state` after several lists of changes. Each object and list is copied once, however often it changes. */
export function withChanges(state: State, lists: readonly (readonly StateChange[])[]): State {
  if (!lists.length) return state;
  const copies = new Set<object>();
  const own = <T extends object>(value: T, copyOf: (value: T) => T): T => {
    const copy = copies.has(value) ? value : copyOf(value);
    copies.add(copy);
    return copy;
  };
  const change = (record: Record<string, unknown>, changes: readonly StateChange[]): State => {
    for (const { key, value, append, fields } of changes) {
      if (fields) record[key] = change(own(record[key] as State, shallowCopy), fields);
      else if (typeof append === 'string') record[key] += append;
      else if (append) {
        const list = own(record[key] as unknown[], (items) => [...items]);
        for (const item of append) list.push(frozen(item));
        record[key] = list;
      } else if (value === undefined) delete record[key];
      else record[key] = frozen(value);
    }
    return record;
  };
  const changed = lists.reduce(change, own(state, shallowCopy));
  for (const copy of copies) Object.freeze(copy);
  return changed;
}

export function undone(state: State, undo: readonly Undo[]): State {
  const writes = undo.map(({ key, value, length }) => ({
    key,
    value: length === undefined ? value : (state[key] as unknown[]).slice(0, length),
  }));
  return withWrites(state, writes);
}
