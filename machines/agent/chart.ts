import type { ModelInput } from '../../actors/call-model.ts';
import type { Retry } from '../../actors/model-attempt.ts';
import { AgentError, type ErrorCode, isRefusal } from '../../core/error.ts';
import { type Content, frozenParts } from '../../core/message.ts';
import { type Reply, replyOf } from '../../core/reply.ts';
import type { Schema } from '../../core/schema.ts';
import { said } from '../../turn/model-history.ts';
import { type EffectOutput, placeFor } from '../../turn/place.ts';
import { MAX_SHEDS } from '../../turn/shedding.ts';
import { type BatchCall, openBatch } from '../../turn/tool-results.ts';
import { type Chart, type GuardArgs, type Invocation, spawning, type Transition, update } from '../chart.ts';
import { FINAL_STATES, type FlowContext } from '../context.ts';
import { MAX_CONTINUATIONS } from './options.ts';

export const askForTheRest: Transition = {
  guard: 'isUnfinished',
  target: 'callingModel',
  reenter: true,
  actions: 'keepUnfinished',
};

const askModel: Invocation = {
  src: 'callModel',
  input: modelInput,
  onDone: [
    askForTheRest,
    { guard: 'isConcluding', target: 'finished', actions: 'takeLastReply' },
    { guard: 'repeatsItself', target: 'concluding', actions: 'declineCalls' },
    { guard: 'hasCalls', target: 'runningTools', actions: 'startCalls' },
    { guard: 'canRepair', target: 'callingModel', reenter: true, actions: 'askForRepair' },
    { guard: 'invalidOutput', target: 'failed', actions: 'refuseAnswer' },
    { target: 'answered', actions: 'takeModelReply' },
  ],
  onError: [
    { guard: 'canRetry', target: 'waitingToRetry', actions: ['keepError', 'countFailure'] },
    { guard: 'historyRefused', target: 'shedding', reenter: true, actions: 'leaveOutMore' },
    { guard: 'budgetSpent', target: 'failed', actions: 'keepError' },
    { guard: 'modelFailed', target: 'failed', actions: 'keepError' },
    { target: 'failed', actions: 'keepError' },
  ],
};

/** A model in a loop with its tools. Hooks, approval, compaction and transfers are added to this chart. */
export function agentChart(plan: AgentPlan): Chart {
  return {
    initial: 'callingModel',
    states: {
      callingModel: { description: 'Asks the model.', tags: 'model', invoke: askModel },
      runningTools: {
        description: 'Runs the calls of the reply, all at once.',
        tags: 'tools',
        on: {
          'xstate.done.actor.*': [
            { guard: 'callsLeft' },
            { guard: 'blocked', target: 'blocked', actions: ['takeEnding', 'stopChildren'] },
            { guard: 'ended', target: 'finished', actions: ['takeEnding', 'stopChildren'] },
            { guard: 'tooManyMistakes', target: 'failed', actions: ['refuseMistakes', 'stopChildren'] },
            { guard: 'roundsSpent', target: 'concluding', actions: ['takeResults', 'turnToolsOff', 'stopChildren'] },
            { guard: 'allCallsDone', target: 'callingModel', actions: ['takeResults', 'stopChildren'] },
          ],
        },
      },
      concluding: {
        description: 'Asks the model for its answer, with tools off.',
        tags: 'model',
        invoke: { ...askModel, onDone: [askForTheRest, { target: 'finished', actions: 'takeLastReply' }] },
      },
      shedding: {
        description: 'Asks the model again, without the part of the history that the provider may be refusing.',
        tags: 'model',
        invoke: askModel,
      },
      waitingToRetry: {
        description: 'Waits before it tries the model again.',
        after: { backoff: [{ guard: 'isConcluding', target: 'concluding' }, { target: 'callingModel' }] },
      },
      ...FINAL_STATES,
    },
    guards: guardsOf(plan),
    actions: actionsOf(plan),
    delays: { backoff: ({ context }: AgentArgs) => context.error?.retryAfterMs ?? 0 },
  };
}

