import { AgentError, type ErrorCode } from './error.ts';
import { MAX } from './limits.ts';

export interface JsonRules {
  /** Names the value in an error, such as `State key "cart"`. */
  what: string;
  code: ErrorCode;
  /** Turn dates, maps, class instances and the like into their nearest JSON, instead of refusing them. */
  convert?: boolean;
  maxSize?: number;
  maxDepth?: number;
  /** Tells the strings that hold base64, which are not searched for escapes to count. */
  isBase64?(path: readonly (string | number)[]): boolean;
  /** Gives what to put in the place of a value, or nothing to copy it. */
  standIn?(value: unknown, path: readonly (string | number)[]): unknown;
}

/** A deeply frozen copy that survives `JSON.stringify` unchanged. Properties that are `undefined` are left out. */
export function frozenJson<T>(value: T, rules: JsonRules): T {
  if (value === undefined) return value;
  // Each value is counted with a comma after it, which the outermost one does not have.
  const left = (rules.maxSize ?? MAX.valueSize) + 1;
  const walk: Walk = { rules, left, doubt: 0, isExact: false, path: [] };
  const result = copy(value, walk);
  if (walk.doubt > walk.left) copy(result, { ...walk, rules: { ...rules, standIn: undefined }, left, isExact: true });
  return result as T;
}

/** Freezes parsed JSON where it is. */
export function frozen<T>(value: T): T {
  if (typeof value !== 'object' || Object.isFrozen(value)) return value;
  if (Array.isArray(value)) value.forEach(frozen);
  else for (const key in value) frozen(value[key]);
  return Object.freeze(value);
}

/** A copy of frozen JSON that its receiver may change. */
export function thawed<T>(value: T): T {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(thawed) as T;
  const fields = shallowCopy(value);
  for (const key in fields) fields[key] = thawed(fields[key]);
  return fields;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/**
 * An empty plain object that is going to have so many fields. V8 keeps a list of fields for each size that a growing
 * object has had, which comes to 20 MB at 1,000 fields. An object that starts with no prototype is a hash table instead.
 */
function recordFor(fields: number): Record<string, unknown> {
  return fields > WIDE ? Object.setPrototypeOf(Object.create(null), Object.prototype) : {};
}

const WIDE = 64;

/** Spreading a wide object takes several times as long as this loop. */
export function shallowCopy<T extends object>(record: T): T {
  if (Object.keys(record).length <= WIDE) return { ...record };
  // With no prototype, even `__proto__` is an ordinary key.
  const fields = Object.create(null);
  for (const key in record) fields[key] = record[key];
  return Object.setPrototypeOf(fields, Object.prototype);
}

interface Walk {
  rules: JsonRules;
  /** How many more characters the JSON may have. */
  left: number;
  /** How many characters escapes and digits could add. Counting them is slow, so it is done only near the limit. */
  doubt: number;
  isExact: boolean;
  path: (string | number)[];
}

function copy(value: unknown, walk: Walk): unknown {
  const { rules, path } = walk;
  const standIn = rules.standIn?.(value, path);
  if (standIn) return standIn;
  if (value === null || typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value)) {
    count(value, walk);
    return value === 0 ? 0 : value;
  }
  const { maxDepth = MAX.valueDepth } = rules;
  if (path.length >= maxDepth) refuse(rules, `is circular, or nested more than ${maxDepth} deep`);

  if (Array.isArray(value)) {
    // An array that is filled by `push` has room for 17 items, and most of these have one and are kept for long.
    const items = new Array<unknown>(value.length);
    for (let index = 0; index < value.length; index++) items[index] = copyAt(index, value[index], walk);
    spend(items.length ? 2 : 3, walk);
    return Object.freeze(items);
  }
  if (!isPlain(value) || (rules.convert && typeof value.toJSON === 'function'))
    return copyAt('', converted(value, walk), walk);
  const keys = Object.keys(value);
  const fields = recordFor(keys.length);
  let isEmpty = true;
  for (const key of keys) {
    const given = value[key];
    if (given === undefined) continue;
    count(key, walk);
    isEmpty = false;
    const field = copyAt(key, given, walk);
    if (key === '__proto__') Object.defineProperty(fields, key, { value: field, enumerable: true });
    else fields[key] = field;
  }
  spend(isEmpty ? 3 : 2, walk);
  return Object.freeze(fields);
}

