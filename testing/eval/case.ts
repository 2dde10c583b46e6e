import type { AnyEventObject } from 'xstate';
import * as z from 'zod';
import type { UserMessage } from '../../core/message.ts';
import type { Answer, EndedBy, Result } from '../../core/outcome.ts';
import type { State } from '../../core/state.ts';
import type { Spending } from './spending.ts';

/** A conversation, and what each of its turns should come to. Apart from `check`, it is plain JSON. */
export interface EvalCase {
  name: string;
  description?: string;
  /** The state that the session starts with. */
  state?: State;
  userId?: string;
  turns: readonly EvalTurn[];
  /** The least score that passes, by scorer. The default is 0.8 for `text`, and 1 for every other. */
  thresholds?: Readonly<Record<string, number>>;
}

export interface EvalTurn {
  /** A later turn may leave it out, and only answer what an earlier turn left waiting. */
  message?: UserMessage;
  /**
   * Each answers one wait, whoever owns it, with a decision, a value or an event. `to` names the tool, `ask` or machine
   * that waits. Without it, the answer goes to the first wait that it fits.
   */
  answers?: readonly ((Answer | { event: AnyEventObject }) & { to?: string })[];
  expect?: Expectations;
}

/** Each field that is present is scored. */
export interface Expectations {
  /** The calls that models ask for. A call without `args` may have any arguments. */
  tools?: readonly (string | ExpectedCall)[];
  /** `exact`, the default, allows no other calls. The other two do. */
  toolOrder?: ToolOrder;
  /** A reference answer, which is compared by ROUGE-1. */
  text?: string;
  /** Statements about the turn, which the `judge` model finds true or false. */
  rubric?: string | readonly string[];
  /** The structured output. Objects may have more fields than are given here. */
  output?: unknown;
  /** The state after the turn. Objects may have more fields than are given here. */
  state?: State;
  /** The default is any status but `paused`. */
  status?: Result['status'];
  /** States that the turn enters in this order, named as for `toHaveVisited`. */
  visited?: readonly string[];
  notVisited?: readonly string[];
  endedBy?: Partial<EndedBy>;
  maxModelCalls?: number;
  /** In dollars. It is an error if a model that the turn calls has no price. */
  maxCost?: number;
  check?: Scorer;
}

export interface ExpectedCall {
  name: string;
  args?: Record<string, unknown>;
}

export type ToolOrder = 'exact' | 'in-order' | 'any-order';

/** A call that a model asked for, with the response that it got. */
export interface MadeCall extends Required<ExpectedCall> {
  response?: Record<string, unknown>;
}

/** A turn that has been played, as a scorer sees it. */
export interface PlayedTurn extends EvalTurn {
  expect: Expectations;
  result: Result;
  /** What this turn spent. For work that an earlier turn began, `result.usage` counts from that turn on. */
  usage: Spending & { callsByAgent: Record<string, number> };
  /** The calls of the conversation. Those that an `agentTool` makes inside are left out. */
  tools: MadeCall[];
  /** Each state that was entered, in order, as `machine.state`. */
  visited: string[];
}

/** A number from 0 to 1, and why it is not higher. */
export interface Score {
  score: number;
  reason?: string;
}

type Scored = number | boolean | Score | undefined;

/** Scores a turn from 0 to 1. One of the `scorers` returns nothing for a turn that it does not apply to. */
export type Scorer = (turn: PlayedTurn) => Scored | Promise<Scored>;

/** A case with what is known from the file that it came from. */
export interface LoadedCase extends EvalCase {
  file?: string;
  /** It is scored as ADK scores: the mean of its turns has to reach a threshold, not each of them. */
  isAdk?: boolean;
  /** What its file asks for that cannot be done. Such a case does not pass. */
  unsupported?: readonly string[];
}

const name = z.string().min(1);
const fields = z.record(z.string(), z.unknown());
const to = name.optional();

const answer = z.union(
  [
    z.strictObject({ to, approved: z.literal(true), args: fields.optional() }),
    z.strictObject({ to, approved: z.literal(false), reason: z.string().optional() }),
    z.strictObject({ to, value: z.unknown().refine((value) => value !== undefined) }),
    z.strictObject({ to, event: z.looseObject({ type: name }) }),
  ],
  'An answer is { approved: true, args? }, { approved: false, reason? }, { value } or { event: { type } }, with an optional "to"',
);

const expectations = z
  .strictObject({
    tools: z.array(
      z.union([name, z.strictObject({ name, args: fields.optional() })], 'A call is a name, or { name, args }'),
    ),
    toolOrder: z.enum(['exact', 'in-order', 'any-order']),
    text: z.string(),
    rubric: z.union([name, z.array(name).min(1)], 'A rubric is a statement, or a list of them'),
    output: z.unknown(),
    state: fields,
    status: z.enum(['answered', 'finished', 'blocked', 'paused']),
    visited: z.array(name),
    notVisited: z.array(name),
    endedBy: z.strictObject({ agent: name, rule: name, tool: name }).partial(),
    maxModelCalls: z.int().min(0),
    maxCost: z.number().min(0),
    check: z.custom<Scorer>((value) => typeof value === 'function', 'A check is a function'),
  })
  .partial()
  .refine(({ tools, toolOrder }) => tools || !toolOrder, '"toolOrder" needs "tools"');

const message = z.union([name, z.array(fields).min(1)], 'A message is text, or a list of parts');

const turn = z
  .strictObject({ message, answers: z.array(answer), expect: expectations })
  .partial()
  .refine(({ message, answers }) => message || answers?.length, 'A turn needs a "message" or "answers"');

export const thresholdsSchema: z.ZodType<Record<string, number>> = z.record(z.string(), z.number().min(0).max(1));

export const casesSchema: z.ZodType<EvalCase[]> = z.array(
  z.strictObject({
    name,
    description: z.string().optional(),
    state: fields.optional(),
    userId: name.optional(),
    turns: z
      .array(turn)
      .min(1, 'A case needs a turn')
      .refine(([first]) => !first || first.message, 'The first turn needs a "message"'),
    thresholds: thresholdsSchema.optional(),
  }),
);
