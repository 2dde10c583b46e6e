import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { AgentError, demand, messageOf } from './error.ts';
import { frozenJson, isRecord } from './json.ts';
import type { JsonSchema } from './model.ts';

/** A zod schema, seen through the standard interfaces that zod implements. */
export interface Schema<Output = unknown, Input = unknown> {
  readonly '~standard': StandardSchemaV1.Props<Input, Output> & StandardJSONSchemaV1.Props<Input, Output>;
}

export type Parsed<T> = { value: T; problem?: undefined } | { value?: undefined; problem: string };

/** The parsed value, or what is wrong with it. A promise only when the schema has async checks. */
export function parse<T>(schema: Schema<T>, value: unknown): Parsed<T> | Promise<Parsed<T>> {
  const result = schema['~standard'].validate(value);
  return result instanceof Promise ? result.then(toParsed) : toParsed(result);
}

/** `parse` for places that cannot wait, such as guards. */
export function parseNow<T>(schema: Schema<T>, value: unknown, what: string): Parsed<T> {
  return demandNow(parse(schema, value), what);
}

/** Refuses the promise that a schema with async checks gives. */
export function demandNow<P>(parsed: P | Promise<P>, what: string): P {
  if (!(parsed instanceof Promise)) return parsed;
  parsed.catch(() => {});
  throw new AgentError(
    'invalid_definition',
    `The schema of ${what} has a check that is async or throws. Make it a plain test.`,
  );
}

/** The value, or the first problems in one line. */
export function toParsed<T>(result: StandardSchemaV1.Result<T>): Parsed<T> {
  if (!result.issues) return { value: result.value };
  const problems = result.issues.slice(0, 20).map(({ path, message }) => {
    const keys = path?.map((step) => String(typeof step === 'object' ? step.key : step));
    return keys?.length ? `${keys.join('.')}: ${message}` : message;
  });
  return { problem: problems.join('; ') };
}

/** What a model has to write to satisfy `schema`. Refuses a schema that JSON Schema cannot express. */
export function jsonSchemaOf(schema: Schema, what: string): JsonSchema {
  demand(schema?.['~standard']?.jsonSchema, `${what} must be a zod schema (zod 4.2 or later, not zod/mini).`);
  try {
    const { $schema: _, ...json } = schema['~standard'].jsonSchema.input({ target: 'draft-2020-12' });
    return frozenJson(json, { what, code: 'invalid_definition', convert: true });
  } catch (cause) {
    const advice = 'Use JSON types, such as z.iso.datetime() for a date';
    throw new AgentError('invalid_definition', `${what} cannot be sent to a model: ${messageOf(cause)}. ${advice}.`, {
      cause,
    });
  }
}

/** The schema that a `$ref` such as `#/$defs/Node` names. Nothing if it points outside `root`, or at no schema. */
export function schemaAt(root: JsonSchema, reference: unknown): JsonSchema | undefined {
  const [start, ...steps] = String(reference).split('/');
  if (start !== '#') return undefined;
  const keys = steps.map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
  const found = keys.reduce<unknown>((node, key) => Object(node)[key], root);
  return isRecord(found) ? found : undefined;
}
