import type { TurnEvent } from '../../core/event.ts';
import { totalTokensOf } from '../../turn/usage.ts';
import { sum } from '../lists.ts';

export interface Spending {
  modelCalls: number;
  totalTokens: number;
  /** In dollars. It is absent if a model that was called has no price. */
  cost?: number;
}

/** Counts calls as they happen, so that a turn that fails, or that finishes earlier work, has its own figures too. */
export function spendingOn(event: TurnEvent): Spending | undefined {
  if (event.type === 'model-call') return { modelCalls: 1, totalTokens: 0, cost: 0 };
  if (event.type !== 'model-result') return undefined;
  const { usage, cost, error } = event;
  return { modelCalls: 0, totalTokens: totalTokensOf(usage), cost: error && !usage ? 0 : cost };
}

export function totalOf(parts: readonly Spending[]): Spending {
  const sumOf = (key: keyof Spending): number => sum(parts.map((part) => part[key] ?? 0));
  const isPriced = parts.every(({ cost }) => cost !== undefined);
  return {
    modelCalls: sumOf('modelCalls'),
    totalTokens: sumOf('totalTokens'),
    ...(isPriced && { cost: sumOf('cost') }),
  };
}
