import type { ModelUse } from '../../actors/model-attempt.ts';
import type { RequestSettings } from '../../actors/request.ts';
import { summarise } from '../../actors/summarise.ts';
import { type Chart, extended, type GuardArgs, mapTransitions, type Transition, update } from '../chart.ts';
import { type AgentContext, modelFailed, modelInput } from './chart.ts';

interface CompactingContext extends AgentContext {
  needsSummary?: boolean;
}

/** The transition that leads to a summary in place of the next model call. */
export const TO_COMPACTING: Transition = { guard: 'historyTooLong', target: 'compacting' };

/** An agent's chart in which a model summarises the older turns. The agent takes `TO_COMPACTING` to get there. */
export function withCompaction(chart: Chart, use: ModelUse, settings: RequestSettings, keep: number): Chart {
  const retrying = mapTransitions(chart, (list, source) =>
    source === 'waitingToRetry' ? [TO_COMPACTING, ...list] : list,
  );
  return extended(retrying, {
    states: {
      compacting: {
        description: 'Has a model summarise the older turns.',
        tags: 'model',
        invoke: {
          src: 'summarise',
          input: modelInput,
          onDone: [{ target: 'callingModel', actions: 'takeSummary' }],
          onError: [
            { guard: 'canRetry', target: 'waitingToRetry', actions: ['keepError', 'countFailure'] },
            // Without a summary, this request has the whole history, and the next turn tries again.
            { guard: 'summaryFailed', target: 'callingModel', actions: 'takeSummary' },
          ],
        },
      },
    },
    guards: {
      historyTooLong: ({ context }: GuardArgs<CompactingContext>) => context.needsSummary === true,
      summaryFailed: modelFailed,
    },
    actions: {
      takeSummary: update<CompactingContext>(({ event }) => ({
        ...event.output?.facts,
        needsSummary: false,
        failures: 0,
        error: undefined,
      })),
    },
    actors: { summarise: summarise(use, settings, keep) },
  });
}
