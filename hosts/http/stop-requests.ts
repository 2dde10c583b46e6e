import { AgentError } from '../../core/error.ts';
import type { Runner } from '../../runner/runner.ts';
import { polling } from './polling.ts';

// A request to stop a turn may reach a process other than the one that runs it, and the store is all that they share.
// The request is left there as an empty session, which the running process looks for once a second.

/** The `userId` that those sessions are filed under, so that one indexed query finds them all. Their ids start with it. */
const STOP_REQUESTS = 'agentchart:stop';
export const STOP_POLL_MS = 1000;
/** A request that nobody has taken by then is withdrawn. */
const PATIENCE_MS = 10_000;

/** Asks the process that is running a session's turn to stop it. Gives `false` if the turn is still running after all. */
export async function stopElsewhere(runner: Runner, sessionId: string): Promise<boolean> {
  const id = await requestIdOf(sessionId);
  await runner.deleteSession(id);
  await runner.createSession({ sessionId: id, userId: STOP_REQUESTS }).catch((error) => {
    if (!(error instanceof AgentError && error.code === 'session_exists')) throw error;
  });
  try {
    for await (const _ of polling(AbortSignal.timeout(PATIENCE_MS)))
      if ((await runner.getSession(sessionId))?.status !== 'running') return true;
    return false;
  } finally {
    await runner.deleteSession(id);
  }
}

/** Those of the sessions that another process has asked to stop. Deletes any request whose own process has died. */
export async function askedToStop(runner: Runner, sessionIds: readonly string[]): Promise<string[]> {
  if (!sessionIds.length) return [];
  const { sessions } = await runner.listSessions({ userId: STOP_REQUESTS, after: STOP_REQUESTS, limit: 1000 });
  const requests = new Set<string>();
  for (const { id, updatedAt } of sessions.filter(({ id }) => id.startsWith(STOP_REQUESTS))) {
    if (Date.now() - updatedAt < 2 * PATIENCE_MS) requests.add(id);
    else await runner.deleteSession(id);
  }
  const requestIds = requests.size ? await Promise.all(sessionIds.map(requestIdOf)) : [];
  return sessionIds.filter((_, at) => requests.has(requestIds[at] ?? ''));
}

/** The id of a session's stop request. It holds a digest, because the session's own id may be of the greatest length. */
async function requestIdOf(sessionId: string): Promise<string> {
  const digest = await crypto.subtle.digest('SHA-256', new TextEncoder().encode(sessionId));
  return `${STOP_REQUESTS}:${new Uint8Array(digest).toHex()}`;
}
