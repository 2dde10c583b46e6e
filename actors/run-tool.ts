import { entriesOf } from '../callbacks/hooks.ts';
import { callPure } from '../core/call-pure.ts';
import type { Definition } from '../core/definition.ts';
import { callKey } from '../core/digest.ts';
import { AgentError, messageOf } from '../core/error.ts';
import { DEFAULT_TIMEOUT_MS } from '../core/limits.ts';
import { parseRepairing, type Repaired } from '../core/repair.ts';
import type { Write } from '../core/state.ts';
import { stateValue } from '../core/state-access.ts';
import { andThen, isThenable, type Task } from '../core/task.ts';
import type { Tool } from '../tools/tool.ts';
import type { CallResult } from '../turn/journal.ts';
import { takeLateResult } from '../turn/late-results.ts';
import type { EffectOutput } from '../turn/place.ts';
import { type BatchCall, report } from '../turn/tool-results.ts';
import { NO_DEPS } from '../turn/turn.ts';
import { ownerOf } from './await-input.ts';
import { type Effect, effect, type Job, type StubCode } from './effect.ts';
import { type OnceWork, performOnce } from './run-once.ts';
import { CodeContext, type CodeInput, checkCodeResult, codeInput, marked } from './tool-context.ts';

export type ToolTask = Task<CodeInput & { args: Record<string, unknown> }, CallResult>;

/** The arguments as the tool takes them, or what the model is told about them. */
export function parseArgs(
  { name, parameters }: Tool,
  args: unknown,
): Repaired<unknown> | PromiseLike<Repaired<unknown>> {
  if (!parameters) return { value: {} };
  const explain = (parsed: Repaired<unknown>): Repaired<unknown> =>
    parsed.problem ? { problem: `Invalid arguments for "${name}": ${parsed.problem}.` } : parsed;
  const parsed = parseRepairing(parameters, args);
  // A check that throws, as `new URL` does, has found the arguments invalid.
  return isThenable(parsed) ? parsed.catch((error) => ({ problem: messageOf(error) })).then(explain) : explain(parsed);
}

function toolTask(tool: Tool, { name: agent, stateShape }: Definition): ToolTask {
  const { name, execute, ends, timeoutMs = DEFAULT_TIMEOUT_MS } = tool;
  const by = { tool: name };
  const what = `"${name}" ran, but its result`;
  // The tool has run, so its writes stay even if what it returned cannot be used.
  const resultOf = (code: CodeContext, value: unknown): CallResult => {
    try {
      return code.result(value, what, ends);
    } catch (error) {
      return { error: messageOf(error), writes: code.writes };
    }
  };
  const run: ToolTask['run'] = (input, call) =>
    !isOffered(tool, input, call.deps)
      ? refusal(name)
      : andThen(parseArgs(tool, input.args), ({ value: args, problem }): CallResult | PromiseLike<CallResult> => {
          if (problem) return { error: problem, mistake: true };
          const code = new CodeContext(input, call, tool.stateShape ?? stateShape, by);
          return andThen(code.drained(execute?.(args, code)), (value) => resultOf(code, value));
        });
  return { kind: 'tool', id: `${agent}/tool/${name}`, name, timeoutMs, once: !tool.idempotent, run };
}

/** Whether a tool's `when` holds. */
export function isOffered(
  { name, when }: Tool,
  { state, userId }: Pick<CodeInput, 'state' | 'userId'>,
  deps = NO_DEPS,
): boolean {
  return !when || Boolean(callPure(`\`when\` of tool "${name}"`, when, { state, deps, userId }));
}

/** The result of a call whose tool was offered, and whose `when` no longer holds. */
export function refusal(name: string): CallResult {
  return { error: `"${name}" is not available now, and was not run.`, mistake: true };
}

/** The writes of a tool's `sets`. A value that state cannot hold is refused when the agent is built. */
export function setsOf({ sets, stateShape }: Tool, agent: Definition): Write[] | undefined {
  const shape = stateShape ?? agent.stateShape;
  return (
    sets &&
    Object.entries(sets).map(([key, value]) => ({ key, value: stateValue(key, value, shape), madeBy: 'tool' as const }))
  );
}

/** How a call that runs a tool's own code comes out. */
interface CallHandlers {
  onResult(result: CallResult): void;
  /** Checks the result that someone says an interrupted call had, and gives the function that goes on with it. */
  checkGiven?(value: unknown): () => void;
  /** What the tool throws is a `tool_failed` error. So is a result that cannot be used, which comes with `writes`. */
  onError(error: AgentError, writes?: readonly Write[]): void;
}

/** Gives the task of a tool, and the function that runs it for one call. `asked` joins the question of whether it ran. */
export function toolRunner(
  tool: Tool,
  agent: Definition,
  asked: Partial<OnceWork<unknown, unknown>['question']> = ownerOf(tool),
): { task: ToolTask; run(job: Job<BatchCall>, handlers: CallHandlers): void } {
  const task = toolTask(tool, agent);
  const sets = setsOf(tool, agent);
  const hidesLateResult = entriesOf(agent.options, 'afterTool').length > 0;
  return {
    task,
    run(job, { onResult, checkGiven, onError }) {
      const { place, input: call } = job;
      const { id: callId, name, args, waitId } = call;
      const onValue = (result: CallResult): void => {
        checkCodeResult(place, result);
        if (result.sources) place.cite(result.sources);
        result.sources &&= undefined;
        if (result.writes?.length) result.writes = marked(result.writes, 'tool');
        const { progress } = place.turn;
        if (task.once && !result.mistake && progress.messageId !== undefined)
          progress.ran = [...(progress.ran ?? []), callKey(name, args)];
        if (result.error === undefined) onResult(sets ? { ...result, sets } : result);
        else if (result.mistake) onResult(result);
        else onError(new AgentError('tool_failed', result.error), result.writes);
      };
      performOnce(job, {
        task,
        input: Object.assign(codeInput(place), { callId, args, waitId }),
        question: { tool: name, callId, args, ...asked },
        waitId,
        onValue,
        checkGiven: checkGiven ?? ((value) => () => onValue({ value })),
        onError: (cause) => onError(new AgentError('tool_failed', messageOf(cause), { cause })),
        onLate: (result, key) => {
          if (!result.mistake) takeLateResult(place, call, { ...result, sets }, key, hidesLateResult);
        },
      });
    },
  };
}

/** A whole call of a tool that has no callbacks and waits for no one. */
export function runTool(tool: Tool, agent: Definition): Effect<BatchCall, EffectOutput | undefined> {
  const { task, run } = toolRunner(tool, agent);
  const start = (job: Job<BatchCall, EffectOutput | undefined>): void => {
    const { place, input } = job;
    const onResult = (result: CallResult): void => {
      if (result.writes?.length) result.writes = place.turn.accept(result.writes);
      job.done(report(place, input, result));
    };
    run(job, { onResult, onError: ({ message }, writes) => onResult({ error: message, writes }) });
  };
  return effect(start, { task, withCode: (code) => runTool(stubTool(tool, code), agent) });
}

/** A tool whose work is done by a stub, which gets the arguments as its input. */
export function stubTool(tool: Tool, code: StubCode): Tool {
  return { ...tool, execute: (args, { signal }) => code(args, signal) };
}
