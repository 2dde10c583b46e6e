import type { AnyStateMachine } from 'xstate';
import { demandOptions, isMachine, nameOf } from '../../core/definition.ts';
import { AgentError, demand, demandCount, listed } from '../../core/error.ts';
import { MAX } from '../../core/limits.ts';
import type { Model } from '../../core/model.ts';
import type { State } from '../../core/state.ts';
import type { Runner } from '../../runner/runner.ts';
import { grouped, mean } from '../lists.ts';
import { pathOf } from '../recording/file.ts';
import { casesSchema, type EvalCase, type LoadedCase, type Scorer, thresholdsSchema } from './case.ts';
import { compare } from './compare.ts';
import { type FileOptions, readCases } from './files.ts';
import { inputOf, parsed, readJson } from './input.ts';
import { recordingNames, recordingsOf } from './recordings.ts';
import {
  type Baseline,
  baselineSchema,
  type CaseReport,
  type CaseRun,
  type EvalReport,
  type EvalStatus,
  REPORT_FORMAT,
} from './report.ts';
import { runCase } from './run-case.ts';
import { OWN_SCORERS, type Suite } from './scoring.ts';
import { totalOf } from './spending.ts';

export interface EvalOptions extends FileOptions {
  /** The model that grades rubrics. */
  judge?: Model;
  /** Functions that score every turn, by name. */
  scorers?: Readonly<Record<string, Scorer>>;
  /** The least score that passes, by scorer. A case's own thresholds come first. */
  thresholds?: Readonly<Record<string, number>>;
  /** State that every case starts with, under its own. */
  state?: State;
  /** Runs only the cases whose name or file contains this text. */
  filter?: string;
  /** How often each case is run. Default 1. */
  repeat?: number;
  /** The share of a case's runs that has to pass. Default 1. */
  passRate?: number;
  /** How many runs go on at once. Default 4. */
  concurrency?: number;
  /** How long one run of a case may take, scoring included. Default 600,000. */
  timeoutMs?: number;
  /** An earlier report, or the file that it was saved in, to compare with. */
  baseline?: EvalReport | string | URL;
  /** A folder to write every model call to, the judge's included. */
  record?: string | URL;
  /** A folder that `record` has filled. No model is called. */
  replay?: string | URL;
  /** It is called after each run of a case. */
  onProgress?(progress: EvalProgress): void;
  signal?: AbortSignal;
}

export interface EvalProgress {
  name: string;
  status: EvalStatus;
  /** The runs that have ended, and all that there are. */
  done: number;
  total: number;
}

/** A case, or the path of a file or folder of cases. */
type Cases = EvalCase | string | URL;

const OPTIONS = [
  ...['judge', 'scorers', 'thresholds', 'state', 'filter', 'repeat', 'passRate', 'concurrency', 'timeoutMs'],
  ...['baseline', 'record', 'replay', 'onProgress', 'signal', 'adkConfig', 'importModule'],
];

/**
 * Plays each case in a fresh session and scores it. A case that fails or crashes is part of the report. It rejects only
 * for a wrong option or a broken file, before anything has run, or when it is cancelled.
 */
export async function evaluate(
  target: AnyStateMachine | Pick<Runner, 'flow' | 'options'>,
  cases: Cases | readonly Cases[],
  options: EvalOptions = {},
): Promise<EvalReport> {
  const start = performance.now();
  const suite = suiteOf(target, options);
  const { filter = '', passRate = 1 } = options;
  const baseline = options.baseline && (await readBaseline(options.baseline));
  const isChosen = ({ name, file }: { name: string; file?: string }): boolean =>
    name.includes(filter) || Boolean(file?.includes(filter));
  const loaded = await load([cases].flat(), options);
  const reports = (await runAll(suite, loaded, isChosen, options)).map(([one, runs]) => reportOn(one, runs, passRate));
  const runs = reports.flatMap((report) => report.runs);
  const count = (wanted: EvalStatus): number => reports.filter(({ status }) => status === wanted).length;
  return {
    format: REPORT_FORMAT,
    flow: nameOf(suite.flow),
    ok: reports.length > 0 && count('passed') === reports.length,
    counts: { passed: count('passed'), failed: count('failed'), error: count('error') },
    usage: totalOf(runs.map(({ usage }) => usage)),
    judgeUsage: totalOf(runs.map(({ judgeUsage }) => judgeUsage)),
    ms: performance.now() - start,
    cases: reports,
    ...(baseline && { comparison: compare(baseline.cases.filter(isChosen), reports) }),
  };
}

