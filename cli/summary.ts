import type { Result } from 'agentchart';

/** How a turn ended and what it cost: `finished by finishWhen sent · 2 model calls, 1 saved`. */
export function summaryOf({ status, endedBy, usage }: Pick<Result, 'status' | 'endedBy' | 'usage'>): string {
  const { modelCalls, skippedModelCalls, totalTokens } = usage;
  const by = endedBy?.rule ?? endedBy?.tool;
  const calls = `${modelCalls} model call${modelCalls === 1 ? '' : 's'}${skippedModelCalls ? `, ${skippedModelCalls} saved` : ''}`;
  return [by ? `${status} by ${by}` : status, calls, totalTokens && `${totalTokens} tokens`]
    .filter(Boolean)
    .join(' · ');
}
