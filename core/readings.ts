import { dequal } from 'dequal';
import { isRecord } from './json.ts';
import { MAX } from './limits.ts';
import { looseJson } from './loose-json.ts';
import type { JsonSchema } from './model.ts';
import { schemaAt } from './schema.ts';

// A reading of a value is what a model can have meant by it, given a JSON Schema: `"5"` reads as 5 where a number is
// wanted. Only the shape is looked at here, and the real schema checks the rest afterwards.

/** A tree of the places in a value that the schema refused. Only those places, and what is below them, may be changed. */
export interface Suspects {
  isWrong?: boolean;
  below: Map<string, Suspects>;
}

/** The keywords that say what shape a value has. */
interface Form {
  $ref?: string;
  type?: string | string[];
  nullable?: boolean;
  const?: unknown;
  enum?: unknown[];
  anyOf?: Form[];
  oneOf?: Form[];
  allOf?: Form[];
  properties?: Record<string, Form>;
  additionalProperties?: Form | boolean;
  required?: string[];
  items?: Form | Form[];
  prefixItems?: Form[];
}

const ANYWHERE: Suspects = { isWrong: true, below: new Map() };
const NONE = Symbol('It has no reading.');
const SEVERAL = Symbol('It has several readings.');
const failed = (reading: unknown): boolean => reading === NONE || reading === SEVERAL;

/** The one thing that `value` can mean under `schema`. It is `value` itself if that fits, or has no single reading. */
export function onlyReading(value: unknown, schema: JsonSchema, suspects: Suspects): unknown {
  const reading = new Reader(schema).read(value, schema, suspects);
  return failed(reading) ? value : reading;
}

class Reader {
  readonly #root: JsonSchema;
  /** Readings by branch and value. Each branch of a union reads the same children, which would take exponential time. */
  readonly #known = new Map<Form, Map<unknown, unknown>>();
  readonly #knownItems = new Map<Form, Map<unknown, unknown>>();
  #depth = 0;

  constructor(root: JsonSchema) {
    this.#root = root;
  }

  /** Gives `value` itself if it fits. `isItem` says that it stands directly in a list. */
  read(value: unknown, form: Form | boolean | undefined, suspects = ANYWHERE, isItem = false): unknown {
    if (typeof form !== 'object') return form === false ? NONE : value;
    if (value === null && form.nullable) return value;
    // A level of a value may pass a reference and a union on the way to its type.
    if (++this.#depth > MAX.valueDepth * 4) throw new RangeError('The value is nested too deep.');
    const branches = form.anyOf ?? form.oneOf;
    let reading = form.$ref ? this.read(value, schemaAt(this.#root, form.$ref), suspects, isItem) : value;
    for (const part of form.allOf ?? []) if (!failed(reading)) reading = this.read(reading, part, suspects, isItem);
    if (branches && !failed(reading)) reading = this.#inUnion(reading, branches, suspects, isItem);
    if (!failed(reading)) reading = this.#asType(reading, form, suspects, isItem);
    this.#depth--;
    return failed(reading) ? reading : asChoice(reading, 'const' in form ? [form.const] : form.enum);
  }

  #inUnion(value: unknown, branches: Form[], suspects: Suspects, isItem: boolean): unknown {
    // The schema's complaints do not say which branch they are about, unless the only other branch is `null`.
    const within = branches.filter(({ type }) => type !== 'null').length > 1 ? ANYWHERE : suspects;
    return single(
      value,
      branches.map((branch) => {
        if (typeof value !== 'object' || within !== ANYWHERE) return this.read(value, branch, within, isItem);
        const memo = isItem ? this.#knownItems : this.#known;
        return memo
          .getOrInsertComputed(branch, () => new Map())
          .getOrInsertComputed(value, () => this.read(value, branch, within, isItem));
      }),
    );
  }

  #asType(value: unknown, form: Form, suspects: Suspects, isItem: boolean): unknown {
    const types = [form.type ?? []].flat();
    const inside = (whole: unknown, within: Suspects): unknown => {
      if (Array.isArray(whole)) return this.#inList(whole, form, within);
      return isRecord(whole) ? this.#inObject(whole, form, within) : whole;
    };
    if (!types.length || types.some((type) => isOfType(value, type))) return inside(value, suspects);
    const meant = spelt(value);
    if (meant !== undefined && types.some((type) => isOfType(meant, type))) return inside(meant, ANYWHERE);
    // A flat list for a list of lists could be one row or many, so an item is never wrapped.
    return types.includes('array') && !isItem ? this.#asLoneItem(value, form) : NONE;
  }

  #asLoneItem(value: unknown, { items, prefixItems }: Form): unknown {
    if (value === null || prefixItems || Array.isArray(items)) return NONE;
    const item = this.read(value, items, ANYWHERE, true);
    if (failed(item)) return item;
    const shapes = this.#shapesOf(items);
    if (typeof item === 'string') {
      const isChoice = shapes.some((shape) => shape.const === item || shape.enum?.includes(item));
      return isChoice || !MAYBE_NOT_ONE_ITEM.test(item) ? [item] : SEVERAL;
    }
    if (!isRecord(item)) return item === null ? SEVERAL : [item];
    // An object with no fields, or with unknown ones, could be an empty list or a wrapper around the list.
    const keys = Object.keys(item);
    const isKnown = ({ properties = {} }: Form): boolean => keys.every((key) => Object.hasOwn(properties, key));
    return keys.length && shapes.some(isKnown) ? [item] : SEVERAL;
  }

