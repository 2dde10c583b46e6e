import { dequal } from 'dequal';
import { isRecord } from '../../core/json.ts';
import type { JsonSchema } from '../../core/model.ts';
import { schemaAt } from '../../core/schema.ts';
import { mapSchemas } from '../schemas.ts';

/** Anthropic and OpenAI refuse these at the top of a schema. */
const NOT_AT_TOP = ['anyOf', 'oneOf', 'allOf', '$ref', 'enum', 'const', 'not'];

interface Fields {
  properties: Map<string, unknown[]>;
  required: unknown[];
}

/** Whether a schema is one plain object, which is all that Anthropic and OpenAI take as a response format. */
export function isPlainObject(schema: JsonSchema): boolean {
  return schema.type === 'object' && !NOT_AT_TOP.some((keyword) => keyword in schema);
}

/**
 * A schema of an object as Anthropic and OpenAI take it. It allows everything that the original allows, and sometimes
 * more: the agent still checks what the model writes against the original.
 */
export function toObjectSchema(original: JsonSchema = {}): JsonSchema {
  const schema = mapSchemas(original, modernise);
  const lifted = NOT_AT_TOP.filter((keyword) => keyword in schema);
  if (!lifted.length) return { ...schema, type: 'object', properties: schema.properties ?? {} };

  const { properties, required } = fieldsOf(schema, schema, new Set());
  const rules = JSON.stringify(Object.fromEntries(lifted.map((keyword) => [keyword, schema[keyword]])));
  const kept = Object.entries(schema).filter(([keyword]) => !lifted.includes(keyword));
  const merged = Array.from(properties, ([name, forms]) => [name, forms.length > 1 ? { anyOf: forms } : forms[0]]);
  const flat = {
    ...Object.fromEntries(kept),
    type: 'object',
    description: `${schema.description ?? ''}\nThe object must also fit this schema: ${rules}`.trim(),
    properties: Object.fromEntries(merged),
    required: [...new Set(required)],
  };
  return mapSchemas(flat, (each) => relink(each, schema, lifted));
}

/** Every property that any branch of `schema` has, and those that are required whichever branch is taken. */
function fieldsOf(schema: unknown, root: JsonSchema, visited: Set<unknown>): Fields {
  const fields: Fields = { properties: new Map(), required: [] };
  if (!isRecord(schema) || visited.has(schema)) return fields;
  visited.add(schema);
  const add = (name: string, form: unknown): void => {
    const forms = fields.properties.get(name) ?? [];
    if (!forms.some((known) => dequal(known, form))) fields.properties.set(name, [...forms, form]);
  };
  const include = (branch: unknown): unknown[] => {
    const { properties, required } = fieldsOf(branch, root, visited);
    for (const [name, forms] of properties) for (const form of forms) add(name, form);
    return required;
  };
  for (const [name, form] of Object.entries(isRecord(schema.properties) ? schema.properties : {})) add(name, form);
  fields.required = [
    ...listOf(schema.required),
    ...[schemaAt(root, schema.$ref), ...listOf(schema.allOf)].flatMap(include),
  ];
  for (const branches of [schema.anyOf, schema.oneOf]) {
    const [first = [], ...others] = listOf(branches).map(include);
    fields.required.push(...first.filter((name) => others.every((other) => other.includes(name))));
  }
  return fields;
}

/** Replaces a `$ref` that points into a removed keyword, such as `#/anyOf/0`, by the type of what it pointed at. */
function relink(schema: JsonSchema, root: JsonSchema, lifted: string[]): JsonSchema {
  const { $ref, ...rest } = schema;
  if (typeof $ref !== 'string' || !lifted.includes($ref.split('/')[1] ?? '')) return schema;
  const target = schemaAt(root, $ref);
  return { ...(target && modernise({ type: target.type })), ...rest };
}

/** Anthropic refuses the spellings of older drafts, which MCP servers still use. OpenAI refuses a list without `items`. */
function modernise({ $schema: _, ...schema }: JsonSchema): JsonSchema {
  if (Array.isArray(schema.items)) {
    schema.prefixItems = schema.items;
    schema.items = schema.additionalItems;
    delete schema.additionalItems;
  }
  if ([schema.type].flat().includes('array') && !isRecord(schema.items)) {
    if (schema.items === false) schema.maxItems ??= listOf(schema.prefixItems).length;
    schema.items = {};
  }
  if (typeof schema.required === 'boolean') delete schema.required;
  for (const [flag, bound] of Object.entries({ exclusiveMinimum: 'minimum', exclusiveMaximum: 'maximum' })) {
    if (typeof schema[flag] === 'boolean') schema[flag] = schema[flag] ? schema[bound] : undefined;
  }
  return schema;
}

function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}
