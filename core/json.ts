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
  /** Gives what to put in the place of a value, or nothing to copy it. */
  standIn?(value: unknown, path: readonly (string | number)[]): unknown;
}

/** A deeply frozen copy that survives `JSON.stringify` unchanged. Properties that are `undefined` are left out. */
export function frozenJson<T>(value: T, rules: JsonRules): T {
  return value === undefined ? value : (copy(value, { rules, left: rules.maxSize ?? MAX.valueSize, path: [] }) as T);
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
  const fields = { ...value };
  for (const key in fields) fields[key] = thawed(fields[key]);
  return fields;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

interface Walk {
  rules: JsonRules;
  left: number;
  path: (string | number)[];
}

function copy(value: unknown, walk: Walk): unknown {
  const { rules, path } = walk;
  const standIn = rules.standIn?.(value, path);
  if (standIn) return standIn;
  walk.left -= typeof value === 'string' ? value.length + 2 : 2;
  if (walk.left < 0) refuse(rules, `is larger than the limit of ${rules.maxSize ?? MAX.valueSize} characters`);
  if (value === null || typeof value === 'string' || typeof value === 'boolean') return value;
  if (Number.isFinite(value)) return value || 0;
  const { maxDepth = MAX.valueDepth } = rules;
  if (path.length >= maxDepth) refuse(rules, `is circular, or nested more than ${maxDepth} deep`);

  if (Array.isArray(value)) {
    const items: unknown[] = [];
    for (let index = 0; index < value.length; index++) items.push(copyAt(index, value[index], walk));
    return Object.freeze(items);
  }
  if (!isPlain(value)) return copyAt('', converted(value, walk), walk);
  const fields: Record<string, unknown> = {};
  for (const key of Object.keys(value)) {
    if (value[key] === undefined) continue;
    walk.left -= key.length;
    const field = copyAt(key, value[key], walk);
    if (key === '__proto__') Object.defineProperty(fields, key, { value: field, enumerable: true });
    else fields[key] = field;
  }
  return Object.freeze(fields);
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

function converted(value: unknown, { rules, path }: Walk): unknown {
  if (value instanceof AgentError) return value.toJSON();
  if (!rules.convert) {
    const kind = typeof value === 'object' || typeof value === 'function' || typeof value === 'bigint';
    const found = kind ? `a ${Object(value).constructor?.name}` : String(value);
    const where = path.length ? ` at ${path.join('.')}` : '';
    refuse(
      rules,
      `holds ${found}${where}, which JSON cannot keep. Use plain objects, arrays, strings and finite numbers`,
    );
  }
  if (typeof value === 'bigint') return String(value);
  if (!isRecord(value)) return null;
  if (typeof value.toJSON === 'function') return value.toJSON();
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set) return [...value];
  return value instanceof Error ? { ...value, message: value.message } : { ...value };
}

function refuse({ code, what }: JsonRules, problem: string): never {
  throw new AgentError(code, `${what} ${problem}.`);
}
