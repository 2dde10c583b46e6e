import { callPure } from '../core/call-pure.ts';
import type { Definition } from '../core/definition.ts';
import { callKey } from '../core/digest.ts';
import { AgentError } from '../core/error.ts';
import { frozenJson, isRecord } from '../core/json.ts';
import type { Answer } from '../core/outcome.ts';
import type { Repaired } from '../core/repair.ts';
import { jsonSchemaOf, type Schema } from '../core/schema.ts';
import type { State } from '../core/state.ts';
import { isThenable } from '../core/task.ts';
import type { Tool } from '../tools/tool.ts';
import type { CallResult } from '../turn/journal.ts';
import { waitingResult } from '../turn/merge.ts';
import type { EffectOutput, Place, TurnFacts } from '../turn/place.ts';
import { type BatchCall, report } from '../turn/tool-results.ts';
import { answerValue, ownerOf } from './await-input.ts';
import { type Effect, effect, type Job } from './effect.ts';
import { guardedChecks, stringsIn } from './guarded-answer.ts';
import { isApproved } from './run-once.ts';
import { isOffered, parseArgs, refusal, setsOf, stubTool, toolRunner } from './run-tool.ts';

// The effects of a tool call that is a machine. Such a call has a branch of its own, in which its writes collect.

/** What one of these effects has found out about the call. */
export interface CallProgress {
  facts?: TurnFacts;
  /** Set once the call has run, has been denied, or has turned out to be invalid. */
  result?: CallResult;
  needsApproval?: boolean;
  /** The tool has only started a job. */
  isStarted?: boolean;
  /** The call with its arguments repaired, if they had to be. */
  call?: BatchCall;
  /** The arguments as an approver has edited them. */
  args?: Record<string, unknown>;
}

/** Validates the arguments, and asks the tool whether a person has to approve them. */
export function checkCall(tool: Tool): Effect<BatchCall, CallProgress> {
  const { name, needsApproval = false } = tool;
  return effect((job) => {
    const decide = ({ value, problem, repaired }: Repaired<unknown>): void => {
      if (problem) {
        job.done({ result: { error: problem, mistake: true } });
        return;
      }
      const ask = (state: State): unknown =>
        typeof needsApproval === 'function' ? needsApproval(value, { state }) : needsApproval;
      job.done({
        needsApproval: Boolean(callPure(`needsApproval of "${name}"`, ask, job.place.branch.state)),
        ...(isRecord(repaired) && { call: { ...job.input, args: repaired } }),
      });
    };
    job.whenReady(() => {
      const { turn, branch } = job.place;
      if (!isOffered(tool, { state: branch.state, userId: turn.userId }, turn.deps))
        return job.done({ result: refusal(name) });
      if (turn.memory.waiting?.includes(callKey(name, job.input.args)))
        return job.done({ result: waitingResult('An earlier call like this one is still waiting') });
      const parsed = parseArgs(tool, job.input.args);
      if (isThenable(parsed)) parsed.then((later) => job.attempt(decide, later));
      else decide(parsed);
    });
  });
}

/** Waits for a person to approve, edit or deny a call. */
export function awaitApproval(tool: Tool): Effect<BatchCall, CallProgress> {
  return effect((job) => {
    const { id, name, args } = job.input;
    const check = (answer: Answer): (() => void) => {
      if (!isApproved(answer)) {
        const reason = 'reason' in answer && answer.reason ? ` Reason: ${answer.reason}` : '';
        return () =>
          job.done({
            result: {
              error: `${tool.answeredBy ? `The approver (${tool.answeredBy})` : 'The user'} denied this call, and it was not run.${reason}`,
            },
          });
      }
      const edited = frozenJson(answer.args, { what: 'The edited arguments', code: 'invalid_answer' });
      const parsed = edited === undefined ? { value: args } : parseArgs(tool, edited);
      // Async checks run when the edited call is checked again.
      const problem = isThenable(parsed) ? undefined : parsed.problem;
      if (problem || !isRecord(edited ?? {}))
        throw new AgentError('invalid_answer', problem ?? 'Edited arguments are an object.');
      return () => job.done({ args: edited });
    };
    const what = `The answer to the approval of "${name}"`;
    job.wait(
      { kind: 'approval', tool: name, callId: id, args, ...ownerOf(tool) },
      tool.answeredBy ? { check } : guardedChecks(job, what, check, (answer) => stringsIn(answer, { args })),
    );
  });
}

/** Runs the tool, and lands its writes in the call's branch for the callbacks after it to see. */
export function executeTool(tool: Tool, agent: Definition): Effect<BatchCall, CallProgress> {
  const { task, run } = toolRunner(tool, agent, { ...ownerOf(tool), ...(tool.deferred && { isDeferred: true }) });
  const start = (job: Job<BatchCall, CallProgress>): void => {
    const { deferred } = tool;
    if (deferred) job.place.turn.progress.wasOwned = true;
    run(job, {
      onResult({ writes = [], ...result }) {
        job.place.write(writes);
        job.done({ result, facts: job.place.facts, isStarted: deferred !== undefined });
      },
      checkGiven:
        deferred &&
        ((given) => {
          const ending = tool.ends && { status: 'finished' as const, scope: tool.ends, by: { tool: tool.name } };
          const result = { value: jobResult(tool, deferred, { value: given }), sets: setsOf(tool, agent), ending };
          return () => job.done({ result });
        }),
      onError(error, writes = []) {
        job.place.write(writes);
        job.fail(error);
      },
    });
  };
  return effect(start, { task, withCode: (code) => executeTool(stubTool(tool, code), agent) });
}

/** Waits for the result of the job that a `deferred` tool has started. `{ approved: false }` says that the job failed. */
export function awaitResult(tool: Tool, schema: Schema): Effect<BatchCall> {
  const json = jsonSchemaOf(schema, `\`deferred\` of tool "${tool.name}"`);
  return effect((job) => {
    const { id, name, args, waitId } = job.input;
    const check = (answer: Answer): (() => void) => {
      if ('approved' in answer && answer.approved === false) {
        return () => job.fail(new AgentError('tool_failed', `The job failed. ${answer.reason ?? ''}`.trim()));
      }
      const value = jobResult(tool, schema, answer);
      return () => job.done({ value, facts: job.place.facts });
    };
    // The job goes on even if the run is cancelled or fails, so it must not be started again unasked.
    const { signal, place } = job;
    signal.addEventListener('abort', () => {
      if (signal.reason instanceof AgentError) place.turn.setDoubt(callKey(name, args), true);
    });
    job.wait({ kind: 'deferred', tool: name, callId: id, args, schema: json, ...ownerOf(tool) }, { check }, waitId);
  });
}

function jobResult({ name }: Tool, schema: Schema, answer: Answer): unknown {
  return answerValue(schema, answer, `The result of "${name}"`);
}

/** Hands the result, with the writes of the call's branch, to the agent's batch. */
export const reportCall: Effect<{ call: BatchCall; result: CallResult }, EffectOutput | undefined> = effect((job) => {
  const { branch, turn, up } = job.place;
  const conflict = job.place.join();
  if (conflict) throw conflict;
  turn.journal.apply({ type: 'drop', branch: branch.id });
  job.done(report(up as Place, job.input.call, { ...job.input.result, writes: branch.writes }));
});