/** What an agent's chart is made from. */
export interface AgentPlan {
  retry: Retry;
  maxRounds: number;
  maxRepairs: number;
  schema?: Schema;
  /** The name of each tool, and whether one call of it is a machine, as it is with hooks or an approval. */
  tools: ReadonlyMap<string, { isMachine: boolean }>;
  /** Replies pass through hooks, so the guards find them in the context and not in the event. */
  checksReplies: boolean;
  /** The text that comes with tool calls is not shown. */
  isQuiet: boolean;
}

export interface AgentContext
  extends FlowContext,
    Pick<ModelInput, 'failures' | 'repair' | 'shedding' | 'unfinished'>,
    Pick<EffectOutput, 'offered' | 'repeats'> {
  /** Mistakes that have gone back to the model in a row. */
  repairs: number;
  /** These three counts start at zero and never go down. */
  rounds?: number;
  sheds?: number;
  continuations?: number;
}

type AgentArgs = GuardArgs<AgentContext>;

export function modelInput({ context }: AgentArgs): ModelInput {
  const { failures, repair, rounds, shedding, unfinished, concludedBy, continuations = 0 } = context;
  return {
    failures,
    repair,
    rounds,
    shedding,
    unfinished,
    toolsOff: concludedBy !== undefined,
    mayContinue: continuations < MAX_CONTINUATIONS,
  };
}

/** The latest reply, with what is known of it. */
function latest(
  { checksReplies }: AgentPlan,
  { context, event }: AgentArgs,
): Pick<EffectOutput, 'reply' | 'offered' | 'repeats'> {
  return checksReplies ? context : (event.output ?? {});
}

const MODEL_FAULTS = new Set<ErrorCode | undefined>([
  'model_error',
  'timeout',
  'empty_reply',
  'truncated',
  'filtered',
  'missing_key',
]);

export function modelFailed({ event: { error } }: AgentArgs): boolean {
  return MODEL_FAULTS.has(error?.code) && !error?.streamed;
}

function guardsOf(plan: AgentPlan): Record<string, (args: AgentArgs) => boolean> {
  const { retry, maxRounds, maxRepairs } = plan;
  return {
    isUnfinished: ({ event }) => event.output?.unfinished !== undefined,
    isConcluding: ({ context }) => context.concludedBy !== undefined,
    // A model that repeats a mistake is left to `tooManyMistakes`.
    repeatsItself: (args) => latest(plan, args).repeats === true && args.context.repairs === 0,
    hasCalls: (args) => Boolean(latest(plan, args).reply?.calls.length),
    canRepair: (args) => latest(plan, args).reply?.problem !== undefined && args.context.repairs < maxRepairs,
    invalidOutput: (args) => latest(plan, args).reply?.problem !== undefined,

    canRetry: ({ context, event: { error } }) =>
      error?.retryable === true &&
      context.failures + 1 < retry.attempts &&
      (error.retryAfterMs ?? 0) <= retry.maxDelayMs,
    historyRefused: ({ context, event: { error } }) =>
      error?.suspectsHistory === true && !error.streamed && (context.sheds ?? 0) < MAX_SHEDS,
    budgetSpent: ({ event }) => event.error?.code === 'limit_exceeded',
    modelFailed,

    // Only the call that finishes last has an output, which stands for the whole batch.
    callsLeft: ({ event }) => event.output === undefined,
    allCallsDone: ({ event }) => event.output !== undefined,
    tooManyMistakes: ({ context, event }) => Boolean(event.output?.mistake) && context.repairs >= maxRepairs,
    roundsSpent: ({ context }) => (context.rounds ?? 0) >= maxRounds,
  };
}

/** The answer of a model that has been told to conclude, and has only asked for more tools. */
const NO_ANSWER = 'I could not complete this request.';

