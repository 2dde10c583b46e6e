import { sum } from '../lists.ts';

// These tests are exact, and assume nothing about how scores or costs are distributed.

/** The share of verdicts that may be false alarms. */
const FALSE_ALARMS = 0.05;

/** Which way values moved, and the chance of so clear a move, either way, if nothing had changed. */
export interface Shift {
  direction: number;
  chance: number;
}

/**
 * Compares two sets of runs by the median test: it splits all values into high and low, and applies Fisher's exact
 * test to how many high ones came after. It gives nothing if all values are equal.
 */
export function shiftBetween(before: readonly number[], after: readonly number[]): Shift | undefined {
  const all = [...before, ...after].sort((a, b) => a - b);
  const splits = all.flatMap((value, at) => (at && value !== all[at - 1] ? at : []));
  const [low] = splits.sort((a, b) => Math.abs(2 * a - all.length) - Math.abs(2 * b - all.length));
  if (!low) return undefined;
  const high = all.length - low;
  const found = after.filter((value) => value >= (all[low] ?? 0)).length;
  const [ofHigh, ofLow] = [logChoices(high), logChoices(low)];
  const ways = ofHigh.map((log, count) => log + (ofLow[after.length - count] ?? Number.NEGATIVE_INFINITY));
  return { direction: Math.sign(found * all.length - high * after.length), chance: tails(ways, found) };
}

/** Compares cases in pairs by the sign test: with no change, each is as likely to go up as down. */
export function shiftAcross(differences: readonly number[]): Shift {
  const ups = differences.filter((difference) => difference > 0).length;
  const downs = differences.filter((difference) => difference < 0).length;
  return { direction: Math.sign(ups - downs), chance: tails(logChoices(ups + downs), ups) };
}

/**
 * The largest chance that still counts as a real change when this many tests are made together (Benjamini and
 * Hochberg). Without it, one case in twenty would be called changed in every large suite.
 */
export function chanceLimit(chances: readonly number[]): number {
  const sorted = chances.toSorted((a, b) => a - b);
  return sorted.findLast((chance, at) => chance <= (FALSE_ALARMS * (at + 1)) / sorted.length) ?? -1;
}

/** The logarithm of the number of ways to choose 0, 1, … of `count` things. */
function logChoices(count: number): number[] {
  let log = 0;
  return Array.from({ length: count + 1 }, (_, chosen) => {
    if (chosen) log += Math.log((count - chosen + 1) / chosen);
    return log;
  });
}

/** Twice the smaller tail at `found`, given the logarithm of the number of ways to get each count. */
function tails(logWays: readonly number[], found: number): number {
  const most = logWays.reduce((a, b) => Math.max(a, b));
  const ways = logWays.map((log) => Math.exp(log - most));
  return Math.min(1, (2 * Math.min(sum(ways.slice(0, found + 1)), sum(ways.slice(found)))) / sum(ways));
}
