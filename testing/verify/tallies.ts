import type { Definition } from '../../core/definition.ts';
import { MAX_CONTINUATIONS, MAX_ROUNDS } from '../../machines/agent/options.ts';
import { MAX_SHEDS } from '../../turn/shedding.ts';
import { type BuiltInExploration, type MacrostepControls, optionsOf } from './exploration.ts';
import type { MachineGraph, Tally } from './graph.ts';

// An agent counts its rounds, sheds and continuations. Exploring every combination of the three would take hundreds of
// times as long, so a graph does not hold their values. An edge that adds to one is marked, and the calls are counted
// over the paths that keep to the allowances.

/** The guard that lets each of these counts go up only until its allowance is spent. */
const KEEPERS = [
  ['sheds', 'historyRefused'],
  ['continuations', 'isUnfinished'],
] as const;

/** How often each count can go up. The last round is left out, because it leads to nodes of its own. */
export function allowancesOf(definition: Definition | undefined): MachineGraph['allowances'] {
  const { maxRounds = MAX_ROUNDS } = optionsOf(definition);
  return { rounds: maxRounds - 1, sheds: MAX_SHEDS, continuations: MAX_CONTINUATIONS };
}

/** The changes of an assignment without its counts. `rounds` is left at 0 or, once they are spent, at `maxRounds`. */
export function withoutTallies(
  changes: Partial<Record<Tally, number>>,
  { machine, definition }: BuiltInExploration,
  controls: MacrostepControls,
): object {
  const { rounds, sheds: _sheds, continuations: _continuations, ...rest } = changes;
  for (const [tally, guard] of KEEPERS) {
    const isKept = machine.implementations.guards[guard] === definition.implementations.guards[guard];
    if (tally in changes && isKept) controls.count(tally);
  }
  if (rounds === undefined || !machine.states.concluding) return rest;
  const { maxRounds = MAX_ROUNDS } = optionsOf(definition);
  if (rounds >= maxRounds || controls.rarely(`it is round ${maxRounds}`)) return { ...rest, rounds: maxRounds };
  controls.count('rounds');
  return rest;
}
