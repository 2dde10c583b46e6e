import {
  ActivityCancellationType,
  type ActivityFailure,
  ApplicationFailure,
  CancellationScope,
  condition,
  defineQuery,
  scheduleActivity,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { AnyStateMachine } from 'xstate';
import { AgentError, demand, messageOf } from '../../core/error.ts';
import { frozen, isRecord } from '../../core/json.ts';
import type { Task } from '../../core/task.ts';
import type { Perform } from '../../turn/turn.ts';
import { activityNames } from './activity-names.ts';
import { bytesOf, fromThrown, INPUT, MAX_PAYLOAD, type Page, pageOf, type TaskReply } from './protocol.ts';

/** A larger input stays out of the history: its activity queries for it. */
const MAX_INLINE = 8000;
/** Temporal terminates a workflow at 51,200 events or 50 MiB. The rest is room to end the turn. */
const MAX_HISTORY = { events: 48_000, bytes: 46_000_000 };
/** The worker enforces a task's own timeout. The activity gets this much more, for the work around the task. */
const TIMEOUT_MARGIN_MS = 60_000;
/** How many workers may die under a task that is safe to repeat. */
const ATTEMPTS = 5;

/** Whether the history can take this many results of the largest size. */
export function hasRoom(results: number): boolean {
  const { historyLength, historySize } = workflowInfo();
  return historyLength < MAX_HISTORY.events && historySize + results * MAX_PAYLOAD <= MAX_HISTORY.bytes;
}

/** Runs the tasks of `flow` as activities of the current workflow. */
export function performByActivity(flow: AnyStateMachine, leaseMs: number): Perform {
  const names = activityNames(flow);
  const inputs = new Map<number, string>();
  let count = 0;
  setHandler(defineQuery<Page, [number, number]>(INPUT), (held, offset) => {
    const json = inputs.get(held);
    if (json === undefined) throw new Error('The task is over.');
    return pageOf(json, offset);
  });

  async function perform(task: Task, input: unknown): Promise<unknown> {
    const name = names.get(task);
    demand(name, `No worker can find the ${task.kind} "${task.name}". Register its machine in setup({ actors }).`);
    // A task starts only when the history has room for its result and for those of the tasks that are running.
    const isAnswerable = (): boolean => !inputs.size || hasRoom(inputs.size + 1);
    while (!isAnswerable()) await condition(isAnswerable);
    if (!hasRoom(1)) {
      const problem = `The turn has filled its Temporal history, so the ${task.kind} "${task.name}" was not started`;
      throw new AgentError('limit_exceeded', `${problem}. Split the work into several turns.`);
    }
    const [held, json] = [++count, JSON.stringify(input)];
    inputs.set(held, json);
    const reply = await scheduleActivity<TaskReply>(name, [bytesOf(json) > MAX_INLINE ? { held } : { input }], {
      startToCloseTimeout: task.timeoutMs + TIMEOUT_MARGIN_MS,
      heartbeatTimeout: leaseMs,
      cancellationType: ActivityCancellationType.TRY_CANCEL,
      // A model call is retried by its chart, which counts it.
      retry: { maximumAttempts: task.once || task.kind === 'model' ? 1 : ATTEMPTS },
    })
      .catch((failure: ActivityFailure) => Promise.reject(lost(task, name, failure)))
      .finally(() => inputs.delete(held));
    if ('error' in reply) throw fromThrown(reply.error);
    // As a local task does, it gives frozen values in an object that the caller may change.
    return isRecord(reply.value) ? { ...frozen(reply.value) } : frozen(reply.value);
  }

  return (task, input, { signal }) => {
    const scope = new CancellationScope();
    signal.addEventListener('abort', () => scope.cancel());
    return scope.run(() => perform(task, input));
  };
}

/** The error for a task whose activity failed, which happens only if no worker saw the task through. */
function lost(task: Task, name: string, failure: ActivityFailure): AgentError {
  const { cause = failure } = failure;
  if (cause instanceof ApplicationFailure && cause.type === 'NotFoundError') {
    const problem = `The worker has no activity "${name}"`;
    return new AgentError('invalid_definition', `${problem}. Give temporalPlugin the same flow as temporalWorkflow.`);
  }
  const message = `The worker was lost while it ran the ${task.kind} "${task.name}" (${messageOf(cause)}).`;
  if (task.once) return new AgentError('unknown_outcome', message);
  return task.kind === 'model'
    ? new AgentError('model_error', message, { retryable: true })
    : new AgentError('timeout', message);
}
