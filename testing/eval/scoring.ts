import type { AnyStateMachine } from 'xstate';
import { listed, messageOf } from '../../core/error.ts';
import { isRecord } from '../../core/json.ts';
import type { Model } from '../../core/model.ts';
import { nameOfWait } from '../../core/outcome.ts';
import type { RunnerOptions } from '../../runner/runner.ts';
import { groupsOf, mean } from '../lists.ts';
import { demandState } from '../state-names.ts';
import { shown } from '../wording.ts';
import type { LoadedCase, PlayedTurn, Score, Scorer } from './case.ts';
import type { TurnPlayback } from './conversation.ts';
import type { CaseRun, EvalFailure } from './report.ts';
import { BUILT_IN, builtInScore, wordOverlap } from './scorers.ts';

/** What all cases of one `evaluate` share. */
export interface Suite {
  flow: AnyStateMachine;
  runnerOptions: RunnerOptions;
  judge?: Model;
  scorers: Readonly<Record<string, Scorer>>;
  thresholds: Readonly<Record<string, number>>;
}

/** The names that a user's scorer cannot have. */
export const OWN_SCORERS: readonly string[] = [...BUILT_IN, 'rubric', 'check', 'answers'];

export type TurnScore = Omit<EvalFailure, 'threshold'>;

/** Every scorer of one turn, but for the judge. */
export function scorersOf({ scorers }: Suite, { isAdk }: LoadedCase, { unused }: TurnPlayback): Record<string, Scorer> {
  return {
    ...Object.fromEntries(BUILT_IN.map((name): [string, Scorer] => [name, (turn) => builtInScore(name, turn)])),
    ...(isAdk ? { text: adkText } : { answers: (turn) => answersScore(turn, unused) }),
    check: ownCheck,
    ...scorers,
  };
}

/** Scores the turn at index `at`. A scorer that throws gives an error in place of a score. */
export async function scoreTurn(
  scorers: Record<string, Scorer>,
  turn: PlayedTurn,
  at: number,
  signal: AbortSignal,
): Promise<{ scores: TurnScore[]; errors: string[] }> {
  const scores: TurnScore[] = [];
  const errors: string[] = [];
  for (const [scorer, score] of Object.entries(scorers)) {
    try {
      const value = score(turn);
      const found = scoreIn(value instanceof Promise ? await unlessAborted(value, signal) : value);
      if (found) scores.push({ turn: at, scorer, ...found });
    } catch (error) {
      const who = scorer === 'rubric' ? 'The judge' : `The scorer "${scorer}"`;
      errors.push(`${who} failed on turn ${at + 1}: ${messageOf(error)}`);
    }
  }
  return { scores, errors };
}

/** Combines the scores of all turns, and holds them against the thresholds. */
export function verdictOn(all: TurnScore[], suite: Suite, evalCase: LoadedCase): Pick<CaseRun, 'scores' | 'failures'> {
  const thresholds = new Map(Object.entries({ text: 0.8, ...suite.thresholds, ...evalCase.thresholds }));
  const verdicts = [...groupsOf(all, ({ scorer }) => scorer)].map(([scorer, turns]) => {
    const threshold = thresholds.get(scorer) ?? 1;
    const values = turns.map(({ score }) => score);
    const score = evalCase.isAdk ? mean(values) : Math.min(...values);
    // A mean of scores that all equal the threshold may come out a hair under it.
    const isShort = (value: number): boolean => value < threshold - 1e-9;
    const failed = isShort(score) ? turns.filter((turn) => isShort(turn.score)) : [];
    return { scorer, score, failures: failed.map((turn) => ({ ...turn, threshold })) };
  });
  return {
    scores: Object.fromEntries(verdicts.map(({ scorer, score }) => [scorer, score])),
    failures: verdicts.flatMap(({ failures }) => failures).sort((a, b) => a.turn - b.turn),
  };
}

/** Lists what the case asks for that cannot be done. It still runs, so that its other scores can be seen. */
export function unsupportedIn({ scorers }: Suite, { thresholds = {}, unsupported = [], isAdk }: LoadedCase): string[] {
  const known = [...(isAdk ? ['tools', 'text'] : OWN_SCORERS), ...Object.keys(scorers)];
  const unknown = Object.keys(thresholds).filter((name) => !known.includes(name));
  return [
    ...unsupported.map((what) => `The case has ${what}. That is not supported.`),
    ...unknown.map((name) =>
      isAdk
        ? `The criterion "${name}" is not supported. Add a scorer of that name, or leave it out of the criteria.`
        : `There is a threshold for "${name}", but no such scorer. The scorers: ${listed(known)}.`,
    ),
  ];
}

/** Finds the mistakes that are known before any money is spent. */
export function demandScorable({ flow, judge }: Suite, { turns }: LoadedCase): void {
  for (const { expect: { rubric, visited = [], notVisited = [] } = {} } of turns) {
    if (rubric && !judge) throw new Error('The case has a rubric, so it needs a model as the option `judge`.');
    for (const state of [...visited, ...notVisited]) demandState(flow, state);
  }
}

/** A turn fails if it waits for an answer that the case lacks, or never asks for one that the case has. */
function answersScore({ result, expect, answers }: PlayedTurn, unused: readonly unknown[]): Score | undefined {
  const waits = expect.status === 'paused' ? [] : result.pending;
  const problems = [
    ...waits.map((wait) => `It waits at "${nameOfWait(wait)}" (${wait.kind}), and the turn has no answer for that.`),
    ...unused.map((answer) => `Nothing asked for the answer ${shown(answer)}.`),
  ];
  if (problems.length) return { score: 0, reason: problems.join('\n') };
  return answers?.length ? { score: 1 } : undefined;
}

function adkText({ expect: { text }, result }: PlayedTurn): Score | undefined {
  if (text === undefined) return undefined;
  const advice = 'Add one, or leave response_match_score out of test_config.json.';
  return text
    ? wordOverlap(text, result.text)
    : { score: 0, reason: `It has no reference, which ADK scores 0. ${advice}` };
}

/** A check that returns nothing has probably lost its `return`, so that is not taken for a pass. */
function ownCheck(turn: PlayedTurn): ReturnType<Scorer> {
  const { check } = turn.expect;
  return check && Promise.resolve(check(turn)).then((value) => value ?? refuseScore(value));
}

function scoreIn(value: unknown): Score | undefined {
  if (value === undefined) return undefined;
  const { score: given, reason } = isRecord(value) ? value : { score: value, reason: undefined };
  const score = typeof given === 'boolean' ? Number(given) : given;
  if (typeof score !== 'number' || !(score >= 0 && score <= 1)) return refuseScore(value);
  return reason ? { score, reason: String(reason) } : { score };
}

function refuseScore(value: unknown): never {
  const found = typeof value === 'number' ? value : shown(value);
  throw new Error(`It returned ${found}. A score is a boolean, a number from 0 to 1, or { score, reason }.`);
}

function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    signal.addEventListener('abort', abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
    if (signal.aborted) abort();
  });
}
