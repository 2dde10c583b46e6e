import {
  ApplicationFailure,
  allHandlersFinished,
  CancellationScope,
  condition,
  continueAsNew,
  currentUpdateInfo,
  defineQuery,
  defineSignal,
  defineUpdate,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { AnyStateMachine } from 'xstate';
import { demandOptions } from '../../core/definition.ts';
import { AgentError, demandCount, toAgentError } from '../../core/error.ts';
import type { Limits } from '../../core/limits.ts';
import type { StoredSession } from '../../sessions/store.ts';
import { HeldSession } from './held-session.ts';
import { hasRoom, performByActivity } from './perform.ts';
import { bytesOf, CANCEL, CONTINUING, MAX_PAYLOAD, type Page, pageOf, REFUSED, SESSION, toThrown } from './protocol.ts';
import { applyUpdate, UPDATES } from './updates.ts';

export interface TemporalWorkflowOptions {
  limits?: Partial<Limits>;
  /** How long after a worker dies its tasks count as lost. Default 10,000. */
  leaseMs?: number;
  /** How long a session rests before it continues as new, which frees it from this version of the flow. Default 60,000. */
  idleMs?: number;
}

export interface SessionStart {
  sessionId: string;
  /** From the run before: the session, and the ids of its last updates. */
  stored?: StoredSession;
  handled?: string[];
}

/** Temporal lets a workflow have this many updates in flight, so a client can be sending no older one again. */
const IN_FLIGHT = 10;

/** The Temporal workflow that holds one session of `flow`. Export it from the worker's workflows file. */
export function temporalWorkflow(
  flow: AnyStateMachine,
  options: TemporalWorkflowOptions = {},
): (start: SessionStart) => Promise<void> {
  demandOptions(options, ['limits', 'leaseMs', 'idleMs'], 'temporalWorkflow');
  const { limits, leaseMs = 10_000, idleMs = 60_000 } = options;
  demandCount(leaseMs, 'leaseMs');
  demandCount(idleMs, 'idleMs');

  return async ({ sessionId, stored, handled = [] }) => {
    const session = new HeldSession(sessionId, flow, { limits, perform: performByActivity(flow, leaseMs) });
    if (stored) await session.restore(stored);
    let seen = handled.length;
    const cancelAll = serve(session, handled);
    const isStirred = (): boolean => handled.length > seen;
    try {
      for (;;) {
        await condition(() => isStirred() && allHandlersFinished());
        if (!allHandlersFinished()) continue;
        if (!session.stored) return;
        seen = handled.length;
        // Too large to carry over. It stays here, to be read.
        if (session.bytes > MAX_PAYLOAD) continue;
        if (!workflowInfo().continueAsNewSuggested) await condition(isStirred, idleMs);
        if (!isStirred()) break;
      }
    } catch (cancellation) {
      cancelAll();
      await CancellationScope.nonCancellable(() => condition(allHandlersFinished));
      throw cancellation;
    }
    await continueAsNew({ sessionId, stored: session.stored, handled: handled.slice(-IN_FLIGHT) });
  };
}

/** Answers the session's updates, signal and query, and adds each update's id to `handled`. Gives what cancels all. */
function serve(session: HeldSession, handled: string[]): () => void {
  const turns = new Map<string, AbortController>();
  // A cancellation may overtake its update.
  const turnOf = (id: string): AbortController =>
    turns.get(id) ?? (turns.set(id, new AbortController()).get(id) as AbortController);

  setHandler(defineQuery<Page, [number?]>(SESSION), (offset) => pageOf(JSON.stringify(session.view() ?? null), offset));
  setHandler(defineSignal<[string]>(CANCEL), (id) => turnOf(id).abort());
  for (const name of UPDATES) {
    const handle = async (given: unknown): Promise<unknown> => {
      const id = currentUpdateInfo()?.id as string;
      handled.push(id);
      try {
        // Only the turn's signal cancels its activities, so that the charts hear of it first.
        return await CancellationScope.nonCancellable(() => applyUpdate(session, name, given, turnOf(id).signal));
      } catch (error) {
        throw refusal(toAgentError(error, 'invalid_input', `The update "${name}"`));
      } finally {
        turns.delete(id);
      }
    };
    setHandler(defineUpdate<unknown, [unknown]>(name), handle, { validator: (_) => admit(session, name, handled) });
  }
  return () => {
    for (const turn of turns.values()) turn.abort();
  };
}

/** What it refuses leaves nothing in the history. */
function admit({ id, bytes }: HeldSession, update: string, handled: readonly string[]): void {
  if (handled.includes(currentUpdateInfo()?.id as string)) {
    throw refusal(new AgentError('invalid_input', `Session "${id}" has had this update already. See getSession.`));
  }
  if (bytes <= MAX_PAYLOAD) {
    // Updates that kept overlapping would never let it continue as new.
    if (workflowInfo().continueAsNewSuggested && !allHandlersFinished())
      throw ApplicationFailure.retryable('The session is about to continue as new. Send this again.', CONTINUING);
  } else if (update === 'run' || (update !== 'deleteSession' && !hasRoom(1))) {
    const problem = `Session "${id}" is ${bytes} bytes of JSON, and the limit on Temporal is ${MAX_PAYLOAD}`;
    const advice = 'Read it with getSession, and pass what is still needed to createSession';
    throw refusal(new AgentError('limit_exceeded', `${problem}. ${advice}.`));
  }
}

/** Any other kind of error would fail the workflow's task, and not the update. */
function refusal(error: AgentError): ApplicationFailure {
  const thrown = toThrown(error);
  const fits = bytesOf(JSON.stringify(thrown)) <= MAX_PAYLOAD;
  const details = fits ? thrown : { ...error.toJSON(), message: error.message.slice(0, 10_000) };
  // Temporal's codecs encrypt details but not messages.
  return Object.assign(ApplicationFailure.nonRetryable(error.code, REFUSED, details), { stack: '' });
}
