import type { FileRef } from './files.ts';
import type { Message } from './message.ts';
import type { JsonSchema, Source, TokenUsage } from './model.ts';
import type { State } from './state.ts';

/** How much an ending stops: this agent, the nearest sequence or loop, or everything. */
export type Scope = (typeof SCOPES)[number];
export const SCOPES = ['agent', 'sequence', 'loop', 'run'] as const;

/** A second ending can widen the scope of the first, and never narrows it. */
export function widerScope(first: Scope | undefined, second: Scope): Scope {
  return first && (first === 'run' || second === 'agent') ? first : second;
}

/** The agent or step that gave the last answer, and the rule or tool that made it stop, if one did. */
export interface EndedBy {
  agent: string;
  rule?: string;
  tool?: string;
}

/** A rule's, tool's or callback's decision to stop with a fixed reply. */
export interface Ending {
  status: 'finished' | 'blocked';
  scope: Scope;
  /** Absent: the answer is the latest result. */
  text?: string;
  by: Partial<EndedBy>;
  /** `text` is a `reply` that was written for the user. */
  isReply?: boolean;
  /** It stands where a model call would have been made. */
  savesCall?: boolean;
  /** The answer that a child has stored. If `text` differs, it takes that one's place. */
  stored?: string;
  /** The data of an answer that an agent gave when its rounds were up. */
  output?: unknown;
}

export interface AgentUsage extends TokenUsage {
  /** Requests sent, retries included. */
  modelCalls: number;
  /** Calls that a rule, callback or ending tool made unnecessary. Steps that never started are not counted. */
  skippedModelCalls: number;
  /** In dollars. It is absent if a model that was called has no price, or did not report its tokens. */
  cost?: number;
}

export interface Usage extends AgentUsage {
  byAgent: Record<string, AgentUsage>;
  byModel: Record<string, AgentUsage>;
}

/** Something that a model is no longer sent, because its provider refused every request that held it. */
export interface Shed {
  model: string;
  /** What was left out, in words. */
  what: string;
  /** The provider's error. */
  reason: string;
  /** The whole turns that were left out, as the range `history.slice(from, to)`. */
  turns?: [from: number, to: number];
  /** Digests of the parts that were cut short or replaced by a note, and of those that were left out whole. */
  shortened?: string[];
  blanked?: string[];
  /** The error may have been a passing one, so later turns leave this out only if it happens again. */
  unsure?: boolean;
}

/** Something that a paused run waits for. Answer it by `id` with `runner.resume`. */
export type Pending = {
  id: string;
  agent: string;
  /** Who has to answer, if not the user. The user sees such a wait with empty `args`, `question` and `schema`. */
  answeredBy?: string;
  /** When its deadline passes or its timer is due, in milliseconds since 1970. */
  dueAt?: number;
} & (
  | { kind: 'approval'; tool: string; callId: string; args: Record<string, unknown> }
  | { kind: 'input'; question: string; schema: JsonSchema }
  /** A tool or step that may or may not have taken effect. `isDeferred` says that the tool's work is a job. */
  | { kind: 'interrupted'; tool: string; callId?: string; args?: Record<string, unknown>; isDeferred?: true }
  /** A job that a `deferred` tool has started. Its result has to fit `schema`. */
  | { kind: 'deferred'; tool: string; callId: string; args: Record<string, unknown>; schema: JsonSchema }
  /** A hand-written machine that goes on when `runner.send` gives it one of these events. */
  | { kind: 'event'; events: string[] }
  /** A hand-written machine that goes on when `runner.wake` finds its timer due. */
  | { kind: 'timer' }
);

// Hosts and commands tell waits apart by their shape: one with a `schema` takes a value, and one with `events` takes an
// event. The functions below answer what the shape does not show at a glance.

/** A wait for a yes or a no about a tool or step. */
export type DecisionWait = Exclude<Extract<Pending, { tool: string }>, { schema: JsonSchema }>;

/** Whether a wait is answered with `approved`. */
export function takesDecision(wait: Pending): wait is DecisionWait {
  return 'tool' in wait && !('schema' in wait);
}

/** Whether a wait can be answered with a `value`. For an interrupted call, that is what it turned out to return. */
export function takesValue(wait: Pending): boolean {
  return 'schema' in wait || wait.kind === 'interrupted';
}

/** The tool that a wait is about, or else the `ask` or machine that waits. */
export function nameOfWait(wait: Pending): string {
  return 'tool' in wait ? wait.tool : wait.agent;
}

/** Whether a wait is for a job that a tool has started, or may have started before it was interrupted. */
export function isJob(wait: Pending): boolean {
  return wait.kind === 'deferred' || (wait.kind === 'interrupted' && wait.isDeferred === true);
}

/** Whether a wait is someone else's than the chatting user's, who can then neither answer nor cancel it. */
export function isOwned(wait: Pending): boolean {
  const isForPerson = 'question' in wait || takesDecision(wait);
  return wait.answeredBy !== undefined || !isForPerson || isJob(wait);
}

/** A wait as the chatting user may see it. */
export function asSeenByUser(wait: Pending): Pending {
  if (wait.answeredBy === undefined) return wait;
  return {
    ...wait,
    ...('args' in wait && { args: {} }),
    ...('question' in wait && { question: '' }),
    ...('schema' in wait && { schema: {} }),
  };
}

/**
 * The answer to a wait. An approval takes `approved`, with edited `args` or a `reason`. A question or a job takes `value`.
 * An interrupted tool takes `approved` (run it again, or not), or the `value` that it turned out to return.
 */
export type Answer =
  { approved: true; args?: Record<string, unknown> } | { approved: false; reason?: string } | { value: unknown };

/** What every agent and workflow outputs to its parent. */
export interface Outcome<Output = unknown, S = State> {
  status: 'answered' | 'finished' | 'blocked';
  text: string;
  /** The answer as data: the validated object under an `outputSchema`, else the text. Absent after a fixed reply. */
  output?: Output;
  state: S;
  endedBy: EndedBy;
  /** An ending that reaches past this machine, for its parent to honour. */
  ends?: Exclude<Scope, 'agent'>;
  /** `text` is the `reply` of a rule or an ending, and not a result that stands in for one. */
  isReply?: true;
  /** The agent that the conversation is handed to. */
  transfer?: string;
}

/** What a turn did and spent, however it ended. */
export interface PartialResult<S = State> {
  /** Session, `user:` and `app:` keys. */
  state: S;
  usage: Usage;
  /** What this turn added to the history. */
  messages: readonly Message[];
  /** What the answer draws on, from the model's provider and from tools. */
  sources: Source[];
  /** The files that this turn saved, and the images that its models made. A one-off run gives their `bytes` too. */
  files: (FileRef & { bytes?: Uint8Array })[];
  /** What this turn had to leave out of its requests to get an answer. */
  shed: Shed[];
  /** Empty for a one-off run. */
  sessionId: string;
}

export interface Result<Output = unknown, S = State> extends PartialResult<S> {
  status: Outcome['status'] | 'paused';
  text: string;
  output: Output | undefined;
  /** Absent while paused. */
  endedBy: EndedBy | undefined;
  pending: Pending[];
}
