import type { ApplicationFailure, Client, WorkflowHandle, WorkflowUpdateHandle } from '@temporalio/client';
import type { AnyStateMachine } from 'xstate';
import { demandOptions } from '../../core/definition.ts';
import { AgentError, cancelled, demand, messageOf } from '../../core/error.ts';
import { importedHistory, userParts } from '../../core/history.ts';
import { frozenJson } from '../../core/json.ts';
import { givenWrites } from '../../core/state-access.ts';
import type { StateOf } from '../../machines/types.ts';
import type { Runner } from '../../runner/runner.ts';
import { type AsUser, asSeenBy, checkedCaller, demandOwner } from '../../runner/sessions.ts';
import { checkedId } from '../../sessions/id.ts';
import { holding } from '../../sessions/lease.ts';
import { memoryStore } from '../../sessions/stores/memory.ts';
import type { TemporalSession } from './held-session.ts';
import { inboxOn } from './inbox.ts';
import { missingSdk } from './missing-sdk.ts';
import {
  CANCEL,
  type Caller,
  CONTINUING,
  fitting,
  fromPages,
  fromThrown,
  REFUSED,
  SESSION,
  type Thrown,
  type Updates,
} from './protocol.ts';

export interface TemporalRunnerOptions {
  /** The name under which the worker's workflows file exports the `temporalWorkflow`. */
  workflow: string;
  taskQueue: string;
}

/** The methods of a `Runner` that work when each session is a Temporal workflow. */
export interface TemporalRunner<M extends AnyStateMachine = AnyStateMachine>
  extends Pick<Runner<M>, 'run' | 'resume' | 'send' | 'listPending' | 'createSession' | 'abandon' | 'deleteSession'> {
  /** Answers at once, even in the middle of a turn. */
  getSession(sessionId: string, as?: AsUser): Promise<TemporalSession<StateOf<M>> | undefined>;
}

/** How long to wait for a cancelled turn's partial result. There may be no worker to give it. */
const CANCEL_GRACE_MS = 2000;
const RESEND_MS = 250;
const ANSWERS = { what: 'An answer', code: 'invalid_answer' } as const;
const EVENT = { what: 'The event', code: 'invalid_input' } as const;

/** Runs turns on Temporal. A session is the workflow `${workflow}/${sessionId}`. Failures reject with an `AgentError`. */
export function temporalRunner<M extends AnyStateMachine = AnyStateMachine>(
  client: Client,
  options: TemporalRunnerOptions,
): TemporalRunner<M> {
  demandOptions(options ?? {}, ['workflow', 'taskQueue'], 'temporalRunner');
  demand(options?.workflow && options.taskQueue, 'temporalRunner needs a Temporal client and { workflow, taskQueue }.');
  const { workflow, taskQueue } = options;
  const idOf = (sessionId: string): string => `${workflow}/${checkedId(sessionId, 'sessionId')}`;
  const handleOf = (sessionId: string): WorkflowHandle => client.workflow.getHandle(idOf(sessionId));

  // Requests may overtake one another, so a session's updates wait in line here. Nothing is put in this store.
  const line = { store: memoryStore(), leaseMs: 0 };

  async function update<Name extends keyof Updates>(
    name: Name,
    sessionId: string,
    given: Updates[Name],
    signal?: AbortSignal,
  ): Promise<never> {
    const workflowId = idOf(sessionId);
    const args: [unknown] = [fitting(given, `What was passed to ${name}`, 'Pass large files as { fileData }')];
    const request = { args, updateId: crypto.randomUUID(), waitForStage: 'ACCEPTED' } as const;
    const start = async (): Promise<WorkflowUpdateHandle<unknown>> => {
      const { WithStartWorkflowOperation } = await import('@temporalio/client').catch(missingSdk);
      return name === 'run' || name === 'createSession'
        ? client.workflow.startUpdateWithStart(name, {
            ...request,
            startWorkflowOperation: new WithStartWorkflowOperation(workflow, {
              workflowId,
              taskQueue,
              args: [{ sessionId }],
              workflowIdConflictPolicy: 'USE_EXISTING',
            }),
          })
        : handleOf(sessionId).startUpdate(name, request);
    };
    const cancel = (): Promise<void> => handleOf(sessionId).signal(CANCEL, request.updateId);
    const send = (): Promise<unknown> => cancellable(start, cancel, signal).catch((error) => rethrow(error, sessionId));
    return (await holding(line, sessionId, { signal, admit() {} }, send)) as never;
  }

  const runner: TemporalRunner = {
    async run(message, turn = {}) {
      demandOptions(turn, ['sessionId', 'userId', 'state', 'messageId', 'replaces', 'signal'], 'A turn');
      const { sessionId = crypto.randomUUID(), userId, state, messageId, replaces, signal } = turn;
      // Checked here too, since JSON would turn what is refused into something else.
      const unset = state && givenWrites(state).flatMap(({ key, value }) => (value === undefined ? key : []));
      return await update(
        'run',
        sessionId,
        { message: userParts(message), userId, state, unset, messageId, replaces },
        signal,
      );
    },
    resume: async (sessionId, answers, as = {}) =>
      update(
        'resume',
        sessionId,
        { ...callerOf(as, 'resume', ['by', 'signal']), answers: frozenJson(answers, ANSWERS), by: as.by },
        as.signal,
      ),
    send: async (sessionId, event, as = {}) =>
      update(
        'send',
        sessionId,
        { ...callerOf(as, 'send', ['by', 'signal']), event: frozenJson(event, EVENT), by: as.by },
        as.signal,
      ),
    listPending: inboxOn(client, workflow, (sessionId) => runner.getSession(sessionId)),
    async createSession(options = {}) {
      const given = checkedCaller(options, 'createSession', ['sessionId', 'state', 'history']);
      const { sessionId = crypto.randomUUID(), userId, state = {}, history = [] } = given;
      givenWrites(state);
      return await update('createSession', sessionId, { userId, state, history: importedHistory(history) });
    },
    abandon: async (sessionId, as = {}) => update('abandon', sessionId, callerOf(as, 'abandon')),
    deleteSession: async (sessionId, as = {}) =>
      update('deleteSession', sessionId, callerOf(as, 'deleteSession')).catch(unlessNotFound),
    async getSession(sessionId, as = {}) {
      checkedCaller(as, 'getSession');
      const handle = handleOf(sessionId);
      const json = await fromPages((offset) => handle.query(SESSION, offset))
        .catch((error) => rethrow(error, sessionId))
        .catch(unlessNotFound);
      if (!json) return undefined;
      const session = json as TemporalSession;
      demandOwner(session, as);
      return asSeenBy(as, session);
    },
  };
  return runner as TemporalRunner<M>;
}

