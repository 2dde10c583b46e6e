import type { Price, TokenUsage } from '../core/model.ts';
import type { AgentUsage, Usage } from '../core/outcome.ts';

// Counts a turn's calls, tokens and dollars: in all, by agent and by model.

export function noUsage(): AgentUsage {
  return {
    modelCalls: 0,
    skippedModelCalls: 0,
    inputTokens: 0,
    outputTokens: 0,
    thoughtTokens: 0,
    cachedTokens: 0,
    totalTokens: 0,
  };
}

/** The figures that a call of `model` by `agent` counts in. A call that was skipped has no model. */
export function talliesOf(usage: Usage, agent: string, model?: string): AgentUsage[] {
  const byAgent = tallyIn(usage.byAgent, agent);
  return model === undefined ? [usage, byAgent] : [usage, byAgent, tallyIn(usage.byModel, model)];
}

function tallyIn(record: Record<string, AgentUsage>, key: string): AgentUsage {
  const tally = (Object.hasOwn(record, key) && record[key]) || noUsage();
  record[key] = tally;
  return tally;
}

/** The dollars of one call. Cached input has its own price, and thinking is billed as output. */
export function costOf(tokens: Partial<TokenUsage>, price: Price): number {
  const { inputTokens = 0, outputTokens = 0, thoughtTokens = 0, cachedTokens = 0, cacheWriteTokens = 0 } = tokens;
  const { input, output, cached = input, cacheWrite = input } = price;
  const fresh = Math.max(0, inputTokens - cachedTokens - cacheWriteTokens);
  return (
    (fresh * input + cachedTokens * cached + cacheWriteTokens * cacheWrite + (outputTokens + thoughtTokens) * output) /
    1e6
  );
}

/** The provider's total, or else the sum of the counts that it reported. */
export function totalTokensOf(tokens: Partial<TokenUsage> = {}): number {
  const { inputTokens = 0, outputTokens = 0, thoughtTokens = 0 } = tokens;
  return tokens.totalTokens ?? inputTokens + outputTokens + thoughtTokens;
}

/** Adds a call that has been answered. Once the cost of one call is unknown, so is the total. */
export function addCall(tally: AgentUsage, tokens: Partial<TokenUsage>, cost: number | undefined): void {
  const { inputTokens = 0, outputTokens = 0, thoughtTokens = 0, cachedTokens = 0, cacheWriteTokens } = tokens;
  tally.inputTokens += inputTokens;
  tally.outputTokens += outputTokens;
  tally.thoughtTokens += thoughtTokens;
  tally.cachedTokens += cachedTokens;
  tally.totalTokens += totalTokensOf(tokens);
  if (cacheWriteTokens) tally.cacheWriteTokens = (tally.cacheWriteTokens ?? 0) + cacheWriteTokens;
  if (cost !== undefined && tally.cost !== undefined) tally.cost += cost;
  else if ('cost' in tally) delete tally.cost;
}
