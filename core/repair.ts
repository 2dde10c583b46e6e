import type { StandardSchemaV1 } from '@standard-schema/spec';
import { frozenJson, thawed } from './json.ts';
import { MAX } from './limits.ts';
import type { JsonSchema } from './model.ts';
import { onlyReading, type Suspects } from './readings.ts';
import { jsonSchemaOf, type Parsed, type Schema, toParsed } from './schema.ts';

/** `repaired` is the frozen JSON that was parsed in the place of what came, if that had to be repaired. */
export type Repaired<T> = Parsed<T> & { repaired?: unknown };

/**
 * Parses what a model wrote. If the schema refuses it and it can mean only one thing, as `"5"` can where a number is
 * wanted, that is parsed instead. What the schema takes is never changed. A promise only when the schema has async checks.
 */
export function parseRepairing<T>(schema: Schema<T>, value: unknown): Repaired<T> | Promise<Repaired<T>> {
  return validated(schema, value, (first) => {
    const repaired = first.issues && repair(schema, value, first.issues);
    if (repaired === undefined) return toParsed(first);
    return validated<T>(schema, repaired, (second) =>
      second.issues ? toParsed<T>(second) : { value: second.value, repaired },
    );
  });
}

function validated<T>(
  schema: Schema<T>,
  value: unknown,
  next: (result: StandardSchemaV1.Result<T>) => Repaired<T> | Promise<Repaired<T>>,
): Repaired<T> | Promise<Repaired<T>> {
  const result = schema['~standard'].validate(thawed(value));
  return result instanceof Promise ? result.then(next) : next(result);
}

const forms = new WeakMap<Schema, JsonSchema>();
const RULES = { what: 'The repaired value', code: 'limit_exceeded', maxSize: MAX.messageSize } as const;

function repair(schema: Schema, value: unknown, issues: readonly StandardSchemaV1.Issue[]): unknown {
  try {
    const form = forms.getOrInsertComputed(schema, () => jsonSchemaOf(schema, 'The schema'));
    const reading = onlyReading(value, form, suspectsOf(issues));
    return reading === value ? undefined : frozenJson(reading, RULES);
  } catch {
    // The value is past a limit. The model is told what the schema found wrong with it.
    return undefined;
  }
}

/**
 * The places that the schema complained of. Others stay as they are even where their JSON Schema disagrees, because
 * `z.coerce` and `z.preprocess` take more than they declare.
 */
function suspectsOf(issues: readonly StandardSchemaV1.Issue[]): Suspects {
  const root: Suspects = { below: new Map() };
  for (const { path = [] } of issues) {
    let node = root;
    for (const step of path) {
      const key = String(typeof step === 'object' ? step.key : step);
      node = node.below.getOrInsertComputed(key, () => ({ below: new Map() }));
    }
    node.isWrong = true;
  }
  return root;
}
