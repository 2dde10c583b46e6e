import { grouped, groupsOf, mean } from '../lists.ts';
import { counted, decimal, dollars, duration, indented, shown } from '../wording.ts';
import { formatComparison } from './format-comparison.ts';
import type { CaseReport, EvalReport } from './report.ts';
import { type Spending, totalOf } from './spending.ts';

/** In a longer suite, the table leaves out the cases that passed. */
const MAX_ROWS = 50;
const MARKS = { passed: 'pass', failed: 'FAIL', error: 'ERROR' };

/** A report as text: a table of the cases, what went wrong in each, the comparison with the baseline, and the totals. */
export function formatEvalReport(report: EvalReport): string {
  const { cases, comparison } = report;
  if (!cases.length) return 'There are no cases to run, so nothing has passed.';
  const unpassed = cases.filter(({ status }) => status !== 'passed');
  const title = titles(cases);
  // A missing key fails every case in the same words, which are printed once.
  const problems = [...groupsOf(unpassed, problemsOf)].map(([text, same]) => {
    const more = same.length > 3 ? [`and ${same.length - 3} more`] : [];
    const heads = same
      .slice(0, 3)
      .map(({ status, name, file }) => `${MARKS[status]} ${name}${file ? ` (${file})` : ''}`);
    return [...heads, ...more, indented(text)].join('\n');
  });
  return [
    tableOf(cases.length > MAX_ROWS ? unpassed : cases, title),
    ...problems,
    comparison && formatComparison(comparison, title),
    summaryOf(report),
  ]
    .filter(Boolean)
    .join('\n\n');
}

/** The errors of a case, and the differences in its first run that failed. */
export function problemsOf({ runs }: CaseReport): string {
  const lines = [...new Set(runs.flatMap(({ errors }) => errors))];
  const failed = runs.filter(({ failures }) => failures.length);
  const [{ failures, turns } = { failures: [], turns: [] }] = failed;
  if (failed.length && runs.length > 1)
    lines.push(`${failed.length} of ${runs.length} runs failed. This is the first.`);
  for (const [at, { message, path }] of turns.entries()) {
    const own = failures.filter(({ turn }) => turn === at);
    if (own.length) lines.push(`Turn ${at + 1}: ${message ? shown(message, 100) : '(no text)'}`);
    for (const { scorer, score, threshold, reason } of own) {
      lines.push(`  ${scorer} scored ${decimal(score)}, and needs ${threshold}`);
      if (reason) lines.push(indented(indented(reason)));
    }
    if (path && own.some(({ scorer }) => scorer !== 'text' && scorer !== 'rubric')) lines.push(indented(path));
  }
  return lines.join('\n');
}

/** A case goes by its name, and also by its file if another case has the same name. */
function titles(cases: readonly CaseReport[]): (one: { name: string; file?: string }) => string {
  const namesakes = groupsOf(cases, ({ name }) => name);
  return ({ name, file }) => (file && namesakes.get(name)?.length !== 1 ? `${name} (${file})` : name);
}

/** The name comes last, where the width of its letters cannot upset the columns. */
function tableOf(cases: readonly CaseReport[], title: (one: CaseReport) => string): string {
  const rows = cases.map((one) => {
    const { status, passRate, scores, runs } = one;
    const { modelCalls, cost } = totalOf(runs.map(({ usage }) => usage));
    const scoreOf = (scorer: string): string => (scores[scorer] === undefined ? '' : decimal(scores[scorer]));
    const { tools: _tools, text: _text, rubric: _rubric, ...others } = scores;
    const held = Object.values(others).filter((score) => score === 1).length;
    return {
      '': MARKS[status],
      runs: runs.length > 1 ? `${Math.round(passRate * runs.length)}/${runs.length}` : '',
      tools: scoreOf('tools'),
      text: scoreOf('text'),
      rubric: scoreOf('rubric'),
      others: Object.keys(others).length ? `${held}/${Object.keys(others).length}` : '',
      calls: decimal(modelCalls / runs.length),
      cost: cost === undefined || !modelCalls ? '' : dollars(cost / runs.length),
      time: duration(mean(runs.map(({ ms }) => ms))),
      case: title(one).replace(/\s+/g, ' '),
    };
  });
  const columns = [...grouped(rows.flatMap((row) => Object.entries(row)))]
    .filter(([, cells]) => cells.some(Boolean))
    .map(([head, cells]) => {
      const width = cells.reduce((most, cell) => Math.max(most, cell.length), head.length);
      return [head, ...cells].map((cell) => (head === 'case' ? cell : cell.padEnd(width)));
    });
  return (columns[0] ?? []).map((_, row) => columns.map((cells) => cells[row]).join('  ')).join('\n');
}

function summaryOf({ cases, counts, usage, judgeUsage, ms }: EvalReport): string {
  const verdicts = [
    `${counts.passed} of ${counted(cases.length, 'case')} passed`,
    counts.failed && `${counts.failed} failed`,
    counts.error && `${counts.error} had an error`,
  ];
  const judge = judgeUsage.modelCalls && `The judge made ${spendingOf(judgeUsage)}.`;
  return [`${verdicts.filter(Boolean).join(', ')}, in ${duration(ms)}.`, `The flow made ${spendingOf(usage)}.`, judge]
    .filter(Boolean)
    .join(' ');
}

function spendingOf({ modelCalls, cost }: Spending): string {
  return `${counted(modelCalls, 'model call')}${cost ? ` for ${dollars(cost)}` : ''}`;
}
