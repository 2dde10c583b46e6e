import type { Message } from './message.ts';
import type { JsonSchema, TokenUsage } from './model.ts';
import type { State } from './state.ts';

/** How much an ending stops: this agent, the nearest sequence or loop, or everything. */
export type Scope = (typeof SCOPES)[number];
export const SCOPES = ['agent', 'sequence', 'loop', 'run'] as const;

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
}

export interface AgentUsage extends TokenUsage {
  /** Requests sent, retries included. */
  modelCalls: number;
  /** Calls that a rule, callback or ending tool made unnecessary. Steps that never started are not counted. */
  skippedModelCalls: number;
}

export interface Usage extends AgentUsage {
  byAgent: Record<string, AgentUsage>;
}

/** Something a paused run waits for. Answer it by `id` with `runner.resume`. */
export type Pending = { id: string; agent: string } & (
  | { kind: 'approval'; tool: string; callId: string; args: Record<string, unknown> }
  | { kind: 'input'; question: string; schema: JsonSchema }
  /** A tool or step that was in flight at a crash, and may or may not have taken effect. */
  | { kind: 'interrupted'; tool: string; callId?: string; args?: Record<string, unknown> }
);

/**
 * The answer to a wait. An approval takes `approved`, with edited `args` or a `reason`. A question takes `value`.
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
