import type { ValueNode } from '@humanwhocodes/momoa';
import type * as z from 'zod';
import { AgentError, messageOf } from '../../core/error.ts';
import { isRecord } from '../../core/json.ts';

/** A value that the user wrote, and a way to say where each part of it stands. */
export interface EvalInput {
  value: unknown;
  /** Gives the place as `file:line:column`, as far as that is known. */
  placeOf(path: readonly PropertyKey[]): string;
}

const MAX_BYTES = 100_000_000;
const PROBLEMS_SHOWN = 5;

/** Reads a JSON file, which may have a byte order mark, comments and trailing commas. */
export async function readJson(file: string): Promise<EvalInput> {
  const fs = process.getBuiltinModule('node:fs');
  const { legacyHookDecode } = await import('@exodus/bytes/encoding-lite.js');
  const { parse } = await import('@humanwhocodes/momoa');
  try {
    if (fs.statSync(file).size > MAX_BYTES) throw new Error(`It is larger than the limit of ${MAX_BYTES} bytes.`);
    const text = legacyHookDecode(fs.readFileSync(file));
    // A syntax tree takes many times the memory of the data, so it is built only for a mistake or a comment.
    let tree: ValueNode | undefined;
    const treeOf = (): ValueNode => {
      tree ??= parse(text, { mode: 'jsonc', allowTrailingCommas: true }).body;
      return tree;
    };
    const placeOf: EvalInput['placeOf'] = (path) => {
      const { line, column } = nodeAt(treeOf(), path).loc.start;
      return `${file}:${line}:${column}`;
    };
    try {
      return { value: JSON.parse(text), placeOf };
    } catch {
      return { value: dataOf(treeOf()), placeOf };
    }
  } catch (cause) {
    const { line, column } = isRecord(cause) ? cause : {};
    const problem = cause instanceof RangeError ? 'It is nested too deeply.' : messageOf(cause);
    const message = line
      ? `${file}:${line}:${column}: This is not valid JSON. ${problem.replace(/ \(\d+:\d+\)$/, '')}`
      : `${file} cannot be read. ${problem}`;
    throw new AgentError('invalid_input', message, { cause });
  }
}

/** A value from code, where a mistake has a path but no line. */
export function inputOf(value: unknown, name: string): EvalInput {
  return { value, placeOf: () => name };
}

/** The value as `schema` parses it. Otherwise the error names the place of each mistake. */
export function parsed<T>({ value, placeOf }: EvalInput, schema: z.ZodType<T>): T {
  const { success, data, error } = schema.safeParse(value);
  if (success) return data;
  const problems = error.issues.slice(0, PROBLEMS_SHOWN).map((issue) => {
    const place = placeOf(issue.code === 'unrecognized_keys' ? [...issue.path, ...issue.keys] : issue.path);
    const path = issue.path.map((key) => (typeof key === 'number' ? `[${key}]` : `.${String(key)}`)).join('');
    return [place, path.replace(/^\./, ''), `${issue.message}.`].filter(Boolean).join(': ');
  });
  if (error.issues.length > PROBLEMS_SHOWN) problems.push(`and ${error.issues.length - PROBLEMS_SHOWN} more.`);
  throw new AgentError('invalid_input', problems.join('\n'));
}

/** `eval_id` for `evalId`. ADK reads both spellings. */
export function snakeCase(key: string): string {
  return key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}

/** The parser's own `evaluate` is not used, because it loses a key named `__proto__`. */
function dataOf(node: ValueNode): unknown {
  if (node.type === 'Array') return node.elements.map(({ value }) => dataOf(value));
  if (node.type === 'Object')
    return Object.fromEntries(node.members.map(({ name, value }) => ['value' in name && name.value, dataOf(value)]));
  return 'value' in node ? node.value : null;
}

/** The node at the path, or the last one on the way that exists. */
function nodeAt(node: ValueNode, [key, ...rest]: readonly PropertyKey[]): ValueNode {
  let child: ValueNode | undefined;
  if (node.type === 'Array' && typeof key === 'number') child = node.elements[key]?.value;
  if (node.type === 'Object' && typeof key === 'string')
    child = node.members.findLast(({ name }) => 'value' in name && snakeCase(name.value) === snakeCase(key))?.value;
  return child ? nodeAt(child, rest) : node;
}
