import { listed } from '../../core/error.ts';
import { counted, decimal, dollars, duration, indented } from '../wording.ts';
import type { CaseComparison, Comparison, Measured } from './report.ts';

const STEPS_SHOWN = 8;

const UNITS = new Map<string, [label: string, format: (value: number) => string]>([
  ['passRate', ['pass rate', (rate) => `${Math.round(rate * 100)}%`]],
  ['modelCalls', ['model calls', decimal]],
  ['totalTokens', ['tokens', (tokens) => String(Math.round(tokens))]],
  ['cost', ['cost', dollars]],
  ['ms', ['time', duration]],
]);

/** Lists what changed in each case, and then the totals. */
export function formatComparison(comparison: Comparison, title: (one: CaseComparison) => string): string {
  const { cases, totals, added, removed } = comparison;
  const changed = cases.filter(
    ({ status, path, measures }) => status.before !== status.after || path.length || measures.some(hasMoved),
  );
  const lines = changed.map((one) => `${title(one)}\n${indented(changesOf(one).join('\n'))}`);
  if (changed.length < cases.length) lines.push(`${counted(cases.length - changed.length, 'case')} did not change.`);
  if (added.length) lines.push(`Not in the baseline: ${listed(added)}`);
  if (removed.length) lines.push(`Only in the baseline: ${listed(removed)}`);
  const spending = totals.filter(({ measure }) => UNITS.has(measure));
  const scores = totals.filter(({ measure }) => !UNITS.has(measure));
  if (totals.length) {
    const held = scores.some(hasMoved) ? scores.filter(hasMoved).map(describe) : ['every mean score is the same'];
    lines.push(`In total\n${indented([...(scores.length ? held : []), ...spending.map(describe)].join('\n'))}`);
  }
  const all = [...totals, ...changed.flatMap(({ measures }) => measures)];
  if (all.some((one) => one.measure !== 'ms' && hasMoved(one) && !one.verdict))
    lines.push('A change that is not marked better or WORSE may be noise. Repeat the cases on both sides to tell.');
  return `Compared with the baseline:\n${indented(lines.join('\n'))}`;
}

function changesOf({ status, measures, path }: CaseComparison): string[] {
  const steps = path
    .slice(0, STEPS_SHOWN)
    .map(({ step, before, after }) => `${step} ${decimal(before)} → ${decimal(after)}`);
  if (path.length > STEPS_SHOWN) steps.push(`and ${path.length - STEPS_SHOWN} more`);
  return [
    ...(status.before === status.after ? [] : [`${status.before} → ${status.after}`]),
    ...measures.filter((one) => hasMoved(one) || one.measure === 'ms').map(describe),
    ...(steps.length ? [`path: ${steps.join(', ')}`] : []),
  ];
}

/** Time always moves a little, so it counts only past a quarter, and past a second. */
function hasMoved({ measure, before, after }: Measured): boolean {
  return Math.abs(after - before) > (measure === 'ms' ? Math.max(1000, before / 4) : 0);
}

function describe({ measure, before, after, verdict }: Measured): string {
  const [label, format] = UNITS.get(measure) ?? [measure, decimal];
  if (before === after) return `${label} ${format(after)}, as before`;
  const percent = Math.round((after / before - 1) * 100);
  const share = measure === 'cost' && before ? ` (${percent > 0 ? '+' : ''}${percent}%)` : '';
  const mark = verdict ? `, ${verdict === 'worse' ? 'WORSE' : verdict}` : '';
  return `${label} ${format(before)} → ${format(after)}${share}${mark}`;
}
