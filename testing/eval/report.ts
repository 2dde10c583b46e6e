import * as z from 'zod';
import type { ExpectedCall } from './case.ts';
import type { Spending } from './spending.ts';

export const REPORT_FORMAT = 'agentchart eval report 1';

/** `error` means that there is no verdict: the flow, a judge or a scorer threw, or the case cannot be scored. */
export type EvalStatus = 'passed' | 'failed' | 'error';

/** What `evaluate` gives. It is plain JSON, so it can be saved and passed as a later `baseline`. */
export interface EvalReport {
  format: typeof REPORT_FORMAT;
  flow: string;
  /** There is at least one case, and all have passed. */
  ok: boolean;
  counts: Record<EvalStatus, number>;
  /** What the flow spent in all runs together. */
  usage: Spending;
  /** What the judge spent, which is no part of `usage`. */
  judgeUsage: Spending;
  ms: number;
  cases: CaseReport[];
  comparison?: Comparison;
}

export interface CaseReport {
  name: string;
  file?: string;
  status: EvalStatus;
  /** The share of its runs that passed. */
  passRate: number;
  /** The mean of each scorer over the runs. */
  scores: Record<string, number>;
  runs: CaseRun[];
}

/** One playing of a case. */
export interface CaseRun {
  status: EvalStatus;
  /** For each scorer, the score of the worst turn. For an ADK case, it is the mean of the turns. */
  scores: Record<string, number>;
  failures: EvalFailure[];
  errors: string[];
  turns: EvalTurnReport[];
  usage: Spending;
  judgeUsage: Spending;
  /** The time that the flow took, without the scoring. */
  ms: number;
}

export interface EvalFailure {
  /** An index into `turns`. */
  turn: number;
  scorer: string;
  score: number;
  threshold: number;
  reason?: string;
}

export interface EvalTurnReport {
  message: string;
  text: string;
  tools: ExpectedCall[];
  visited: string[];
  /** The moves of each machine, as text. It is kept only for a turn that has a failure. */
  path?: string;
}

/** How a report differs from its baseline. */
export interface Comparison {
  /** A pass rate, a score, the calls or the cost got worse by more than chance explains, in a case or in total. */
  isWorse: boolean;
  /** Over the cases that both have. Calls, cost and time are sums for one run of each, and the rest are means. */
  totals: Measured[];
  cases: CaseComparison[];
  /** The names of the cases that only this report has, and that only the baseline has. */
  added: string[];
  removed: string[];
}

export interface CaseComparison {
  name: string;
  file?: string;
  status: { before: EvalStatus; after: EvalStatus };
  measures: Measured[];
  /** The states and tools that every run met more often, or less often, than every run of the baseline. */
  path: { step: string; before: number; after: number }[];
}

/** A mean before and after. Runs that ended in an error do not count. */
export interface Measured {
  /** `passRate`, `score <scorer>`, `modelCalls`, `ms`, and `cost` or, if a price is unknown, `totalTokens`. */
  measure: string;
  before: number;
  after: number;
  /** It is absent if the difference may be noise. */
  verdict?: 'better' | 'worse';
}

const status = z.enum(['passed', 'failed', 'error']);

/** The parts of a saved report that a comparison reads. */
export const baselineSchema = z.object({
  format: z.literal(REPORT_FORMAT, `A baseline is a saved report, whose format is "${REPORT_FORMAT}"`),
  cases: z.array(
    z.object({
      name: z.string(),
      file: z.string().optional(),
      status,
      runs: z.array(
        z.object({
          status,
          scores: z.record(z.string(), z.number()),
          turns: z.array(z.object({ tools: z.array(z.object({ name: z.string() })), visited: z.array(z.string()) })),
          usage: z.object({ modelCalls: z.number(), totalTokens: z.number(), cost: z.number().optional() }),
          ms: z.number(),
        }),
      ),
    }),
  ),
});

export type Baseline = z.output<typeof baselineSchema>;
