import type { Context } from '@temporalio/activity';
import type { BundlerPlugin, WorkerPlugin } from '@temporalio/worker';
import type { AnyStateMachine } from 'xstate';
import type { CodeInput } from '../../actors/tool-context.ts';
import { demandOptions, isMachine } from '../../core/definition.ts';
import { AgentError, demand } from '../../core/error.ts';
import type { Files } from '../../core/files.ts';
import { frozen } from '../../core/json.ts';
import { type Deps, type Task, timedOut } from '../../core/task.ts';
import { toolsIn } from '../../inspect/anatomy.ts';
import { rootOf } from '../../runner/root.ts';
import { depsOf, type Settings } from '../../runner/settings.ts';
import { activityNames } from './activity-names.ts';
import { missingSdk } from './missing-sdk.ts';
import { fitting, fromPages, INPUT, type TaskReply, type TaskRequest, toThrown } from './protocol.ts';

/** An activity hears of its cancellation in the reply to a heartbeat. */
const HEARTBEAT_MS = 1000;

/** A function for `deps` is called in the worker for each tool, step and callback. */
export type TemporalPluginOptions = Pick<Settings, 'deps'>;

function noFiles(): never {
  throw new AgentError('invalid_input', 'Sessions on Temporal keep no files. Use your own storage, through `deps`.');
}
const NO_FILES: Files = { save: noFiles, load: noFiles, list: noFiles };

/**
 * For the `plugins` of a Temporal worker, bundler or replayer. It adds an activity for each model, tool, step and
 * callback of these flows. What is loaded with `import()`, as `@google/genai` is, stays out of the workflow bundle.
 */
export function temporalPlugin(
  ...given: AnyStateMachine[] | [...AnyStateMachine[], TemporalPluginOptions]
): WorkerPlugin & BundlerPlugin {
  const last = given.at(-1);
  const settings = last && !isMachine(last) ? last : undefined;
  demandOptions(settings ?? {}, ['deps'], 'temporalPlugin');
  const flows = [...given].filter(isMachine);
  demand(flows.length === given.length - (settings ? 1 : 0), 'temporalPlugin takes flows, and then its options.');
  const names = flows.map((flow) => rootOf(flow).name);
  const twice = names.find((name, at) => names.indexOf(name) !== at);
  demand(!twice, `temporalPlugin was given two flows named "${twice}". Rename one.`);
  const remote = flows.flatMap(toolsIn).find(({ isRemote }) => isRemote);
  demand(
    !remote,
    `The tool "${remote?.name}" comes from mcpTools(), which cannot run in Temporal's sandbox. Declare it with tool(), and load the MCP tools inside its \`execute\`.`,
  );
  return {
    name: 'agentchart',
    configureBundler: (options) => ({
      ...options,
      webpackConfigHook(config) {
        Object.assign(config.module?.parser?.javascript as object, { import: false });
        return options.webpackConfigHook?.(config) ?? config;
      },
    }),
    async configureWorker(options) {
      const { Context } = await import('@temporalio/activity').catch(missingSdk);
      const activities: Record<string, unknown> = { ...options.activities };
      for (const [task, name] of flows.flatMap((flow) => [...activityNames(flow)])) {
        demand(!activities[name], `The worker has two activities named "${name}". Rename one of the flows.`);
        activities[name] = (request: TaskRequest) => runActivity(task, request, Context.current(), settings);
      }
      return { maxHeartbeatThrottleInterval: HEARTBEAT_MS, ...options, activities };
    },
  };
}

async function runActivity(
  task: Task,
  request: TaskRequest,
  context: Context,
  settings: TemporalPluginOptions = {},
): Promise<TaskReply> {
  const { info, cancellationSignal } = context;
  const beatMs = Math.min(HEARTBEAT_MS, (info.heartbeatTimeoutMs ?? Infinity) / 3);
  const heartbeat = setInterval(() => context.heartbeat(), beatMs);
  try {
    const input = 'held' in request ? await heldInput(request.held, context) : request.input;
    cancellationSignal.throwIfAborted();
    try {
      const value = await runInTime(task, cancellationSignal, async (signal) => {
        if (task.kind === 'model') return task.run(input, { signal });
        const deps = await depsFor(input as CodeInput, settings, context);
        signal.throwIfAborted();
        return task.run(frozen(input), { signal, deps, files: NO_FILES });
      });
      const what = `The ${task.kind} "${task.name}" ran, but its result`;
      return { value: fitting(value, what, 'Keep large data elsewhere, and pass a reference to it') };
    } catch (error) {
      // A task that a stopping worker has cut short has not failed: what it did is unknown.
      cancellationSignal.throwIfAborted();
      const thrown = toThrown(error);
      return { error: { ...thrown, message: thrown.message.slice(0, 100_000), result: undefined } };
    }
  } finally {
    clearInterval(heartbeat);
  }
}

/** If `deps` fails, only the worker's log says why. The message could hold a secret, which the model must not get. */
function depsFor({ sessionId, userId }: CodeInput, settings: Settings, { log }: Context): Promise<Deps | undefined> {
  return depsOf(settings, sessionId, userId).catch((error) => {
    log.error('agentchart could not get `deps`.', { error });
    throw new AgentError('callback_failed', "`deps` failed, so nothing was run. The worker's log says why.");
  });
}

/** Queries the workflow for an input that was too large to put in its history. */
function heldInput(held: number, { client, info }: Context): Promise<unknown> {
  demand(info.workflowExecution, "Only a session's workflow can start agentchart's activities.");
  const { workflowId, runId } = info.workflowExecution;
  const workflow = client.workflow.getHandle(workflowId, runId);
  return fromPages((offset) => workflow.query(INPUT, held, offset));
}

async function runInTime(
  task: Task,
  cancellation: AbortSignal,
  run: (signal: AbortSignal) => Promise<unknown>,
): Promise<unknown> {
  const timeout = new AbortController();
  const late = Promise.withResolvers<never>();
  const timer = setTimeout(() => {
    const error = timedOut(task);
    late.reject(error);
    timeout.abort(error);
  }, task.timeoutMs);
  try {
    return await Promise.race([late.promise, run(AbortSignal.any([cancellation, timeout.signal]))]);
  } finally {
    clearTimeout(timer);
  }
}