/** Sends an update until it is taken, and gives its result. */
async function cancellable(
  start: () => Promise<WorkflowUpdateHandle<unknown>>,
  cancel: () => Promise<void>,
  signal: AbortSignal | undefined,
): Promise<unknown> {
  const send = async (): Promise<unknown> => {
    if (signal?.aborted) throw cancelled(signal);
    const handle = await patiently(start, signal);
    // A cancellation from before the workflow existed has reached no one.
    if (signal?.aborted) await cancel();
    return patiently(() => handle.result(), signal).catch(async (error) => {
      if (failureOf(error)?.type !== CONTINUING) throw error;
      await new Promise((resolve) => setTimeout(resolve, RESEND_MS));
      return send();
    });
  };
  if (!signal) return send();
  return new Promise((resolve, reject) => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const abort = (): void => {
      cancel().catch(() => {});
      timer = setTimeout(reject, CANCEL_GRACE_MS, cancelled(signal));
    };
    signal.addEventListener('abort', abort);
    send()
      .then(resolve, reject)
      .finally(() => {
        clearTimeout(timer);
        signal.removeEventListener('abort', abort);
      });
  });
}

/**
 * A busy server may let a call time out while its update goes on, and the SDK does not try again. Asking again is safe,
 * since an update has an id. A call that fails at once has passed the caller's own deadline.
 */
async function patiently<T>(call: () => Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  const startedAt = Date.now();
  try {
    return await call();
  } catch (error) {
    const isTimeout = error instanceof Error && error.name === 'WorkflowUpdateRPCTimeoutOrCancelledError';
    if (!isTimeout || signal?.aborted || Date.now() - startedAt < RESEND_MS) throw error;
    return patiently(call, signal);
  }
}

function callerOf(as: AsUser, method: string, others?: string[]): Caller {
  return 'userId' in checkedCaller(as, method, others) ? { userId: as.userId ?? null } : {};
}

function failureOf(error: Error): ApplicationFailure | undefined {
  return error.cause as ApplicationFailure | undefined;
}

function rethrow(error: Error, sessionId: string): never {
  if (error instanceof AgentError) throw error;
  const failure = failureOf(error);
  if (failure?.type === REFUSED) throw fromThrown(failure.details?.[0] as Thrown);
  if (error.name === 'WorkflowNotFoundError')
    throw new AgentError('session_not_found', `There is no session "${sessionId}".`, { cause: error });
  throw new AgentError('store_failed', `Temporal failed: ${messageOf(failure ?? error)}`, { cause: error });
}

function unlessNotFound(error: AgentError): undefined {
  if (error.code !== 'session_not_found') throw error;
}
