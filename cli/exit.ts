import { type AgentError, messageOf } from '../core/error.ts';
import { printable, printableJson } from './printable.ts';

/** The command's exit statuses. */
export const EXIT = { ok: 0, failed: 1, usage: 2, paused: 3, cancelled: 130 } as const;

/** What the user is told of a failure. */
export interface CommandFailure {
  /** The code of an `AgentError`, or `error` for anything else. */
  code: string;
  message: string;
}

/** The user's project has its own copy of the class, so `instanceof AgentError` cannot tell. */
export function isAgentError(thrown: unknown): thrown is AgentError {
  return thrown instanceof Error && thrown.name === 'AgentError' && 'code' in thrown && 'toJSON' in thrown;
}

export function failureOf(thrown: unknown): CommandFailure {
  return { code: isAgentError(thrown) ? thrown.code : 'error', message: messageOf(thrown) };
}

/**
 * Prints an error, with its stack only under `DEBUG=agentchart`, and gives the exit status. With `json`, standard output
 * also gets a line in the place of a result.
 */
export function reportFailure(thrown: unknown, { json }: { json?: boolean } = {}): number {
  const { code, message } = failureOf(thrown);
  if (json) process.stdout.write(`${printableJson({ status: 'failed', error: { code, message } })}\n`);
  if (process.env.DEBUG?.includes('agentchart')) console.error(thrown);
  process.stderr.write(code === 'cancelled' ? 'Cancelled.\n' : `error: ${printable(message)}\n`);
  return code === 'cancelled' ? EXIT.cancelled : EXIT.failed;
}
