import { CancellationScope, condition, continueAsNew, isCancellation, workflowInfo } from '@temporalio/workflow';
import type { AnyStateMachine } from 'xstate';
import { demandOptions } from '../../core/definition.ts';
import { demandCount } from '../../core/error.ts';
import type { Limits } from '../../core/limits.ts';
import type { StoredSession } from '../../sessions/store.ts';
import { HeldSession } from './held-session.ts';
import { performByActivity } from './perform.ts';
import { MAX_PAYLOAD } from './protocol.ts';
import { Requests } from './requests.ts';

export interface TemporalWorkflowOptions {
  limits?: Partial<Limits>;
  /** How long after a worker dies its tasks count as lost. Default 10,000. */
  leaseMs?: number;
  /** How long a session rests before it continues as new, which frees it from this version of the flow. Default 60,000. */
  idleMs?: number;
  /** Lets `listPending` find its sessions. The namespace has to have the search attribute `AgentchartInbox`. */
  inbox?: boolean;
}

export interface SessionStart {
  sessionId: string;
  /** From the run before: the session, and the ids of its last updates. */
  stored?: StoredSession;
  handled?: string[];
  /** When to try again a run that was due, and that the flow could not resume. */
  retryAt?: number;
}

/** Temporal allows a workflow this many updates in flight, so no update older than these can be sent again. */
const IN_FLIGHT = 10;

/** The Temporal workflow that holds one session of `flow`. Export it from the worker's workflows file. */
export function temporalWorkflow(
  flow: AnyStateMachine,
  options: TemporalWorkflowOptions = {},
): (start: SessionStart) => Promise<void> {
  demandOptions(options, ['limits', 'leaseMs', 'idleMs', 'inbox'], 'temporalWorkflow');
  const { limits, leaseMs = 10_000, idleMs = 60_000, inbox = false } = options;
  demandCount(leaseMs, 'leaseMs');
  demandCount(idleMs, 'idleMs');

  return async ({ sessionId, stored, handled = [], retryAt = 0 }) => {
    const session = new HeldSession(sessionId, flow, { limits, perform: performByActivity(flow, leaseMs) });
    if (stored) await session.restore(stored);
    let seen = handled.length;
    const requests = new Requests(session, handled, inbox);
    const hasNewRequest = (): boolean => handled.length > seen;
    let stuckUntil: number | undefined;
    const onStuck = (): void => {
      stuckUntil = Date.now() + idleMs;
    };
    keepTime(session, requests, retryAt, onStuck).catch((error) => isCancellation(error) || Promise.reject(error));
    try {
      for (;;) {
        await condition(() => hasNewRequest() && requests.areDone);
        if (!requests.areDone) continue;
        if (!session.stored) return;
        seen = handled.length;
        // A session that is too large to pass to the next run stays in this one, where it can still be read.
        if (session.bytes > MAX_PAYLOAD) continue;
        // After a refused resume it continues as new at once, since this history would not replay on a mended flow.
        if (!workflowInfo().continueAsNewSuggested && !stuckUntil)
          await condition(() => hasNewRequest() || stuckUntil !== undefined, idleMs);
        if (!hasNewRequest()) break;
      }
    } catch (cancellation) {
      requests.cancelAll();
      await CancellationScope.nonCancellable(() => condition(() => requests.areDone));
      throw cancellation;
    }
    await continueAsNew({ sessionId, stored: session.stored, handled: handled.slice(-IN_FLIGHT), retryAt: stuckUntil });
  };
}

/** Does what `runner.wake` does elsewhere, with a Temporal timer. It stops at a due run that the flow cannot resume. */
async function keepTime(session: HeldSession, requests: Requests, retryAt: number, onStuck: () => void): Promise<void> {
  for (let count = 0; ; count++) {
    const { dueAt } = session;
    const hasMoved = (): boolean => session.dueAt !== dueAt;
    if (dueAt === undefined) await condition(hasMoved);
    else if (!(await condition(hasMoved, Math.max(1, Math.max(dueAt, retryAt) - Date.now())))) {
      const isTaken = await requests.unawaited('resume', {}, `timer ${count}`);
      if (!isTaken && !hasMoved()) return onStuck();
    }
  }
}
