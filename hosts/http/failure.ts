import { AgentError, type ErrorCode } from '../../core/error.ts';

/** What a client is told of a failure. */
interface Failure {
  status: number;
  code: string;
  message: string;
}

const REFUSAL = Symbol('refusal');

/** A fault in the request, to be thrown. Its message goes to the client. */
export function refusal(status: number, code: string, message: string): Error {
  return Object.assign(new Error(message), { [REFUSAL]: { status, code, message } });
}

const NOT_PENDING = {
  status: 409,
  code: 'not_pending',
  message: 'This thread does not wait for that. Send a user message, or answer an interrupt that is still open.',
};

/** The engine's own messages name sessions, tools and providers, and quote whatever was thrown. */
const EXPLAINED: Partial<Record<ErrorCode, string>> = {
  limit_exceeded: 'The run went over a limit.',
  timeout: 'The run took too long.',
  filtered: 'The request or the reply was filtered.',
  truncated: 'The reply was cut short.',
  chart_changed: 'This run can no longer be resumed. Cancel its interrupts and send a new message.',
};

/** Puts a failure in words that are safe to send. One that is not the client's doing goes to `report`. */
export function failureOf(error: unknown, report: (error: unknown) => void): Failure {
  if (error instanceof Error && REFUSAL in error) return error[REFUSAL] as Failure;
  const code = error instanceof AgentError ? error.code : undefined;
  if (code === 'not_pending' || code === 'session_not_found') return NOT_PENDING;
  if (code === 'invalid_answer') return { status: 400, code, message: (error as AgentError).message };
  if (code === 'cancelled') return { status: 400, code, message: 'The run was cancelled.' };
  report(error);
  const message = code && EXPLAINED[code];
  return message ? { status: 500, code, message } : { status: 500, code: 'internal_error', message: 'The run failed.' };
}