  #shapesOf(form: Form | undefined): Form[] {
    if (form?.$ref) return this.#shapesOf(schemaAt(this.#root, form.$ref));
    return (form?.anyOf ?? form?.oneOf)?.flatMap((branch) => this.#shapesOf(branch)) ?? (form ? [form] : []);
  }

  #inList(list: unknown[], { items, prefixItems }: Form, suspects: Suspects): unknown {
    const [first, rest] = Array.isArray(items) ? [items] : [prefixItems, items];
    const readings = list.map((item, index) => {
      const within = below(suspects, String(index));
      return within ? this.read(item, first?.[index] ?? rest, within, !first) : item;
    });
    return failureOf(readings) ?? (readings.every((item, index) => item === list[index]) ? list : readings);
  }

  #inObject(object: Record<string, unknown>, form: Form, suspects: Suspects): unknown {
    const { properties = {}, required = [], additionalProperties } = form;
    if (required.some((key) => !Object.hasOwn(object, key) && below(suspects, key))) return NONE;
    const entries = Object.entries(object);
    const readings = entries.flatMap(([key, field]): [string, unknown][] => {
      const isDeclared = Object.hasOwn(properties, key);
      const within = below(suspects, key);
      const reading = within ? this.read(field, isDeclared ? properties[key] : additionalProperties, within) : field;
      return field === null && reading === NONE && isDeclared && !required.includes(key) ? [] : [[key, reading]];
    });
    const isSame = readings.length === entries.length && readings.every(([key, field]) => field === object[key]);
    return failureOf(readings.map(([, field]) => field)) ?? (isSame ? object : Object.fromEntries(readings));
  }
}

/** Text that could be several items, or none. */
const MAYBE_NOT_ONE_ITEM = /[\s,;|、，；"'[\]{}]|^(?:|null|none|n\/a)$/i;

function below(suspects: Suspects, key: string): Suspects | undefined {
  return suspects.isWrong ? ANYWHERE : suspects.below.get(key);
}

function failureOf(parts: unknown[]): symbol | undefined {
  return [NONE, SEVERAL].find((failure) => parts.includes(failure));
}

/** `value` if it is among the readings, or else the one on which they agree. */
function single(value: unknown, readings: unknown[]): unknown {
  if (readings.includes(value)) return value;
  const [first = NONE, ...others] = readings.filter((reading) => reading !== NONE);
  return others.every((other) => dequal(other, first)) ? first : SEVERAL;
}

function isOfType(value: unknown, type: string): boolean {
  if (type === 'integer') return Number.isInteger(value);
  return type === (value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value);
}

/** The same value in its other spelling: what a string holds as JSON, or the digits of a whole number. */
function spelt(value: unknown): unknown {
  // Parsing may already have dropped digits from any other number: version 1.10 has become 1.1.
  if (Number.isSafeInteger(value)) return String(value);
  if (typeof value !== 'string') return undefined;
  const text = value.trim();
  if (/^(?:true|false)$/i.test(text)) return text.toLowerCase() === 'true';
  if (/^(?:[[{]|null$)/.test(text)) return looseJson(text);
  const isExact = String(Number(text)) === text || (/^-?(?:0|[1-9]\d*)\.\d+$/.test(text) && text.length <= 16);
  return isExact && Math.abs(Number(text)) <= Number.MAX_SAFE_INTEGER ? Number(text) : undefined;
}

function asChoice(value: unknown, choices: unknown[] | undefined): unknown {
  if (!choices || choices.some((choice) => dequal(choice, value))) return value;
  const plain = (text: unknown): unknown => (typeof text === 'string' ? text.trim().toLowerCase() : text);
  return single(
    value,
    choices.filter((choice) => plain(choice) === plain(value) || choice === spelt(value)),
  );
}
