import { frozen, frozenJson, isRecord, type JsonRules, sizeOf } from '../core/json.ts';
import { NO_STATE, type State, valueAt } from '../core/state.ts';
import { changesOf, type StateChange, withChanges } from './state-changes.ts';

const REFERENCE = '$stashed';
const LARGE = 500;
const RULES = { what: 'The context of a machine', code: 'invalid_state', maxSize: 2 ** 28, maxDepth: 500 } as const;

/** The number of a value in the journal, or the key of a value that the session's state had when the run began. */
export type ValueId = number | string;

/** A value as the journal has it: whole, or as the changes that make it from another. */
type StoredValue = { value: unknown } | { from: ValueId; changes: StateChange[] };

/**
 * Keeps checkpoints small. Every machine's context holds the state and the user's text, which seldom change, so a large
 * value goes into the journal once, and is referred to from then on. A later value of the same key goes in as its changes.
 */
export class LargeValues {
  readonly #state: State;
  #values: unknown[] = [];
  /** `undefined` for a value that is known to be small. */
  #ids = new Map<unknown, ValueId | undefined>();
  /** For each state key or name of a field, its latest large value. */
  #latest = new Map<string, ValueId>();
  #unsaved: StoredValue[] = [];

  /** `state` is the session's own, as it was when the run began. */
  constructor(state: State = NO_STATE) {
    this.#state = state;
  }

  /** Takes in the values that these lines of a journal have. */
  read(lines: readonly string[]): this {
    for (const line of lines) {
      // Format 1 has whole values under `stash`.
      if (line.startsWith('{"stash"')) for (const value of JSON.parse(line).stash) this.#add(frozen(value));
      const values: StoredValue[] = line.startsWith('{"values"') ? JSON.parse(line).values : [];
      for (const stored of values) {
        this.#add(
          'value' in stored
            ? frozen(stored.value)
            : withChanges({ value: this.valueOf(stored.from) }, [stored.changes]).value,
        );
      }
    }
    return this;
  }

  /** A copy to which a run can add values that the store may never get. */
  copy(): LargeValues {
    const copy = new LargeValues(this.#state);
    copy.#values = this.#values.slice();
    copy.#ids = new Map(this.#ids);
    copy.#latest = new Map(this.#latest);
    return copy;
  }

  /** With `key`, the next value of that key is stored as changes to this one. */
  valueOf(id: ValueId, key?: string): unknown {
    if (key !== undefined) this.#latest.set(key, id);
    return typeof id === 'string' ? this.#state[id] : this.#values[id];
  }

  /** The id of a frozen value of this state key, or nothing if the value is small. */
  idOf(key: string, value: unknown): ValueId | undefined {
    if (typeof value !== 'object' && !(typeof value === 'string' && value.length > LARGE)) return undefined;
    const start = valueAt(this.#state, key);
    if (value === start && value !== null) return key;
    if (this.#ids.has(value)) return this.#ids.get(value);
    let id: ValueId | undefined;
    if (sizeOf(value) > LARGE) {
      const from = this.#latest.get(key) ?? (start === undefined ? undefined : key);
      id = this.#keep(value, from);
      this.#latest.set(key, id);
    }
    this.#ids.set(value, id);
    return id;
  }

  /** A copy with references for long strings and large state values. Refuses what JSON would alter. */
  pack<T>(value: T): T {
    const standIn: JsonRules['standIn'] = (found, path) => {
      // A hand-written machine may have anything under `state`, but the turn's values are frozen.
      const isStateValue = path.at(-2) === 'state' && Object.isFrozen(found);
      const isLongText = typeof found === 'string' && found.length > LARGE;
      let id = isStateValue || isLongText ? this.idOf(nameAt(String(path.at(-1)), isStateValue), found) : undefined;
      // What looks like a reference cannot stay where it is.
      if (isRecord(found) && REFERENCE in found) id ??= this.#ids.get(found) ?? this.#keep(found);
      return id === undefined ? undefined : { [REFERENCE]: id };
    };
    return frozenJson(value, { ...RULES, standIn });
  }

  /** Undoes `pack` on parsed JSON. It gives a copy that may be changed, apart from the large values in it. */
  unpack(value: unknown, isState = false, name?: string): unknown {
    if (Array.isArray(value)) return value.map((item) => this.unpack(item));
    if (!isRecord(value)) return value;
    const id = value[REFERENCE];
    if (typeof id === 'string' || typeof id === 'number') return this.valueOf(id, name);
    const fields = { ...value };
    for (const key in fields) fields[key] = this.unpack(fields[key], key === 'state', nameAt(key, isState));
    return fields;
  }

  /** The journal line for the values that are new since the last call, if there are any. */
  unsaved(): string[] {
    const values = this.#unsaved;
    this.#unsaved = [];
    return values.length ? [JSON.stringify({ values })] : [];
  }

  #keep(found: unknown, from?: ValueId): number {
    const value = frozenJson(found, RULES);
    this.#unsaved.push(
      from === undefined ? { value } : { from, changes: changesOf({ value: this.valueOf(from) }, { value }) },
    );
    const id = this.#add(value);
    this.#ids.set(found, id);
    return id;
  }

  #add(value: unknown): number {
    const id = this.#values.push(value) - 1;
    this.#ids.set(value, id);
    return id;
  }
}

/** Text outside the state can grow too, as the user's does with each answer. Its field is kept apart from the state's keys. */
function nameAt(key: string, isInState: boolean): string {
  return isInState ? key : `.${key}`;
}
