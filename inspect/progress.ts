import { machineId, moveKey } from './ids.ts';
import type { Outline, OutlineEdge, OutlineState, OutlineTool } from './outline.ts';
import type { Move } from './trace.ts';

// A run's moves, laid over an outline. The dev page bundles this file, so it imports nothing of the engine.

/** How far a run has come, in the ids of an outline. */
export interface Progress {
  taken: Set<string>;
  visited: Set<string>;
  /** Where each running machine is now. */
  active: Set<string>;
  /** The states in which a machine failed. */
  failed: Set<string>;
}

/** Every machine, state and edge of an outline, for looking up. */
export interface Atlas {
  root: Outline;
  machines: Map<string, Outline>;
  states: Map<string, OutlineState>;
  /** The edges that each move takes, by the move's key. */
  edges: Map<string, OutlineEdge[]>;
}

/** An outline and all those below it, parents first. */
export function outlinesIn(outline: Outline): Outline[] {
  return [outline, ...outline.states.flatMap(({ runs }) => runs.flatMap(outlinesIn))];
}

/** Indexes an outline and all those below it. */
export function atlasOf(root: Outline): Atlas {
  const atlas: Atlas = { root, machines: new Map(), states: new Map(), edges: new Map() };
  for (const machine of outlinesIn(root)) {
    atlas.machines.set(machine.id, machine);
    for (const state of machine.states) atlas.states.set(state.id, state);
    for (const edge of machine.edges) for (const move of edge.moves) atlas.edges.getOrInsert(move, []).push(edge);
  }
  return atlas;
}

/** Each move's key is made once, because the dev page goes over a turn's moves again at each step. */
const keys = new WeakMap<Move, string>();

/** The edges that a move takes. There are none for a machine's start, or for a move that is not drawn. */
export function edgesFor(atlas: Atlas, move: Move): OutlineEdge[] {
  const key = keys.getOrInsertComputed(move, () => moveKey(machineId(move.path), move));
  return atlas.edges.get(key) ?? [];
}

/** Where `moves` lead. Those of a machine that is not in the outline are ignored. */
export function progressOf(atlas: Atlas, moves: Iterable<Move>): Progress {
  const progress: Progress = { taken: new Set(), visited: new Set(), active: new Set(), failed: new Set() };
  const positions = new Map<string, { machine: Outline; states: OutlineState[] }>();
  for (const move of moves) {
    const machine = atlas.machines.get(machineId(move.path));
    if (!machine) continue;
    let states = positions.get(move.path)?.states ?? [];
    if (move.from === undefined) states = entered(machine, undefined);
    if (move.to === 'failed' && machine.kind !== 'machine') {
      for (const { id } of states) progress.failed.add(id);
      states = [];
    }
    for (const { id, from, to } of edgesFor(atlas, move)) {
      progress.taken.add(id);
      progress.visited.add(from);
      if (move.to !== undefined) states = moved(atlas, machine, states, to);
    }
    for (const { id } of states) progress.visited.add(id);
    positions.set(move.path, { machine, states });
  }
  const running = new Set(['']);
  for (const [, { machine, states }] of [...positions].sort(([a], [b]) => a.length - b.length)) {
    if (!running.has(machine.id) || states.some(({ role, parent }) => role === 'final' && !parent)) continue;
    // An agent's calls go on while it waits for approval of one.
    const calling = states.some(({ role }) => role === 'wait')
      ? machine.states.filter(({ tools }) => tools.length)
      : [];
    for (const { id } of states) progress.active.add(id);
    for (const { runs } of [...states, ...calling]) for (const { id } of runs) running.add(id);
  }
  return progress;
}

function entered(machine: Outline, parent: string | undefined): OutlineState[] {
  const initial = machine.states.filter((state) => state.initial && state.parent === parent);
  return initial.flatMap((state) => [state, ...entered(machine, state.id)]);
}

/** The states after a move: the target with what is above and below it, and the parallel regions beside it. */
function moved(atlas: Atlas, machine: Outline, before: OutlineState[], to: string): OutlineState[] {
  const line = (id: string | undefined): OutlineState[] => {
    const state = id === undefined ? undefined : atlas.states.get(id);
    return state ? [state, ...line(state.parent)] : [];
  };
  const target = line(to);
  const isParallel = machine.states.filter(({ initial, parent }) => initial && !parent).length > 1;
  const beside = before.filter((state) => {
    const shared = line(state.id).find((above) => target.includes(above));
    return shared ? shared.role === 'regions' && shared !== state && shared !== target[0] : isParallel;
  });
  return [...target, ...entered(machine, to), ...beside];
}

/** What to draw of one machine. It leaves out the `plumbing` edges that were not taken, and states that only they reach. */
export function drawn(machine: Outline, taken: ReadonlySet<string>): Pick<Outline, 'states' | 'edges'> {
  if (machine.kind === 'machine') return machine;
  const states = new Map(machine.states.map((state) => [state.id, state]));
  const shown = machine.edges.filter(({ id, plumbing }) => !plumbing || taken.has(id));
  const leaving = Map.groupBy(shown, ({ from }) => from);
  // A choice with only one way out is no choice, so arrows lead past it.
  const past = (id: string): string => {
    const [only, second] = leaving.get(id) ?? [];
    return states.get(id)?.role === 'choice' && only && !second && !only.guard ? past(only.to) : id;
  };
  const initial = past(entered(machine, undefined)[0]?.id ?? '');
  const reached = new Set([initial]);
  const edges: OutlineEdge[] = [];
  for (const id of reached) {
    for (const edge of leaving.get(id) ?? []) {
      const to = past(edge.to);
      edges.push({ ...edge, to });
      reached.add(to);
    }
  }
  const kept = [...reached].flatMap((id) => states.get(id) ?? []);
  return { states: kept.map((state) => ({ ...state, initial: state.id === initial })), edges };
}

/** The machine that a state is named after and does nothing but run, as each step of a workflow is. */
export function stepOf({ runs, label }: OutlineState): Outline | undefined {
  return runs.length === 1 && runs[0]?.name === label ? runs[0] : undefined;
}

/** Whether a machine does one piece of work and ends, so that its chart would add nothing to its name. */
export function isPlain(machine: Outline, taken: ReadonlySet<string>): boolean {
  const { states, edges } = drawn(machine, taken);
  return machine.kind !== 'machine' && edges.length < 2 && !states.some(({ runs }) => runs.length);
}

/** What a call of a tool waits for, in words. Most tools wait for nothing. */
export function waitWords({ needsApproval, answeredBy, isDeferred }: OutlineTool): string[] {
  const approval = answeredBy ? `needs approval by ${answeredBy}` : 'needs approval';
  return [...(needsApproval ? [approval] : []), ...(isDeferred ? ['starts a job'] : [])];
}

/** A tool's name, and what is special about it. */
export function toolWords(tool: OutlineTool): string {
  const { name, sets = [], ends } = tool;
  const notes = [...waitWords(tool), ...sets.map((key) => `sets ${key}`), ...(ends ? [`ends the ${ends}`] : [])];
  return notes.length ? `${name} (${notes.join(', ')})` : name;
}
