import type { PartialResult } from './outcome.ts';

export type ErrorCode =
  // What was declared or passed in
  | 'invalid_definition'
  | 'invalid_input'
  | 'invalid_scope'
  | 'missing_dependency'
  | 'missing_key'
  // Models
  | 'model_error'
  | 'empty_reply'
  | 'truncated'
  | 'filtered'
  | 'invalid_tool_call'
  | 'invalid_output'
  // The turn
  | 'callback_failed'
  | 'tool_failed'
  | 'step_failed'
  | 'unknown_route'
  | 'unknown_outcome'
  | 'stalled'
  | 'timeout'
  | 'limit_exceeded'
  | 'cancelled'
  // State
  | 'missing_state'
  | 'invalid_state'
  | 'state_conflict'
  // Sessions
  | 'session_not_found'
  | 'session_exists'
  | 'wrong_user'
  | 'not_pending'
  | 'invalid_answer'
  | 'unexpected_event'
  | 'chart_changed'
  | 'unknown_format'
  | 'stale_writer'
  | 'store_failed';

export interface ErrorDetails {
  cause?: unknown;
  /** The provider's HTTP status. */
  status?: number;
  /**
   * What the provider objected to, when that is known: the content of the `request`, or the `account`, which covers
   * the key, the quota and the model's id. Leaving content out cannot cure the second kind.
   */
  refusal?: 'request' | 'account';
  /** Another attempt at the same model call may succeed. */
  retryable?: boolean;
  /** How long the provider asked us to wait. */
  retryAfterMs?: number;
  /** Part of the failed reply has reached the caller, so no other reply may take its place. */
  streamed?: boolean;
  /** The fault may lie in the history, and there is more of it that could be left out. */
  suspectsHistory?: boolean;
}

/** Every failure of agentchart. Branch on `code`; the message names the cause and what to do. */
export class AgentError extends Error {
  override readonly name = 'AgentError';
  readonly code: ErrorCode;
  declare readonly status?: number;
  declare readonly refusal?: ErrorDetails['refusal'];
  declare readonly retryable?: boolean;
  declare readonly retryAfterMs?: number;
  declare readonly streamed?: boolean;
  declare readonly suspectsHistory?: boolean;
  /** What the turn had done and spent when it failed. */
  declare result?: PartialResult;

  constructor(code: ErrorCode, message: string, { cause, ...details }: ErrorDetails = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    Object.assign(this, details);
  }

  /** What checkpoints and inspectors get: the cause may hold clients and keys. */
  toJSON(): { code: ErrorCode; message: string } & Omit<ErrorDetails, 'cause'> {
    const { code, message, status, refusal, retryable, retryAfterMs, streamed } = this;
    return { code, message, status, refusal, retryable, retryAfterMs, streamed };
  }
}

/** The message of anything that was thrown. */
export function messageOf(thrown: unknown): string {
  const message = (thrown as { message?: unknown } | null | undefined)?.message;
  return typeof message === 'string' ? message : String(thrown);
}

/** Keeps an `AgentError` as it is, and makes anything else the cause of one: "`what` failed: …". */
export function toAgentError(thrown: unknown, code: ErrorCode, what: string): AgentError {
  if (thrown instanceof AgentError) return thrown;
  return new AgentError(code, `${what} failed: ${messageOf(thrown)}`, { cause: thrown });
}

/** Undoes `toJSON`, for an error that has been through a checkpoint. */
export function revived(error: AgentError | ReturnType<AgentError['toJSON']>): AgentError {
  if (error instanceof AgentError) return error;
  const { code, message, ...details } = error;
  return new AgentError(code, message, details);
}

/** For the `catch` of importing a package that users install only if they need it. */
export function missing(packages: string, user: string): (cause: unknown) => never {
  return (cause) => {
    const problem = `${user} could not load a package that it needs (${messageOf(cause)})`;
    throw new AgentError('missing_dependency', `${problem}. Run: npm install ${packages}`, { cause });
  };
}

/** Refuses a mistake in a definition. */
export function demand(condition: unknown, problem: string): asserts condition {
  if (!condition) throw new AgentError('invalid_definition', problem);
}

/** Names in quotes, for a message that lists what would be valid. */
export function listed(names: Iterable<string>): string {
  return Array.from(names, (name) => `"${name}"`).join(', ') || 'none';
}

/** Refuses a setting that is not a whole number from `least` up. */
export function demandCount(value: unknown, what: string, least = 1): void {
  demand(
    typeof value === 'number' && Number.isInteger(value) && value >= least,
    `${what} must be a whole number from ${least} up, not ${value}.`,
  );
}

/** The error of a run whose signal has aborted. */
export function cancelled(signal: AbortSignal | undefined): AgentError {
  return new AgentError('cancelled', 'The run was cancelled.', { cause: signal?.reason });
}

/** Whether a model's provider has objected to what it was sent. */
export function isRefusal({ code, status = 0, refusal }: AgentError): boolean {
  return refusal ? refusal === 'request' : code === 'filtered' || [400, 413, 415, 422].includes(status);
}