function suiteOf(target: Parameters<typeof evaluate>[0], options: EvalOptions): Suite {
  const { flow, options: own } = isMachine(target) ? { flow: target, options: {} } : { ...target };
  demand(isMachine(flow), 'evaluate takes an agent, a workflow, an XState machine or a runner, and then the cases.');
  demandOptions(options, OPTIONS, 'evaluate');
  const { judge, scorers = {}, thresholds = {}, passRate = 1, timeoutMs = 1, record, replay } = options;
  for (const name of ['repeat', 'concurrency', 'timeoutMs'] as const) demandCount(options[name] ?? 1, name);
  demand(timeoutMs <= MAX.timeoutMs, `timeoutMs can be at most ${MAX.timeoutMs}.`);
  demand(passRate > 0 && passRate <= 1, `passRate must be above 0 and at most 1, not ${passRate}.`);
  demand(!(record && replay), 'Choose either `record` or `replay`.');
  demand(!judge || typeof judge.generate === 'function', 'The judge must be a model, such as gemini(…).');
  for (const [name, scorer] of Object.entries(scorers)) {
    demand(typeof scorer === 'function', `The scorer "${name}" must be a function.`);
    demand(!OWN_SCORERS.includes(name), `A scorer cannot be named "${name}". These are taken: ${listed(OWN_SCORERS)}.`);
  }
  parsed(inputOf(thresholds, 'thresholds'), thresholdsSchema);
  demandOptions(thresholds, [...OWN_SCORERS, ...Object.keys(scorers)], 'thresholds');
  // With no store, each case has a memory of its own: it cannot touch real sessions, or another case's `user:` keys.
  return { flow, runnerOptions: { ...own, store: undefined }, judge, scorers, thresholds };
}

async function readBaseline(baseline: NonNullable<EvalOptions['baseline']>): Promise<Baseline> {
  const isFile = typeof baseline === 'string' || baseline instanceof URL;
  return parsed(isFile ? await readJson(pathOf(baseline)) : inputOf(baseline, 'The baseline'), baselineSchema);
}

async function load(cases: readonly Cases[], options: EvalOptions): Promise<LoadedCase[]> {
  const isPath = (one: Cases): one is string | URL => typeof one === 'string' || one instanceof URL;
  const written = cases.filter((one) => !isPath(one));
  const paths = cases.filter(isPath);
  const all = [
    ...parsed(inputOf(written, 'The cases'), casesSchema),
    ...(paths.length ? await readCases(paths, options) : []),
  ];
  return options.state ? all.map((one) => ({ ...one, state: { ...options.state, ...one.state } })) : all;
}

async function runAll(
  suite: Suite,
  cases: LoadedCase[],
  isChosen: (one: LoadedCase) => boolean,
  { repeat = 1, concurrency = 4, timeoutMs = 600_000, record, replay, onProgress, signal }: EvalOptions,
): Promise<[LoadedCase, CaseRun[]][]> {
  const names = record || replay ? recordingNames(cases) : [];
  const chosen = cases.flatMap((one, at): { one: LoadedCase; name: string; runs: CaseRun[] }[] =>
    isChosen(one) ? [{ one, name: names[at] ?? '', runs: [] }] : [],
  );
  const jobs = chosen.flatMap((entry) => Array.from({ length: repeat }, (_, run) => ({ ...entry, run })));

  let done = 0;
  const queue = jobs.values();
  async function work(): Promise<void> {
    for (const { one, name, runs, run } of queue) {
      if (signal?.aborted) return;
      const late = new AbortController();
      const timer = setTimeout(() => late.abort(new Error(`The case took more than ${timeoutMs} ms.`)), timeoutMs);
      const either = signal ? AbortSignal.any([signal, late.signal]) : late.signal;
      const result = await runCase(suite, one, either, recordingsOf({ record, replay }, name, run));
      clearTimeout(timer);
      runs[run] = result;
      done++;
      onProgress?.({ name: one.name, status: result.status, done, total: jobs.length });
    }
  }
  await Promise.all(Array.from({ length: Math.min(concurrency, jobs.length) }, work));
  if (signal?.aborted) throw new AgentError('cancelled', 'The evaluation was cancelled.', { cause: signal.reason });
  return chosen.map(({ one, runs }) => [one, runs]);
}

function reportOn({ name, file }: LoadedCase, runs: CaseRun[], least: number): CaseReport {
  const passRate = mean(runs.map(({ status }) => Number(status === 'passed')));
  const scores = [...grouped(runs.flatMap((run) => Object.entries(run.scores)))];
  const verdict = passRate >= least ? 'passed' : 'failed';
  return {
    name,
    file,
    status: runs.some(({ status }) => status === 'error') ? 'error' : verdict,
    passRate,
    scores: Object.fromEntries(scores.map(([scorer, values]) => [scorer, mean(values)])),
    runs,
  };
}
