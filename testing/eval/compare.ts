import { grouped, groupsOf, mean, sum } from '../lists.ts';
import { chanceLimit, type Shift, shiftAcross, shiftBetween } from './noise.ts';
import type { Baseline, CaseComparison, Comparison, Measured } from './report.ts';

type Case = Baseline['cases'][number];
type Run = Case['runs'][number];

/** A measure with the outcome of its statistical test, which `giveVerdicts` turns into a verdict. */
type Tested = Measured & { shift?: Shift };

const SPENDING = ['modelCalls', 'totalTokens', 'cost', 'ms'];

/** Compares the cases that both sides have. */
export function compare(baseline: readonly Case[], current: readonly Case[]): Comparison {
  const pairs = paired(baseline, current);
  const isPriced = [...pairs]
    .flat()
    .flatMap(scored)
    .every(({ usage }) => usage.cost !== undefined);
  const cases = [...pairs].map(([after, before]) => ({
    name: after.name,
    file: after.file,
    status: { before: before.status, after: after.status },
    measures: measuresOf(scored(before), scored(after), isPriced),
    path: pathChanges(scored(before), scored(after)),
  }));
  const byMeasure = groupsOf(
    cases.flatMap(({ measures }) => measures),
    ({ measure }) => measure,
  );
  const totals = [...byMeasure].map(([measure, all]): Tested => {
    const combined = SPENDING.includes(measure) ? sum : mean;
    return {
      measure,
      before: rounded(combined(all.map(({ before }) => before))),
      after: rounded(combined(all.map(({ after }) => after))),
      shift: shiftAcross(all.map(({ before, after }) => after - before)),
    };
  });
  for (const family of [totals, ...byMeasure.values()]) giveVerdicts(family);
  const kept = new Set(pairs.values());
  return {
    isWorse: [totals, ...byMeasure.values()].flat().some(({ verdict }) => verdict === 'worse'),
    totals,
    cases,
    added: current.filter((one) => !pairs.has(one)).map(({ name }) => name),
    removed: baseline.filter((one) => !kept.has(one)).map(({ name }) => name),
  };
}

/** Finds each case in the baseline by file and name, or else by its name alone if no other case has that name. */
function paired(baseline: readonly Case[], current: readonly Case[]): Map<Case, Case> {
  const byName = (cases: readonly Case[]): Map<string, Case[]> => groupsOf(cases, ({ name }) => name);
  const [before, after] = [byName(baseline), byName(current)];
  const pairs = new Map<Case, Case>();
  for (const one of current) {
    const namesakes = before.get(one.name) ?? [];
    const isAlone = namesakes.length === 1 && after.get(one.name)?.length === 1;
    const at = namesakes.findIndex(({ file }) => isAlone || file === one.file);
    for (const earlier of at < 0 ? [] : namesakes.splice(at, 1)) pairs.set(one, earlier);
  }
  return pairs;
}

/** The runs that are compared. One that ended in an error may have stopped halfway, and would look cheap. */
function scored({ runs }: Case): Run[] {
  return runs.filter(({ status }) => status !== 'error');
}

function measuresOf(before: Run[], after: Run[], isPriced: boolean): Tested[] {
  const [earlier, later] = [valuesOf(before, isPriced), valuesOf(after, isPriced)];
  return [...later].flatMap(([measure, now]) => {
    const then = earlier.get(measure);
    if (!then) return [];
    return { measure, before: rounded(mean(then)), after: rounded(mean(now)), shift: shiftBetween(then, now) };
  });
}

/** Tokens stand in for the cost when a price is unknown. */
function valuesOf(runs: Run[], isPriced: boolean): Map<string, number[]> {
  return grouped(
    runs.flatMap(({ status, scores, usage: { modelCalls, totalTokens, cost = 0 }, ms }) =>
      Object.entries({
        passRate: Number(status === 'passed'),
        ...Object.fromEntries(Object.entries(scores).map(([scorer, score]) => [`score ${scorer}`, rounded(score)])),
        modelCalls,
        ...(isPriced ? { cost: rounded(cost) } : { totalTokens }),
        ms,
      }),
    ),
  );
}

/** Gives a verdict to each measure whose `shift` is more than chance. Time gets none, since it depends on the machine's load. */
function giveVerdicts(family: Tested[]): void {
  const tested = family.filter(({ measure, shift }) => measure !== 'ms' && shift?.direction);
  const limit = chanceLimit(family.flatMap(({ measure, shift }) => (measure !== 'ms' && shift ? shift.chance : [])));
  for (const one of tested) {
    const direction = Math.sign(one.after - one.before);
    if (one.shift?.direction !== direction || one.shift.chance > limit) continue;
    one.verdict = direction > 0 === SPENDING.includes(one.measure) ? 'worse' : 'better';
  }
  for (const one of family) delete one.shift;
}

/** Counts are compared rather than sequences, because parallel branches interleave differently from run to run. */
function pathChanges(before: Run[], after: Run[]): CaseComparison['path'] {
  if (!before.length || !after.length) return [];
  const [earlier, later] = [before.map(stepsOf), after.map(stepsOf)];
  const steps = new Set([...earlier, ...later].flatMap((counts) => [...counts.keys()]));
  return [...steps].flatMap((step) => {
    const countsIn = (runs: typeof earlier): number[] => runs.map((counts) => counts.get(step)?.length ?? 0);
    const [then, now] = [countsIn(earlier), countsIn(later)];
    const isApart = Math.min(...now) > Math.max(...then) || Math.max(...now) < Math.min(...then);
    return isApart ? { step, before: mean(then), after: mean(now) } : [];
  });
}

function stepsOf({ turns }: Run): Map<string, unknown[]> {
  const steps = turns.flatMap(({ tools, visited }) => [...tools.map(({ name }) => `${name}()`), ...visited]);
  return groupsOf(steps, (step) => step);
}

/** Sums of the same numbers in another order differ in their last digits, which is no change. */
function rounded(value: number): number {
  return Number(value.toPrecision(10));
}
