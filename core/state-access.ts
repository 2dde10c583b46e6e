import { updateOf } from './concurrent-writes.ts';
import { AgentError, listed } from './error.ts';
import { frozenJson, isRecord, thawed } from './json.ts';
import { parseNow, type Schema } from './schema.ts';
import { keysWhere, outlivesTurn, type State, valueAfter, valueAt, type Write, withWrites } from './state.ts';

/** The schema of each state key, as in the `shape` of a zod object. */
export type StateShape = Readonly<Record<string, Schema>>;

export type StateKey<S> = keyof S & string;

/** State as a tool or step sees it. Writes land when it succeeds, and are dropped when it throws. */
export interface StateAccess<S = State> {
  /** A copy: changing it changes nothing. */
  get<K extends StateKey<S>>(key: K): S[K];
  /** `undefined` deletes the key. After a `get` of the same key, a concurrent change is a `state_conflict`. */
  set<K extends StateKey<S>>(key: K, value: S[K]): void;
  /** Composes with concurrent writers. `change` must be pure: it may be called again on a newer value. */
  update<K extends StateKey<S>, V extends S[K] = S[K]>(key: K, change: (current: Loose<S, K, V>) => V): void;
  /** Adds to a number, which starts at zero. Like `append`, it never conflicts, and works on Temporal too. */
  add(key: KeyHolding<S, number>, amount: number): void;
  /** Adds items to the end of a list, which starts empty. */
  append<K extends KeyHolding<S, readonly unknown[]>>(key: K, ...items: ItemOf<S[K]>[]): void;
}

/** The keys of typed state whose values are a `Value`; any key of untyped state. */
type KeyHolding<S, Value> = StateKey<S> &
  (string extends keyof S ? string : { [K in keyof S]-?: NonNullable<S[K]> extends Value ? K : never }[keyof S]);

type ItemOf<List> = unknown extends List ? unknown : List extends readonly (infer Item)[] ? Item : never;

/** Untyped state lets the caller name the type of the current value. */
type Loose<S, K extends keyof S, V> = string extends keyof S ? V | undefined : S[K];

/** Collects writes, and the keys that were read, on top of a state that it never changes. */
export function draftOf(state: State, writes: Write[], read: Set<string>, shape: StateShape | undefined): StateAccess {
  let values: Map<string, unknown> | undefined;
  const current = (key: string): unknown => (values?.has(key) ? values.get(key) : valueAt(state, key));
  const push = (write: Write, value = write.value): void => {
    writes.push(write);
    values = (values ?? new Map()).set(write.key, value);
  };
  const checked = (key: string, value: unknown): unknown => {
    if (shape && !Object.hasOwn(shape, key)) {
      throw new AgentError('invalid_state', `State has no key "${key}". Its keys: ${listed(Object.keys(shape))}.`);
    }
    return stateValue(key, value, shape);
  };
  return {
    get(key) {
      read.add(key);
      return thawed(current(key));
    },
    set(key, value) {
      push({ key, value: checked(key, value), read: read.has(key) ? { value: current(key) } : undefined });
    },
    update(key, change) {
      const what = `The function that updates state key "${key}"`;
      push(updateOf(key, current(key), (value) => checked(key, demandSync(what, change(thawed(value) as never)))));
    },
    add(key, add) {
      if (!Number.isFinite(add) || typeof (current(key) ?? 0) !== 'number')
        refuse(key, 'add needs a number, and a key that holds one');
      push({ key, add }, checked(key, valueAfter({ key, add }, current(key))));
    },
    append(key, ...items) {
      if (!Array.isArray(current(key) ?? [])) refuse(key, 'append needs a key that holds a list');
      const write = { key, append: frozenJson(items, { what: `State key "${key}"`, code: 'invalid_state' }) };
      const value = valueAfter(write, current(key));
      checked(key, shape ? value : null);
      push(write, value);
    },
  };
}

function refuse(key: string, problem: string): never {
  throw new AgentError('invalid_state', `State key "${key}" cannot be changed that way: ${problem}.`);
}

function demandSync(what: string, value: unknown): unknown {
  if (!(value instanceof Promise)) return value;
  value.catch(() => {});
  throw new AgentError('invalid_state', `${what} is async. Do the async work first, and then update the key.`);
}

/** `value` as it is kept under `key`: parsed by the key's schema if it has one, and frozen JSON. */
export function stateValue(key: string, value: unknown, shape?: StateShape): unknown {
  if (typeof key !== 'string' || key === '' || key === '__proto__') {
    throw new AgentError('invalid_state', `${JSON.stringify(key)} cannot be a state key. Use a name.`);
  }
  return frozenJson(parsedValue(key, value, shape), { what: `State key "${key}"`, code: 'invalid_state' });
}

function parsedValue(key: string, value: unknown, shape: StateShape | undefined): unknown {
  const what = `State key "${key}"`;
  const schema = value === undefined ? undefined : shape && valueAt(shape, key);
  const parsed = schema ? parseNow(schema, value, what) : { value };
  if ('problem' in parsed) throw new AgentError('invalid_state', `${what} does not fit its schema: ${parsed.problem}.`);
  return parsed.value;
}

/** The writes for state that a caller passes in. */
export function givenWrites(state: State, shape?: StateShape): Write[] {
  if (!isRecord(state)) throw new AgentError('invalid_state', 'State must be an object of keys and values.');
  return Object.keys(state).map((key) => ({ key, value: stateValue(key, state[key], shape), given: true }));
}

/** The writes that give the keys that are not set their defaults. They yield to a value that lands first. */
export function defaultWrites(shape: StateShape, state: State): Write[] {
  return Object.entries(shape).flatMap(([key, schema]): Write[] => {
    const value =
      valueAt(state, key) === undefined ? parseNow(schema, undefined, `state key "${key}"`).value : undefined;
    return value === undefined ? [] : [{ key, value: stateValue(key, value), read: {}, redo: 'keep', given: true }];
  });
}

/** State as a caller gets it: their own copy, without `temp:` keys, and with every default that its type promises. */
export function publicState(state: State, shape?: StateShape): State {
  return thawed(keysWhere(shape ? withWrites(state, defaultWrites(shape, state)) : state, outlivesTurn));
}