function actionsOf(plan: AgentPlan): Chart['actions'] {
  const takeModelReply = ({ event: { output } }: AgentArgs): Partial<AgentContext> => {
    const { facts, reply, offered, repeats } = output ?? {};
    return {
      ...facts,
      reply,
      offered,
      repeats,
      error: undefined,
      failures: 0,
      shedding: undefined,
      unfinished: undefined,
    };
  };
  const arrived = (args: AgentArgs): Partial<AgentContext> => (plan.checksReplies ? {} : takeModelReply(args));
  return {
    takeModelReply: update(takeModelReply),
    keepUnfinished: update<AgentContext>((args) => ({
      ...takeModelReply(args),
      unfinished: args.event.output?.unfinished,
      continuations: (args.context.continuations ?? 0) + 1,
    })),
    takeLastReply: update<AgentContext>((args) => {
      const { reply } = latest(plan, args);
      if (!reply?.calls.length) return arrived(args);
      const parts = reply.text.trim() ? reply.parts.filter((part) => !part.functionCall) : frozenParts(NO_ANSWER);
      return { ...arrived(args), reply: replyOf(parts, plan.schema) };
    }),
    askForRepair: update<AgentContext>((args) => {
      const { parts, problem } = latest(plan, args).reply as Reply;
      const correction = said(`That reply was not accepted. ${problem}. Try again, in the form that was asked for.`);
      const repair: Content[] = parts.length ? [{ role: 'model', parts }, correction] : [correction];
      return { ...arrived(args), repairs: args.context.repairs + 1, repair };
    }),

    startCalls: spawning<AgentContext>((args) => {
      const { reply, offered } = latest(plan, args) as { reply: Reply; offered?: string[] };
      const place = placeFor(args.self);
      openBatch(place, reply, plan.isQuiet);
      for (const [index, { id: callId, name, args: given, invalidArgs }] of reply.calls.entries()) {
        const tool = invalidArgs === undefined && (offered?.includes(name) ?? true) ? plan.tools.get(name) : undefined;
        const id = `${tool ? name : 'unknownTool'}#${index}`;
        const input: BatchCall = { id: callId, name, args: given, index, offered: tool ? undefined : offered };
        if (tool?.isMachine) place.fork(id, { isolated: true });
        args.spawn(tool ? `tool ${name}` : 'unknownTool', { id, input });
      }
      return Object.assign(arrived(args), { repair: undefined, rounds: (args.context.rounds ?? 0) + 1 });
    }),
    takeResults: update<AgentContext>(({ context, event: { output } }) => ({
      ...output?.facts,
      repairs: output?.mistake ? context.repairs + 1 : 0,
    })),
    refuseMistakes: update<AgentContext>(({ context, event, self }) => {
      const problem = `The model of "${placeFor(self).name}" made ${context.repairs + 1} invalid calls in a row`;
      return { error: new AgentError('invalid_tool_call', `${problem}. The last: ${event.output?.mistake}`) };
    }),
    // The declined calls are not stored, so the last request is the one before it with tools off.
    declineCalls: update<AgentContext>((args) => ({ ...arrived(args), concludedBy: 'repeatsItself' })),
    turnToolsOff: update<AgentContext>(() => ({ concludedBy: 'roundsSpent' })),

    countFailure: update<AgentContext>(({ context: { failures, error }, self }) => {
      placeFor(self).emit({ type: 'retry', inMs: error?.retryAfterMs ?? 0, error: error?.code ?? 'model_error' });
      return { failures: failures + 1 };
    }),
    leaveOutMore: update<AgentContext>(({ context: { shedding, sheds = 0 }, event: { error } }) => ({
      sheds: sheds + 1,
      shedding: {
        reason: error?.message.slice(0, 500) ?? '',
        unsure: !(error && isRefusal(error)) || undefined,
        ...shedding,
        nth: (shedding?.nth ?? 0) + 1,
      },
    })),
  };
}
