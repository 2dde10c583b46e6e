import { callModel, type ModelInput, type ReplyUse } from '../../actors/call-model.ts';
import type { ModelUse } from '../../actors/model-attempt.ts';
import type { RequestSettings } from '../../actors/request.ts';
import { placeFor } from '../../turn/place.ts';
import { type Chart, extended, type GuardArgs, mapValues, onlyWith, type Transition, update } from '../chart.ts';
import { type HookPlan, type HookUse, hookChart, withHookBefore } from '../hooks.ts';
import { type AgentContext, askForTheRest, modelInput } from './chart.ts';

/** What the hooks around an agent's model need to know of it. */
export interface ModelHooks extends Pick<HookUse, 'owner' | 'stateShape'> {
  settings: RequestSettings;
  use: ModelUse;
  replies: ReplyUse;
  /** The agent has a state `concluding`. */
  concludes: boolean;
  checksReplies: boolean;
  /** Where the agent may go in place of a model call, once `beforeModel` has passed: to a sub-agent, or to a summary. */
  handOver: Transition[];
  compact: Transition[];
}

/** The states in which the agent's own model is asked for a reply. */
const ASKING = ['callingModel', 'concluding', 'shedding'];

/** An agent's chart with `afterModel`, `onModelError` and `beforeModel`. */
export function withModelHooks(own: Chart, plan: HookPlan, hooks: ModelHooks): Chart {
  const chart = hooks.checksReplies ? withAfterModel(own, plan, hooks) : own;
  const takeReply = chart.states.callingModel?.invoke?.onDone.at(-1) as Transition;
  return withBeforeModel(withOnModelError(chart, plan, hooks, takeReply), plan, hooks, takeReply);
}

/** A reply from any source now passes through the hook, and then takes the transitions that it took before. */
function withAfterModel(chart: Chart, plan: HookPlan, hooks: ModelHooks): Chart {
  const onReply = chart.states.callingModel?.invoke?.onDone.filter(({ guard }) => guard !== askForTheRest.guard) ?? [];
  const hook = hookChart<AgentContext>(chart, plan, {
    ...hooks,
    hook: 'afterModel',
    next: onReply.map(({ actions, reenter: _, ...rest }) =>
      actions === 'takeModelReply' ? rest : { ...rest, actions },
    ),
    returned: (rest) => ({ guard: 'replied', target: rest, actions: 'takeReply' }),
    facts: ({ reply }) => ({ text: reply?.text ?? '', calls: reply?.calls }),
    input: ({ reply }) => ({ parts: reply?.parts }),
  });
  const onDone = [askForTheRest, { target: hook.initial, actions: 'takeModelReply' }];
  const states = mapValues(chart.states, (state, name) =>
    state.invoke && ASKING.includes(name) ? { ...state, invoke: { ...state.invoke, onDone } } : state,
  );
  return extended({ ...chart, states }, { ...hook, initial: undefined });
}

function withOnModelError(chart: Chart, plan: HookPlan, hooks: ModelHooks, takeReply: Transition): Chart {
  if (!plan.onModelError.length) return onlyWith(chart, { modelFailed: false });
  const hook = hookChart<AgentContext>(chart, plan, {
    ...hooks,
    hook: 'onModelError',
    next: [{ target: 'failed' }],
    returned: () => ({ ...takeReply, guard: 'replied' }),
    facts: ({ error }) => ({ error }),
    input: ({ repair, rounds }) => ({ repair, rounds }),
    fallback({ model }, id, rest) {
      const src = `callModel ${id.split('/').at(-1)}`;
      const onError = [{ guard: 'modelFailed', target: rest, actions: 'keepError' }];
      const invoke = { src, input: fallbackInput, onDone: [takeReply], onError };
      return {
        state: { description: `Asks ${model.name} instead.`, tags: 'model', invoke },
        actors: {
          [src]: callModel(
            { ...hooks.use, model, id },
            { ...hooks.settings, model: model.name },
            { ...hooks.replies, caches: undefined },
          ),
        },
      };
    },
  });
  return withHookBefore(chart, ['failed'], hook, ({ guard }) => guard !== 'modelFailed');
}

/** A fallback model gets one try at the whole request. */
function fallbackInput(args: GuardArgs<AgentContext>): ModelInput {
  return { ...modelInput(args), shedding: undefined, unfinished: undefined, mayContinue: false };
}

/** The hook runs before each new request, and not again for another try at it or for the rest of its reply. */
function withBeforeModel(chart: Chart, plan: HookPlan, hooks: ModelHooks, takeReply: Transition): Chart {
  const { handOver, compact, concludes, replies } = hooks;
  if (!plan.beforeModel.length && !handOver.length && !compact.length) return chart;
  const hook = hookChart<AgentContext>(chart, plan, {
    ...hooks,
    hook: 'beforeModel',
    next: [
      ...handOver,
      ...(replies.caches ? [{ guard: 'cacheHit', target: takeReply.target, actions: 'takeCachedReply' }] : []),
      ...compact,
      ...(concludes ? [{ guard: 'isConcluding', target: 'concluding' }] : []),
      { target: 'callingModel' },
    ],
    returned: () => ({ ...takeReply, guard: 'replied' }),
    input: ({ repair, rounds }) => ({ repair, rounds }),
  });
  return withHookBefore(
    chart,
    ['callingModel', 'concluding'],
    hook,
    ({ guard }, source) => source === 'waitingToRetry' || guard === 'isUnfinished',
  );
}

/** The guard and the action by which a cache answers, which is only after every other check. */
export const CACHING: Partial<Chart> = {
  guards: {
    // The cache was asked about the request with its tools on, so its reply does not fit the last call.
    cacheHit: ({ context }: GuardArgs<AgentContext>) =>
      context.cached !== undefined && context.concludedBy === undefined,
  },
  actions: {
    takeCachedReply: update<AgentContext>(({ context, self }) => {
      placeFor(self).skipCall('cache');
      return { reply: context.cached, cached: undefined, offered: undefined, repeats: undefined };
    }),
  },
};
