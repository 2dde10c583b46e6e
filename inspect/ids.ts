import type { Move } from './trace.ts';

// The ids that tie a run's moves to an outline.

/** The id of a state in the outline whose id is `machine`. */
export function stateId(machine: string, state: string): string {
  return `${machine}:${state}`;
}

/** A key that a chart's transition shares with every move that takes it. */
export function moveKey(machine: string, { from, to, event, guard }: Omit<Move, 'machine' | 'path'>): string {
  return JSON.stringify([machine, from, to, event, guard]);
}

/** The outline that an actor's path belongs to. All calls of a tool, and all items of a fan-out, share one. */
export function machineId(path: string): string {
  return path.replace(/^[^/]*/, '').replace(/#\d+(?=\/|$)/g, '');
}
