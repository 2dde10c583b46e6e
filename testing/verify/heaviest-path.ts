import {
  cycleGroups,
  depthFirst,
  type GraphEdge,
  type GraphNode,
  type MachineGraph,
  type StartedActor,
  type Tally,
} from './graph.ts';

// The weight of the heaviest path through one machine, where an edge weighs what the actors that it starts can spend.

export type ActorWeight = (actor: StartedActor) => number;

/** Which paths `heaviestPath` weighs, and how. */
export interface PathSearch {
  weigh: ActorWeight;
  /** Whether a model call may fail or break off. */
  hasRetries: boolean;
  /** Whether the machine's own model calls weigh anything. If not, it does not matter how often they are repeated. */
  weighsOwnCalls: boolean;
  /** A weight above this may be given as infinite. */
  cap: number;
  /** The answers so far. Most agents of a flow have the same shape, and so the same answer. */
  solved: Map<string, number>;
}

/** A graph in which the nodes that share a cycle are one group. Groups are numbered, and most links lead to a lower one. */
interface GroupedGraph {
  start: number;
  /** In the order of `from`. */
  links: GroupLink[];
  /** How many links of each tally a path can take, in the order of `TALLIES`. */
  allowed: number[];
}

/** All edges that lead from one group to another and use up the same allowance. */
interface GroupLink {
  from: number;
  to: number;
  /** An index into `TALLIES`. Only a link that uses up an allowance can lead to a higher group. */
  tally: number;
  /** What each of the edges starts. */
  starts: StartedActor[][];
}

/** The first stands for an edge that uses up nothing. */
const TALLIES: readonly (Tally | undefined)[] = [undefined, 'rounds', 'sheds', 'continuations'];

/** Counting more rounds than this takes time, and no budget allows them. */
const MOST_ROUNDS = 10_000;

const groupings = new WeakMap<MachineGraph, Map<string, GroupedGraph>>();
const smoothOrders = new WeakMap<MachineGraph, GraphNode[]>();

/** A cycle with any weight makes it infinite, unless an edge of the cycle uses up an allowance. */
export function heaviestPath(graph: MachineGraph, search: PathSearch): number {
  const { weigh, hasRetries, weighsOwnCalls, cap, solved } = search;
  const grouped = groupings
    .getOrInsertComputed(graph, () => new Map())
    .getOrInsertComputed(`${hasRetries} ${weighsOwnCalls}`, () => groupedGraph(graph, search));
  const { start, links, allowed } = grouped;
  const weights = links.map(({ from, to, tally, starts }) => {
    const weight = starts.reduce((most, actors) => Math.max(most, weightOf(actors, weigh)), 0);
    return weight && from === to && !tally ? Number.POSITIVE_INFINITY : weight;
  });
  if (!weighsOwnCalls) return heaviestFrom(grouped, weights, cap);
  const shape = links.map(({ from, to, tally }) => [from, to, tally]);
  const problem = [start, cap, allowed, shape, weights].join(' ');
  return solved.getOrInsertComputed(problem, () => heaviestFrom(grouped, weights, cap));
}

function weightOf(actors: readonly StartedActor[], weigh: ActorWeight): number {
  return actors.reduce((sum, actor) => sum + weigh(actor), 0);
}

function groupedGraph(graph: MachineGraph, { hasRetries, weighsOwnCalls }: PathSearch): GroupedGraph {
  const tallyOf = ({ tally }: GraphEdge): number => (weighsOwnCalls || tally === 'rounds' ? TALLIES.indexOf(tally) : 0);
  const follows = ({ cause }: GraphEdge): boolean => hasRetries || !cause?.needsRetry;
  const groups = cycleGroups(graph.nodes, (edge) => follows(edge) && !tallyOf(edge));
  const indexOf = new Map(groups.flatMap((group, index) => [...group].map((node) => [node, index] as const)));
  const links = groups.flatMap((group, from) => {
    const merged = new Map<number, GroupLink>();
    for (const edge of [...group].flatMap(({ edges }) => edges)) {
      // An edge to an exit starts nothing, and nothing follows it.
      if (!follows(edge) || edge.to.exit) continue;
      const [to = 0, tally] = [indexOf.get(edge.to), tallyOf(edge)];
      const link = merged.getOrInsertComputed(to * TALLIES.length + tally, () => ({ from, to, tally, starts: [] }));
      if (edge.started.length) link.starts.push(edge.started);
    }
    return [...merged.values()];
  });
  const allowed = TALLIES.map((tally, at) =>
    tally && links.some((link) => link.tally === at) ? (graph.allowances[tally] ?? 0) : 0,
  );
  return { start: indexOf.get(graph.start) ?? 0, links, allowed };
}

/** Works out the heaviest way on from each group for each amount of the allowances that is left, from none up. */
function heaviestFrom({ start, links, allowed }: GroupedGraph, weights: number[], cap: number): number {
  const [, mostRounds = 0, mostSheds = 0, mostContinuations = 0] = allowed;
  const groups = (links.at(-1)?.from ?? 0) + 1;
  const table: Float64Array[][] = Array.from({ length: mostSheds + 1 }, () => []);
  let most = 0;
  for (let rounds = 0; rounds <= Math.min(mostRounds, MOST_ROUNDS); rounds++) {
    for (const [sheds, row] of table.entries()) {
      for (let continuations = 0; continuations <= mostContinuations; continuations++) {
        const heaviest = new Float64Array(groups);
        // What follows a link, in the order of `TALLIES`. It is absent if that allowance is spent.
        const after = [heaviest, row[continuations], table[sheds - 1]?.[continuations], row[continuations - 1]];
        let at = 0;
        for (const { from, to, tally } of links) {
          const rest = after[tally];
          if (rest) heaviest[from] = Math.max(heaviest[from] ?? 0, (weights[at] ?? 0) + (rest[to] ?? 0));
          at++;
        }
        row[continuations] = heaviest;
        most = heaviest[start] ?? 0;
        if (most > cap) return Number.POSITIVE_INFINITY;
      }
    }
  }
  return most && mostRounds > MOST_ROUNDS ? Number.POSITIVE_INFINITY : most;
}

/** Over the paths on which nothing goes wrong, an agent takes one round of tools, and no state is come back to. */
export function heaviestSmoothPath(graph: MachineGraph, weigh: ActorWeight): number {
  const heaviest = new Map<GraphNode, number>();
  for (const node of smoothNodes(graph)) {
    let most = 0;
    for (const edge of node.edges) {
      const rest = isSmooth(edge) ? heaviest.get(edge.to) : undefined;
      if (rest !== undefined) most = Math.max(most, weightOf(edge.started, weigh) + rest);
    }
    heaviest.set(node, most);
  }
  return heaviest.get(graph.start) ?? 0;
}

/** The nodes that are reached when nothing goes wrong, each after those that it leads to. */
export function smoothNodes(graph: MachineGraph): GraphNode[] {
  return smoothOrders.getOrInsertComputed(graph, () => depthFirst([graph.start], isSmooth));
}

function isSmooth({ cause, tally }: GraphEdge): boolean {
  return !cause?.isMishap && !tally;
}
