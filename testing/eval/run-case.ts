import { messageOf } from '../../core/error.ts';
import type { Observer } from '../../runner/observer.ts';
import type { LoadedCase, Scorer } from './case.ts';
import { startConversation, type TurnPlayback } from './conversation.ts';
import { judged, textOfMessage } from './judge.ts';
import type { Recordings } from './recordings.ts';
import type { CaseRun, EvalTurnReport } from './report.ts';
import {
  demandScorable,
  type Suite,
  scorersOf,
  scoreTurn,
  type TurnScore,
  unsupportedIn,
  verdictOn,
} from './scoring.ts';
import { type Spending, spendingOn, totalOf } from './spending.ts';

/** Plays a case once and scores it. Whatever goes wrong ends up in `errors`. */
export async function runCase(
  suite: Suite,
  evalCase: LoadedCase,
  signal: AbortSignal,
  recordings: Recordings,
): Promise<CaseRun> {
  const { flow, runnerOptions, judge } = suite;
  const errors = unsupportedIn(suite, evalCase);
  const turns: TurnPlayback[] = [];
  const turnScores: TurnScore[] = [];
  const spent: Spending[] = [];
  const judgeSpent: Spending[] = [];
  let ms = 0;

  const askJudge: Scorer = ({ expect: { rubric } }) => {
    if (!judge || !rubric) return undefined;
    const played = turns.map((turn) => turn.played);
    return judged(judge, [rubric].flat(), played, { signal, observers: [counting(judgeSpent), ...recordings.judge] });
  };

  try {
    demandScorable(suite, evalCase);
    const observers = [counting(spent), ...(runnerOptions.observers ?? []), ...recordings.flow];
    const play = startConversation(flow, { ...runnerOptions, observers }, evalCase, signal);
    for (const [at, next] of evalCase.turns.entries()) {
      const start = performance.now();
      const turn = await play(next).catch((error: Error) => error);
      ms += performance.now() - start;
      if (turn instanceof Error) throw new Error(`Turn ${at + 1} failed: ${messageOf(signal.reason ?? turn)}`);
      turns.push(turn);
      const scorers = { ...scorersOf(suite, evalCase, turn), rubric: askJudge };
      const scored = await scoreTurn(scorers, turn.played, at, signal);
      turnScores.push(...scored.scores);
      errors.push(...scored.errors);
    }
  } catch (error) {
    errors.push(messageOf(error));
  }

  const { scores, failures } = verdictOn(turnScores, suite, evalCase);
  const failedTurns = new Set(failures.map(({ turn }) => turn));
  return {
    status: errors.length ? 'error' : failures.length ? 'failed' : 'passed',
    scores,
    failures,
    errors,
    turns: turns.map((turn, at) => recordOf(turn, failedTurns.has(at))),
    usage: totalOf(spent),
    judgeUsage: totalOf(judgeSpent),
    ms,
  };
}

function recordOf(
  { played: { message, result, tools, visited }, path }: TurnPlayback,
  hasFailed: boolean,
): EvalTurnReport {
  return {
    message: textOfMessage(message),
    text: result.text,
    tools: tools.map(({ name, args }) => ({ name, args })),
    visited,
    ...(hasFailed && { path: path() }),
  };
}

function counting(spent: Spending[]): Observer {
  return () => ({
    event(event) {
      const spending = spendingOn(event);
      if (spending) spent.push(spending);
    },
  });
}
