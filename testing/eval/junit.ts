import { groupsOf, sum } from '../lists.ts';
import { problemsOf } from './format.ts';
import type { CaseReport, EvalReport } from './report.ts';

/** A report as JUnit XML, with a test suite for each file of cases. A report with no cases holds one error. */
export function formatJUnit({ flow, cases }: EvalReport): string {
  const suites = [...groupsOf(cases, ({ file = flow }) => file)].flatMap(([name, own]) => [
    `  <testsuite${attributes({ name, ...countsOf(own) })}>`,
    ...own.map((one) => testCase(one, name)),
    '  </testsuite>',
  ]);
  const none = `  <testsuite name="${escaped(flow)}" tests="1" errors="1"><testcase name="cases"><error message="There are no cases to run."/></testcase></testsuite>`;
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites${attributes({ name: flow, ...(cases.length ? countsOf(cases) : { tests: 1, errors: 1 }) })}>`,
    ...(cases.length ? suites : [none]),
    '</testsuites>\n',
  ].join('\n');
}

function testCase(one: CaseReport, classname: string): string {
  const open = `    <testcase${attributes({ name: one.name, classname, time: countsOf([one]).time })}`;
  if (one.status === 'passed') return `${open}/>`;
  const scorers = new Set(one.runs.flatMap(({ failures }) => failures.map(({ scorer }) => scorer)));
  const [message = `Under the threshold: ${[...scorers].join(', ')}`] = one.runs.flatMap(({ errors }) => errors);
  const tag = one.status === 'error' ? 'error' : 'failure';
  return `${open}>\n      <${tag}${attributes({ message })}>${escaped(problemsOf(one))}</${tag}>\n    </testcase>`;
}

function countsOf(cases: readonly CaseReport[]): { tests: number; failures: number; errors: number; time: string } {
  return {
    tests: cases.length,
    failures: cases.filter(({ status }) => status === 'failed').length,
    errors: cases.filter(({ status }) => status === 'error').length,
    time: (sum(cases.flatMap(({ runs }) => runs.map(({ ms }) => ms))) / 1000).toFixed(3),
  };
}

function attributes(values: Record<string, string | number>): string {
  return Object.entries(values)
    .map(([name, value]) => ` ${name}="${escaped(String(value))}"`)
    .join('');
}

/** XML cannot hold most control characters or half of a surrogate pair, even as a reference, so they are replaced. */
function escaped(text: string): string {
  return text
    .replace(/[^\P{Cc}\t\n]|[\p{Cs}\ufffe\uffff]/gu, '\ufffd')
    .replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}