/** Counts a key or a simple value, and the colon or comma after it. */
function count(value: unknown, walk: Walk): void {
  if (typeof value === 'string' && walk.rules.isBase64?.(walk.path)) spend(value.length + 3, walk);
  else if (walk.isExact) spend(JSON.stringify(value).length + 1, walk);
  else if (typeof value === 'string') spend(value.length + 3, walk, value.length * 5);
  else spend(2, walk, 24);
}

function spend(characters: number, walk: Walk, doubt = 0): void {
  walk.left -= characters;
  walk.doubt += doubt;
  const { rules } = walk;
  if (walk.left < 0) refuse(rules, `is larger than the limit of ${rules.maxSize ?? MAX.valueSize} characters`);
}

function copyAt(key: string | number, value: unknown, walk: Walk): unknown {
  walk.path.push(key);
  const result = copy(value, walk);
  walk.path.pop();
  return result;
}

/** Checks the shape of the prototype chain, not its identity, so that objects from other realms pass. */
function isPlain(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null || Object.getPrototypeOf(prototype) === null;
}

const BINARY = /^\[object (?:ArrayBuffer|SharedArrayBuffer|Blob|File)\]$/;

function converted(value: unknown, { rules, path }: Walk): unknown {
  if (value instanceof AgentError) return value.toJSON();
  if (!rules.convert) {
    const kind = typeof value === 'object' || typeof value === 'function' || typeof value === 'bigint';
    const found = kind ? `a ${Object(value).constructor?.name}` : String(value);
    refuse(
      rules,
      `holds ${found}${placeOf(path)}, which JSON cannot keep. Use plain objects, arrays, strings and finite numbers`,
    );
  }
  if (typeof value === 'bigint') return String(value);
  if (!isRecord(value)) return null;
  if (ArrayBuffer.isView(value) || BINARY.test(Object.prototype.toString.call(value))) {
    const advice = 'In a tool, give it to `attach` for the model to see, or to `files.save` for the user';
    refuse(rules, `holds binary data (${value.constructor.name})${placeOf(path)}, which JSON cannot keep. ${advice}`);
  }
  if (typeof value.toJSON === 'function') return value.toJSON();
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set) return [...value];
  return value instanceof Error ? { ...value, message: value.message } : { ...value };
}

function placeOf(path: Walk['path']): string {
  const steps = path.filter((step) => step !== '');
  return steps.length ? ` at ${steps.join('.')}` : '';
}

function refuse({ code, what }: JsonRules, problem: string): never {
  throw new AgentError(code, `${what} ${problem}.`);
}

/** Whether two JSON values are equal, whatever the order of their keys. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a))
    return Array.isArray(b) && a.length === b.length && a.every((item, at) => sameJson(item, b[at]));
  if (!isRecord(a) || !isRecord(b)) return false;
  const keys = Object.keys(a);
  return (
    keys.length === Object.keys(b).length && keys.every((key) => Object.hasOwn(b, key) && sameJson(a[key], b[key]))
  );
}

/** About as many characters as the value has in JSON. */
export function sizeOf(value: unknown): number {
  if (typeof value !== 'object' || value === null) return typeof value === 'string' ? value.length + 2 : 6;
  let size = 2;
  if (Array.isArray(value)) for (const item of value) size += sizeOf(item);
  else for (const key in value) size += key.length + sizeOf(Reflect.get(value, key));
  return size;
}
