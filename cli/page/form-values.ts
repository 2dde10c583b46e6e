import { messageOf } from '../../core/error.ts';
import { type FormSchema, nonNullVariantsOf, optionsOf, optionText, variantsOf } from '../schema-options.ts';

// How a JSON Schema is asked for in a form, and how what is typed there becomes a value.

/** What has been typed, in the shape of the value: text for a field, and lists and records of drafts. */
export type Draft = string | undefined | Draft[] | { [key: string]: Draft };

/** Deeper than this, as in a recursive schema, a value is typed as JSON. */
const MAX_DEPTH = 4;

type Control =
  | { type: 'choice'; options: unknown[] }
  | { type: 'object'; properties: Record<string, FormSchema>; required: string[] }
  | { type: 'array'; items: FormSchema }
  | { type: 'union'; variants: FormSchema[] }
  | { type: 'string' | 'number' | 'json' };

/** The kind of input that asks for a value of the schema, which is `depth` levels inside the form. */
export function controlOf(schema: FormSchema, depth: number): Control {
  const options = optionsOf(schema);
  if (options.length) return { type: 'choice', options };
  const variants = nonNullVariantsOf(schema);
  const [only] = variants;
  if (!only || depth > MAX_DEPTH) return { type: 'json' };
  if (variants.length > 1) return { type: 'union', variants };
  const { type, properties, required = [], items } = only;
  if (type === 'object' && properties) return { type, properties, required };
  if (type === 'array' && items) return { type, items };
  return { type: type === 'string' ? type : type === 'number' || type === 'integer' ? 'number' : 'json' };
}

/**
 * The value that a draft stands for. An optional field that is left empty is left out. What cannot be read is sent
 * as the text that it is, so that the schema's own message says what is wrong.
 */
export function valueFrom(schema: FormSchema, draft: Draft, isRequired = true, depth = 0): unknown {
  const control = controlOf(schema, depth);
  if (isBlank(draft)) {
    if (!isRequired) return undefined;
    if (variantsOf(schema).some(({ type }) => type === 'null')) return null;
  }
  if ('const' in schema) return schema.const;
  if (control.type === 'union') {
    const { variant = '0', value } = recordOf(draft);
    return valueFrom(control.variants[Number(variant)] ?? {}, value, true, depth);
  }
  if (control.type === 'object') {
    const fields = Object.entries(control.properties).map(([key, field]) => [
      key,
      valueFrom(field, recordOf(draft)[key], isNeeded(control.required, key, field), depth + 1),
    ]);
    return Object.fromEntries(fields);
  }
  if (control.type === 'array') return listOf(draft).map((item) => valueFrom(control.items, item, true, depth + 1));
  const text = typeof draft === 'string' ? draft : '';
  if (control.type === 'string') return text;
  if (!text.trim()) return undefined;
  if (control.type === 'choice') return control.options[Number(text)];
  if (control.type === 'number') {
    const number = Number(text.normalize('NFKC').replace(/,(?=\d{3}(\D|$))/g, ''));
    return Number.isFinite(number) ? number : text;
  }
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** The label of one alternative of a union: its constant value or field, or else its field names or its type. */
export function variantText(variant: FormSchema): string {
  const fixed = [variant, ...Object.values(variant.properties ?? {})].find((one) => 'const' in one);
  return fixed ? optionText(fixed.const) : Object.keys(variant.properties ?? {}).join(', ') || String(variant.type);
}

/** Whether a field of an object has to be filled in. */
export function isNeeded(required: string[], key: string, field: FormSchema): boolean {
  return required.includes(key) && field.default === undefined;
}

function isBlank(draft: Draft): boolean {
  return typeof draft === 'object' ? Object.values(draft).every(isBlank) : !draft;
}

/** The drafts of an object's fields. */
export function recordOf(draft: Draft): Record<string, Draft> {
  return typeof draft === 'object' && !Array.isArray(draft) ? draft : Object.create(null);
}

/** The drafts of a list's items. */
export function listOf(draft: Draft): Draft[] {
  return Array.isArray(draft) ? draft : [];
}

/** The object that has been typed as JSON, or nothing for an empty field. Throws if it is anything else. */
export function objectFrom(typed: string, what: string): Record<string, unknown> | undefined {
  if (!typed.trim()) return undefined;
  let problem = 'it is another kind of value';
  try {
    const value = JSON.parse(typed);
    if (value?.constructor === Object) return value;
  } catch (error) {
    problem = messageOf(error);
  }
  throw new Error(`${what} must be a JSON object: ${problem}.`);
}
