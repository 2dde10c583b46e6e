import { costOf } from '../../turn/usage.ts';
import { sum } from '../lists.ts';
import type { Agents } from './flow-facts.ts';
import type { SuggestedLine } from './literals.ts';
import type { PastCall, PastTurn } from './past-call.ts';

/** What a change would have saved on the turns that were read. */
export interface Saving {
  /** Zero when the same calls are made, for less. */
  modelCalls: number;
  /** Tokens that would not have been sent or written. For `changing-prefix`, those that a cache could have served. */
  tokens: number;
  /** In dollars. Absent when a price that it depends on is not known. */
  cost?: number;
  /** Some of the tokens are worked out from the length of text, and not counted by the provider. */
  isEstimate: boolean;
}

/** A past turn in which an agent would have answered differently. */
export interface ChangedTurn {
  /** The id of the session, or the path of the recording. */
  source: string;
  /** Counted from 1. In a recording, it counts the turns in which the finding's agent ran. */
  turn: number;
  message: string;
  /** What the agent answered, or the route that was chosen. */
  was: string;
  /** What it would have been. Absent when only a model could tell. */
  wouldBe?: string;
}

/** One kind of needless spending by one agent, and how to stop it. */
export interface Finding {
  kind:
    | 'restated-result'
    | 'repeated-request'
    | 'one-way-router'
    | 'fixed-answer'
    | 'repair-rounds'
    | 'changing-prefix'
    | 'resent-result';
  agent: string;
  /** What is wasted, in one sentence. */
  title: string;
  /** What was seen, a sentence each. */
  evidence: string[];
  lines: SuggestedLine[];
  saving: Saving;
  changedTurns: ChangedTurn[];
}

/** Looks for one kind of waste in the calls of one agent. `all` holds every agent's. */
export type Finder = (
  calls: readonly PastCall[],
  context: { agent: string; agents: Agents; all: ReadonlyMap<string, readonly PastCall[]> },
) => Omit<Finding, 'agent'>[];

/** Adds up savings. The cost is known only if each one's is. */
export function total(savings: readonly Saving[]): Saving {
  const sumOf = (key: 'modelCalls' | 'tokens' | 'cost'): number => sum(savings.map((saving) => saving[key] ?? 0));
  const isPriced = savings.length > 0 && savings.every(({ cost }) => cost !== undefined);
  return {
    modelCalls: sumOf('modelCalls'),
    tokens: Math.round(sumOf('tokens')),
    ...(isPriced && { cost: sumOf('cost') }),
    isEstimate: savings.some(({ isEstimate }) => isEstimate),
  };
}

/** What is saved by not making these calls. */
export function savingOf(calls: readonly PastCall[]): Saving {
  return total(
    calls.map(({ usage, price, isEstimate }) => ({
      modelCalls: 1,
      tokens: usage.totalTokens,
      cost: price && costOf(usage, price),
      isEstimate,
    })),
  );
}

export function changedTurn({ source, number, message }: PastTurn, was: string, wouldBe?: string): ChangedTurn {
  return { source, turn: number, message, was, ...(wouldBe !== undefined && { wouldBe }) };
}
