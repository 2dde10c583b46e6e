import { AgentError } from './error.ts';
import { frozen } from './json.ts';
import { jsonIn } from './json-text.ts';
import { MAX } from './limits.ts';
import { onlyJsonIn } from './loose-json.ts';
import { callsIn, type FunctionCall, type Part, textOf } from './message.ts';
import type { EndedBy } from './outcome.ts';
import { parseRepairing } from './repair.ts';
import { demandNow, type Schema } from './schema.ts';

/** A reply as a callback or a scripted model writes it. */
export type ReplyInput = string | { text?: string; calls?: readonly FunctionCall[] } | { parts: readonly Part[] };

export type Call = FunctionCall & Required<Pick<FunctionCall, 'id' | 'args'>>;

/** An answer or a batch of calls on its way through a chart, from whichever source. */
export interface Reply {
  parts: readonly Part[];
  text: string;
  calls: readonly Call[];
  /** The text as data, once it has passed the output schema. */
  output?: unknown;
  /** Why it has not passed. */
  problem?: string;
  metadata?: Record<string, unknown>;
  /**
   * The child that gave it, and the text that the child stored. A fan-out's is stored as the answers from the message
   * `since` on, among which stand the questions of its `asks`.
   */
  from?: { by: EndedBy; text: string; since?: number; asks?: readonly string[] };
}

/** The parts of a reply. Calls that `original` has too keep their signatures. */
export function partsOf(reply: ReplyInput, original: readonly Part[] = []): readonly Part[] {
  if (typeof reply === 'string') return reply ? [{ text: reply }] : [];
  if (typeof reply !== 'object' || !('parts' in reply || 'text' in reply || 'calls' in reply)) {
    throw new AgentError('invalid_input', `A reply is a string or { text, calls }, not ${JSON.stringify(reply)}.`);
  }
  if ('parts' in reply) return reply.parts;
  const calls = (reply.calls ?? []).map((functionCall) => ({
    ...(functionCall.id && original.find((part) => part.functionCall?.id === functionCall.id)),
    functionCall,
  }));
  return [...partsOf(reply.text ?? ''), ...calls];
}

/** Reads frozen parts whose calls have ids, and checks an answer against the output schema. */
export function replyOf(parts: readonly Part[], schema: Schema | undefined): Reply {
  const text = textOf(parts);
  const calls = callsIn(parts) as Call[];
  if (calls.length || !schema) return { parts, text, calls, output: text };
  const exact = jsonIn(text);
  const json = exact === undefined ? onlyJsonIn(text) : exact;
  if (json === undefined) return { parts, text, calls, problem: 'It is not JSON' };
  if (isDeeperThan(MAX.valueDepth, json))
    return { parts, text, calls, problem: `It is nested more than ${MAX.valueDepth} deep` };
  const { value, problem, repaired = json } = demandNow(parseRepairing(schema, json), 'the output');
  if (problem !== undefined || repaired === exact) return { parts, text, calls, output: value, problem };
  // The text becomes the repaired JSON, so that guardrails, the log and the caller all see what the output holds.
  const clean = JSON.stringify(repaired);
  const last = parts.findLast(isAnswerText);
  const kept = parts.flatMap<Part>((part) =>
    part === last ? { ...part, text: clean } : isAnswerText(part) ? [] : part,
  );
  return { parts: frozen(kept), text: clean, calls, output: value, problem };
}

function isDeeperThan(depth: number, value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth === 0 || Object.values(value).some((inner) => isDeeperThan(depth - 1, inner));
}

function isAnswerText({ text, thought }: Part): boolean {
  return text !== undefined && !thought;
}

/** A reply with other text. Its thoughts go too, since they may repeat what was removed. */
export function withText(parts: readonly Part[], text: string, schema: Schema | undefined): Reply {
  const others = parts.filter((part) => part.text === undefined);
  return replyOf(frozen([...partsOf(text), ...others]), schema);
}
