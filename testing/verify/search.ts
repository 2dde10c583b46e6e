import { nameOf } from '../../core/definition.ts';
import type { Assumed, Edge, Fact, Graph, Node } from './graph.ts';

/** One transition of one machine. */
export interface Move {
  machine: string;
  /** What happened, in words. */
  event: string;
  /** The states that it entered, as `machine.state`. */
  entered: string[];
  /** The guards that may go either way, and the way they went. */
  assumed: Assumed[];
  /** The call of the stepper that makes it happen, if it comes from outside the charts. */
  code?: string;
}

export interface Query {
  goal?: Fact;
  /** None of these happens before the goal. */
  without?: Fact[];
  /** One of these happens before the goal is first met. */
  after?: Fact[];
}

/** Joined without copying: a loop's path can be far longer than the graphs that it runs through. */
interface Path {
  length: number;
  parts: (Path | [Graph, Edge])[];
}

interface Reach {
  found?: Path;
  /** The shortest path to each node, before and after the query's `after` is met. */
  paths: [Map<Node, Path>, Map<Node, Path>];
}

const EMPTY: Path = { length: 0, parts: [] };
/** Each input counts 1. A path that needs no particular data can be run as it is printed, so it wins over a shorter one. */
const ASSUMPTION = 1000;

/** The shortest path from the start of `root` to the goal, at any depth. */
export function shortestPath(root: Graph, query: Query): Move[] | undefined {
  const path = searcher(query, root)(root, !query.after).found;
  return path && movesOf(path);
}

export function hasPath(root: Graph, query: Query): boolean {
  return searcher(query, root)(root, !query.after).found !== undefined;
}

/** How machines in which none of a query's facts happens are crossed: the same for every query. */
const cross = searcher({});

/** Dijkstra's search, over each machine once. A child's shortest path to an exit is the length of that exit's edge. */
function searcher({ goal, without = [], after = [] }: Query, root?: Graph): (graph: Graph, isMet: boolean) => Reach {
  const reaches = [new WeakMap<Graph, Reach>(), new WeakMap<Graph, Reach>()] as const;
  const watched = goal ? [goal, ...without, ...after] : [];

  function reachOf(graph: Graph, isMet: boolean): Reach {
    const known = reaches[isMet ? 1 : 0];
    if (known.has(graph)) return known.get(graph) as Reach;
    if (!goal || watched.some((fact) => graph.facts.has(fact))) known.set(graph, search(graph, isMet));
    else known.set(graph, cross(graph, isMet));
    return known.get(graph) as Reach;
  }

  function search(graph: Graph, metAtStart: boolean): Reach {
    const reach: Reach = { paths: [new Map(), new Map()] };
    const queue: [Node, boolean, Path][] = [[graph.nodes[0] as Node, metAtStart, EMPTY]];
    const find = (path: Path): void => {
      if (!reach.found || path.length < reach.found.length) reach.found = path;
    };

    function follow(edge: Edge, metBefore: boolean, before: Path, inner: Path): void {
      const cost = Number(Boolean(edge.cause?.code)) + ASSUMPTION * edge.assumed.filter(({ holds }) => holds).length;
      const path: Path = { length: before.length + inner.length + cost, parts: [before, inner, [graph, edge]] };
      let isMet = metBefore;
      const passes = (fact: Fact): boolean => {
        if (fact === goal && isMet) find(path);
        isMet ||= after.includes(fact);
        return !without.includes(fact) && (fact !== goal || isMet);
      };
      if (!edge.facts.every(passes)) return;
      for (const { facts, graph: child, local } of edge.started) {
        if (!facts.every(passes)) return;
        if (!goal || !child?.facts.has(goal) || without.includes(local as Fact)) continue;
        const { found } = reachOf(child, isMet || after.includes(local as Fact));
        if (found) find({ length: path.length + found.length, parts: [path, found] });
      }
      if (reach.paths[isMet ? 1 : 0].has(edge.to)) return;
      queue.splice(queue.findLastIndex(([, , other]) => other.length <= path.length) + 1, 0, [edge.to, isMet, path]);
    }

    for (let next = queue.shift(); next; next = queue.shift()) {
      const [node, isMet, path] = next;
      if (graph === root && reach.found && reach.found.length <= path.length) break;
      const paths = reach.paths[isMet ? 1 : 0];
      if (paths.has(node)) continue;
      paths.set(node, path);
      for (const edge of node.edges) {
        const via = edge.cause?.via;
        if (!via) follow(edge, isMet, path, EMPTY);
        else {
          for (const [met, exits] of reachOf(via.graph, isMet).paths.entries()) {
            const inner = exits.get(via.exit);
            if (inner) follow(edge, met === 1, path, inner);
          }
        }
      }
    }
    return reach;
  }

  return reachOf;
}

function movesOf(path: Path): Move[] {
  const moves: Move[] = [];
  const stack: Path['parts'] = [path];
  for (let part = stack.pop(); part; part = stack.pop()) {
    if (!Array.isArray(part)) stack.push(...part.parts.toReversed());
    else {
      const [{ machine }, { cause, entered, assumed }] = part;
      moves.push({ machine: nameOf(machine), event: cause?.label ?? 'starts', entered, assumed, code: cause?.code });
    }
  }
  return moves;
}
