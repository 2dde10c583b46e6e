import type { State } from '../../core/state.ts';
import { counted, dollars } from '../wording.ts';
import type { Flaw } from './flaws.ts';
import { MAX_MOVES, type PathMove } from './shortest-path.ts';
import { sourceOf } from './test-source.ts';

/** A property that does not hold, with its counterexample. */
export interface Violation {
  property:
    | Flaw['property']
    | 'keysWritten'
    | 'scopesExist'
    | 'needsApproval'
    | 'onlyAfter'
    | 'reachable'
    | 'unreachable';
  message: string;
  /** The shortest way to it. Empty when the trouble is that there is no way. */
  path: PathMove[];
  /** A Vitest test that takes the path and then fails. It needs `test`, `expect`, `given` and `flow` in scope. */
  test?: string;
}

/** How many model calls one turn makes. */
export interface CallCounts {
  /** The most that a turn makes if nothing fails and each agent takes one round of tools. */
  expectedModelCalls: number;
  /** The most that a turn makes if no model call fails or breaks off. */
  maxWithoutRetries: number;
  /** No turn makes more, retries and summaries included. */
  maxModelCalls: number;
  /** Whether the charts keep a turn to that, or only `limits.modelCalls` does. */
  boundBy: 'structure' | 'budget';
  /** The same three figures for each agent alone. */
  byAgent: Record<string, { expected: number; withoutRetries: number; max: number }>;
}

/** What those calls cost in dollars, at the assumed `sizes`. All are absent if any price is unknown. */
export interface CallCosts {
  expectedCost?: number;
  maxCostWithoutRetries?: number;
  maxCost?: number;
}

/** What `verify` found. It is plain JSON. */
export interface Report extends CallCounts, CallCosts {
  /** Everything was explored, and no property is violated. */
  ok: boolean;
  violations: Violation[];
  /** What the verdict takes for granted. */
  assumptions: string[];
  /** The machines that could not be explored in full, and why. */
  gaveUp: string[];
}

/** A violation before its test is written. */
export interface Counterexample extends Omit<Violation, 'test'> {
  /** What should be true of `at`, the stepper at the end of the path. */
  expectation?: string;
  /** A state key that the test must not supply. */
  unset?: string;
}

/** Writes the finding's test, if it can have one. `samples` is the state that the test starts with. */
export function violationOf({ expectation, unset, ...violation }: Counterexample, samples: State): Violation {
  if (!expectation || violation.path.length >= MAX_MOVES) return violation;
  const state = Object.fromEntries(Object.entries(samples).filter(([key]) => key !== unset));
  const options = Object.keys(state).length ? `, ${sourceOf({ state })}` : '';
  const lines = violation.path.flatMap(({ code, assumed }) => [
    ...(code ? [code] : []),
    ...assumed.flatMap(({ guard, holds }) =>
      holds ? `// The data up to here must make this hold: ${oneLine(guard)}` : [],
    ),
  ]);
  const test = [
    `test(${sourceOf(violation.message.split('. ')[0])}, () => {`,
    `  const at = given(flow, "Hello"${options})${lines.map((line) => `\n    ${line}`).join('')}${lines.at(-1)?.startsWith('//') ? '' : ';'}`,
    `  ${expectation};`,
    '});',
  ];
  return { ...violation, test: test.join('\n') };
}

/** A report as plain text for a terminal. */
export function formatReport(report: Report): string {
  const { ok, maxModelCalls, boundBy, violations, assumptions, gaveUp } = report;
  const verdict = ok ? 'OK' : violations.length ? counted(violations.length, 'violation') : 'Not verified';
  const bound = boundBy === 'budget' ? ', and only limits.modelCalls keeps it to that' : '';
  const list = (title: string, items: string[]): string[] =>
    items.length ? ['', title, ...items.map((item) => `  - ${item}`)] : [];
  const lines = [
    `${verdict}. A turn makes at most ${counted(maxModelCalls, 'model call')}${bound}.`,
    ...callTable(report),
    ...violations.flatMap(({ property, message, path, test }) => [
      '',
      `${property}: ${message}`,
      ...path.map((move) => `  ${describe(move)}`),
      ...(test ? ['', ...test.split('\n').map((line) => `  ${line}`)] : []),
    ]),
    ...list('Gave up:', gaveUp),
    ...list('Assumed:', assumptions),
  ];
  return lines.map(oneLine).join('\n');
}

/** The agent that can make the most calls comes first. Names are in the last column, since their width varies. */
function callTable(report: Report): string[] {
  const { byAgent, expectedModelCalls, maxWithoutRetries, maxModelCalls } = report;
  const agents = Object.entries(byAgent).sort(([, a], [, b]) => b.max - a.max);
  if (!agents.length) return [];
  const costs = [report.expectedCost, report.maxCostWithoutRetries, report.maxCost].filter(
    (cost) => cost !== undefined,
  );
  const rows = [
    ['expected', 'without retries', 'at most'],
    ...agents.map(([name, { expected, withoutRetries, max }]) => [expected, withoutRetries, max, `calls by ${name}`]),
    ...(agents.length > 1 ? [[expectedModelCalls, maxWithoutRetries, maxModelCalls, 'calls in a turn']] : []),
    ...(costs.length ? [[...costs.map(dollars), 'cost of a turn']] : []),
  ];
  const widths = [10, 15, 9];
  return ['', ...rows.map((row) => row.map((cell, at) => String(cell).padStart(widths[at] ?? 0)).join('  '))];
}

function describe({ machine, event, entered, assumed }: PathMove): string {
  const guards = assumed.map(({ guard, holds }) => ` [${holds ? '' : 'not '}${guard}]`).join('');
  const states = entered.map((state) => ` → ${state.slice(machine.length + 1)}`).join('');
  return `${machine}: ${event}${guards}${states}`;
}

/** Names are users' text, and must not end a comment or steer a terminal. */
function oneLine(text: string): string {
  return text.replace(/[\p{Cc}\u2028\u2029]/gu, ' ');
}
