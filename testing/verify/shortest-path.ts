import { nameOf } from '../../core/definition.ts';
import type { GraphEdge, GraphNode, GuardChoice, MachineGraph, PathFact } from './graph.ts';

/** One transition of one machine. */
export interface PathMove {
  machine: string;
  /** What happened, in words. */
  event: string;
  /** The states that it entered, as `machine.state`. */
  entered: string[];
  /** The guards that may go either way, and the way they went. */
  assumed: GuardChoice[];
  /** The call of the stepper that makes it happen, if it comes from outside the charts. */
  code?: string;
}

/** A path as a tree of shorter ones, which are not copied, since a loop's path can be far longer than its graph. */
interface JoinedPath {
  length: number;
  parts: (JoinedPath | [MachineGraph, GraphEdge])[];
}

/** The shortest paths from the start of one machine: to the goal, and to each node. */
interface ShortestPaths {
  found?: JoinedPath;
  paths: Map<GraphNode, JoinedPath>;
}

/** Nested loops can make a path of any length. It is cut off here. */
export const MAX_MOVES = 5000;

const EMPTY: JoinedPath = { length: 0, parts: [] };
/** The length of a guard that has to hold, where an input has length 1. A path with no such guard runs as it is printed. */
const ASSUMPTION = 1000;

/** The paths through machines in which none of a search's facts happens. They are the same for every such search. */
const crossings = new WeakMap<MachineGraph, ShortestPaths>();

/**
 * The shortest path from the start of `root` to `goal`, at any depth, on which nothing in `without` happens. It is
 * Dijkstra's search, once in each machine: a child's shortest path to an exit is the length of that exit's edge.
 */
export function shortestPath(root: MachineGraph, goal: PathFact, without: PathFact[] = []): PathMove[] | undefined {
  const reaches = new WeakMap<MachineGraph, ShortestPaths>();

  function reachOf(graph: MachineGraph): ShortestPaths {
    const known = [goal, ...without].some((fact) => graph.facts.has(fact)) ? reaches : crossings;
    return known.getOrInsertComputed(graph, search);
  }

  function search(graph: MachineGraph): ShortestPaths {
    const queue: [GraphNode, JoinedPath][] = [[graph.start, EMPTY]];
    const reach: ShortestPaths = { paths: new Map(queue) };
    const find = (path: JoinedPath): void => {
      if (!reach.found || path.length < reach.found.length) reach.found = path;
    };

    function follow(edge: GraphEdge, before: JoinedPath): void {
      const { cause, assumed, started, to } = edge;
      const inner = cause?.via ? reachOf(cause.via.graph).paths.get(cause.via.exit) : EMPTY;
      if (!inner) return;
      const cost = Number(Boolean(cause?.code)) + ASSUMPTION * assumed.filter(({ holds }) => holds).length;
      const path: JoinedPath = { length: before.length + inner.length + cost, parts: [before, inner, [graph, edge]] };
      const passes = (fact: PathFact): boolean => {
        if (fact === goal) find(path);
        return !without.includes(fact);
      };
      if (!edge.facts.every(passes)) return;
      for (const { facts, graph: child, local } of started) {
        if (!facts.every(passes)) return;
        const found = child?.facts.has(goal) && !(local && without.includes(local)) && reachOf(child).found;
        if (found) find({ length: path.length + found.length, parts: [path, found] });
      }
      if (path.length >= (reach.paths.get(to)?.length ?? Number.POSITIVE_INFINITY)) return;
      reach.paths.set(to, path);
      queue.splice(queue.findLastIndex(([, other]) => other.length <= path.length) + 1, 0, [to, path]);
    }

    for (let next = queue.shift(); next; next = queue.shift()) {
      const [node, path] = next;
      if (graph === root && reach.found && reach.found.length <= path.length) break;
      if (reach.paths.get(node) === path) for (const edge of node.edges) follow(edge, path);
    }
    return reach;
  }

  const { found } = reachOf(root);
  return found && movesOf(found);
}

function movesOf(path: JoinedPath): PathMove[] {
  const moves: PathMove[] = [];
  const stack: JoinedPath['parts'] = [path];
  for (let part = stack.pop(); part && moves.length < MAX_MOVES; part = stack.pop()) {
    if (!Array.isArray(part)) stack.push(...part.parts.toReversed());
    else if (!part[1].to.isJunction) {
      const [graph, { cause, entered, assumed }] = part;
      const machine = nameOf(graph.machine);
      if (cause?.corrects) {
        const { sample, actual } = cause.corrects;
        const earlier = moves.findLast((move) => move.machine === machine && move.code?.includes(sample));
        if (earlier) earlier.code = earlier.code?.replace(sample, () => actual);
      }
      moves.push({ machine, event: cause?.label ?? 'starts', entered, assumed, code: cause?.code });
    }
  }
  return moves;
}
