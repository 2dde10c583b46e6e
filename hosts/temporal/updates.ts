import { AgentError } from '../../core/error.ts';
import type { AsUser } from '../../runner/sessions.ts';
import { demandUnshared, type HeldSession } from './held-session.ts';
import { type Caller, fitting, type Updates } from './protocol.ts';

type Handlers = {
  [Name in keyof Updates]: (session: HeldSession, given: Updates[Name], signal: AbortSignal) => Promise<unknown>;
};

const HANDLERS: Handlers = {
  run({ runner, id }, { message, userId, state, unset = [], messageId, replaces }, signal) {
    const writes = { ...state, ...Object.fromEntries(unset.map((key) => [key, undefined])) };
    demandUnshared(Object.keys(writes), userId);
    return runner.run(message, { sessionId: id, userId, state: state && writes, messageId, replaces, signal });
  },
  resume: ({ runner, id }, given, signal) =>
    runner.resume(id, given.answers, { ...asUser(given), by: given.by, signal }),
  send: ({ runner, id }, given, signal) => runner.send(id, given.event, { ...asUser(given), by: given.by, signal }),
  createSession({ runner, id }, { userId, state, history }) {
    demandUnshared(Object.keys(state ?? {}), userId);
    return runner.createSession({ sessionId: id, userId, state, history });
  },
  abandon: ({ runner, id }, given) => runner.abandon(id, asUser(given)),
  deleteSession: ({ runner, id }, given) => runner.deleteSession(id, asUser(given)),
};

export const UPDATES = Object.keys(HANDLERS) as (keyof Updates)[];

/** Calls the runner's method of this name, and gives a result that fits a payload. */
export async function applyUpdate(
  session: HeldSession,
  name: keyof Updates,
  given: unknown,
  signal: AbortSignal,
): Promise<unknown> {
  let dropped: string[] = [];
  const result = await HANDLERS[name](session, given as never, signal).finally(() => {
    dropped = session.dropped.splice(0);
  });
  try {
    demandUnshared(dropped, session.stored?.userId);
    return fitting(result, 'The turn is saved, but its result', 'Read it with getSession');
  } catch (error) {
    // The turn has been saved all the same, so the caller is told what it did.
    throw error instanceof AgentError ? Object.assign(error, { result }) : error;
  }
}

function asUser(caller: Caller): AsUser {
  return 'userId' in caller ? { userId: caller.userId ?? undefined } : {};
}
