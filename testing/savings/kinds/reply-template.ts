import { isRecord } from '../../../core/json.ts';
import { property } from '../literals.ts';

/** One successful call of a tool. */
export interface CallValues {
  args: unknown;
  result: unknown;
}

/** A value that a reply takes from the call: its path, which starts with `result` or `args`. */
export type Slot = readonly string[];

/** A reply as fixed texts and the values between them. */
export type ReplyTemplate = readonly (string | Slot)[];

const MOST = { values: 50, depth: 4 };
/** Letters of scripts that have spaces, and digits: a value beside one of its own kind is part of a longer word. */
const WORD = /^[\p{sc=Latin}\p{sc=Cyrillic}\p{sc=Greek}\p{sc=Arabic}\p{sc=Hebrew}\p{N}]{2}$/u;

function isValue(value: unknown): value is string | number {
  return typeof value === 'number' || (typeof value === 'string' && value !== '');
}

/** The strings and numbers of a call, those of the result first. */
export function valuesOf({ result, args }: CallValues): { slot: Slot; text: string }[] {
  const below = (value: unknown, slot: Slot): { slot: Slot; text: string }[] => {
    if (isValue(value)) return [{ slot, text: String(value) }];
    if (typeof value !== 'object' || !value || slot.length === MOST.depth) return [];
    return Object.entries(value)
      .slice(0, MOST.values)
      .flatMap(([key, inner]) => below(inner, [...slot, key]));
  };
  return [...below(result, ['result']).slice(0, MOST.values), ...below(args, ['args']).slice(0, MOST.values)];
}

/** `reply`, with a slot wherever it has one of the call's values. */
export function templateOf(reply: string, use: CallValues): ReplyTemplate {
  const values = valuesOf(use).sort((a, b) => b.text.length - a.text.length);
  const joins = (at: number): boolean => at > 0 && WORD.test(reply.slice(at - 1, at + 1));
  const template: (string | Slot)[] = [];
  let from = 0;
  for (let at = 0; at < reply.length; at++) {
    const value = !joins(at) && values.find(({ text }) => reply.startsWith(text, at) && !joins(at + text.length));
    if (!value) continue;
    template.push(reply.slice(from, at), value.slot);
    from = at + value.text.length;
    at = from - 1;
  }
  return [...template, reply.slice(from)];
}

export function slotsOf(template: ReplyTemplate): Slot[] {
  return template.filter((piece) => typeof piece !== 'string');
}

export function fixedTextOf(template: ReplyTemplate, between = ''): string {
  return template.filter((piece) => typeof piece === 'string').join(between);
}

/** The reply that a template gives for a call. Nothing if the call lacks one of its values. */
export function fill(template: ReplyTemplate, use: CallValues): string | undefined {
  const read = (from: unknown, key: string): unknown =>
    Array.isArray(from) ? from[Number(key)] : isRecord(from) ? from[key] : undefined;
  const values = template.map((piece) => (typeof piece === 'string' ? piece : piece.reduce(read, use)));
  return values.some((value) => value === undefined || value === null) ? undefined : values.map(String).join('');
}

/** The code that reads a slot in a rule, where `result` and `args` have no known type. */
export function codeOf([root, ...keys]: Slot): string {
  return keys.length ? `Object(${root})${keys.map((key, at) => property(key, at > 0)).join('')}` : String(root);
}
