import { isRecord } from '../../core/json.ts';

// A function that is known to be pure can be run on the part of a context that is known. It is stopped at the first
// value that is not, so it never sees a made-up one.

/** Stands for any value: a model's text, a tool's result, the state. */
export const UNKNOWN: object = Object.freeze({ toJSON: () => '\0' });

/** Spread into an object whose other keys may hold anything. */
export const OTHER_KEYS: Record<string, unknown> = { '...': UNKNOWN };

/** What a key of a partly known value holds. */
export function fieldOf(value: unknown, key: string): unknown {
  if (value === UNKNOWN) return UNKNOWN;
  if (!isRecord(value)) return undefined;
  return key in value ? value[key] : value['...'];
}

/** Whether any part of a value is unknown. */
export function holdsUnknown(value: unknown): boolean {
  return value === UNKNOWN || (isObject(value) && Object.values(value).some(holdsUnknown));
}

/** Gives what a pure function returns, or `UNKNOWN` if it reads an unknown value or throws. */
export type PartialRun = (pure: CallableFunction, args: object, params?: unknown) => unknown;

/** If `knownKeys` is given, every other key is unknown too, at any depth. */
export function partialRunner(knownKeys?: ReadonlySet<PropertyKey>): PartialRun {
  // Many guards read the same event and context, so each object is wrapped once.
  const views = new WeakMap<object, object>();
  const originals = new WeakMap<object, object>();
  let readsUnknown = false;

  function stop(): never {
    // The function may catch this, so it is noted as well.
    readsUnknown = true;
    throw UNKNOWN;
  }

  function watched(value: unknown): unknown {
    if (value === UNKNOWN) return stop();
    if (!isObject(value) || !(knownKeys || holdsUnknown(value))) return value;
    let view = views.get(value);
    if (!view) {
      view = viewOf(value);
      views.set(value, view);
      originals.set(view, value);
    }
    return view;
  }

  /** A stand-in for `value` that stops whoever reads an unknown part of it. */
  function viewOf(value: object): object {
    const isList = Array.isArray(value);
    const isHidden = (key: PropertyKey): boolean =>
      knownKeys ? !isList && !knownKeys.has(key) : '...' in value && !(key in value);
    const isClosed = !knownKeys && !('...' in value);
    return new Proxy(isList ? [...value] : { ...value }, {
      get: (_, key) => (isHidden(key) ? stop() : watched(Reflect.get(value, key))),
      has: (_, key) => (isHidden(key) || !(isClosed || knownKeys) ? stop() : key in value),
      ownKeys: (copy) => (isClosed ? Reflect.ownKeys(copy) : stop()),
      getOwnPropertyDescriptor: (copy, key) => (isClosed ? Reflect.getOwnPropertyDescriptor(copy, key) : stop()),
    });
  }

  return (pure, args, params) => {
    readsUnknown = false;
    try {
      const result = Reflect.apply(pure, undefined, [watched(args), watched(params)]);
      return readsUnknown ? UNKNOWN : asData(result, originals);
    } catch {
      return UNKNOWN;
    }
  };
}

/** A value in which all but plain data is unknown. A part that needs no change keeps its identity. */
export function asData(value: unknown, originals?: WeakMap<object, object>): unknown {
  if (isObject(value) && originals?.has(value)) return originals.get(value);
  if (typeof value === 'number') return Number.isFinite(value) ? value : UNKNOWN;
  if (value === undefined || value === null || typeof value === 'string' || typeof value === 'boolean') return value;
  const isList = Array.isArray(value);
  if (value === UNKNOWN || !(isList || Object.getPrototypeOf(value) === Object.prototype)) return UNKNOWN;
  const entries = Object.entries(value).map(([key, item]) => [key, asData(item, originals)] as const);
  if (entries.every(([key, item]) => item === Reflect.get(value, key))) return value;
  return isList ? entries.map(([, item]) => item) : Object.fromEntries(entries);
}

/** A text that two partly known values share only if they are equal. */
export function identityOf(value: unknown): string {
  return JSON.stringify(value, (_, item) => (item === undefined ? '\0undefined' : item));
}

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}
