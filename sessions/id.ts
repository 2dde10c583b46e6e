import { AgentError } from '../core/error.ts';

const MAX_ID_LENGTH = 256;

/** Refuses an id that some store could not keep. */
export function checkedId(id: unknown, what: string): string {
  if (typeof id === 'string' && id && id.length <= MAX_ID_LENGTH && !/[\p{Cc}\p{Cs}]/u.test(id)) return id;
  throw new AgentError(
    'invalid_input',
    `A ${what} is a string of 1 to ${MAX_ID_LENGTH} characters, none of them control characters.`,
  );
}
