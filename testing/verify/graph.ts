import type { AnyEventObject, AnyMachineSnapshot, AnyStateMachine } from 'xstate';
import type { Price } from '../../core/model.ts';
import type { Scope } from '../../core/outcome.ts';

// Exploring a machine gives a graph. A parent's graph holds only the exits of its children, never their states, so a
// flow costs the sum of its machines to explore and not their product.

/** Something that happens on an edge. Most properties are questions about the order of such facts. */
export type PathFact =
  | 'model'
  /** The agent whose model is called. */
  | `ask ${string}`
  | `${'enter' | 'write' | 'run' | 'unapproved' | 'succeed' | 'flaw'} ${string}`
  /** The name of the reader, and then the key. */
  | `read ${string} ${string}`;

/** The user's code has run, and may have set any state key. */
export const WRITES_ANY: PathFact = 'write *';

/** All that one machine can do. */
export interface MachineGraph {
  machine: AnyStateMachine;
  start: GraphNode;
  nodes: GraphNode[];
  /** Those of its children too. */
  facts: Set<PathFact>;
  /** How many edges with each tally one path can take. */
  allowances: Partial<Record<Tally, number>>;
}

/** A count in an agent's context that only goes up. It is kept out of the nodes, whose number it would multiply. */
export type Tally = 'rounds' | 'sheds' | 'continuations';

/** What has happened on the way to a node, where it matters to what follows. */
export interface PathMemory {
  /** The scope of an ending that has reached the machine. */
  ended?: Scope;
  approved?: boolean;
  /** A tool of `finishesAfter` that has succeeded. */
  finisher?: string;
}

/** A place where a machine rests, a way for it to end, or a junction. Only the first kind has a snapshot. */
export interface GraphNode extends PathMemory {
  edges: GraphEdge[];
  running: StartedActor[];
  snapshot?: AnyMachineSnapshot;
  exit?: MachineExit;
  /** The machine never comes to rest. */
  spins?: boolean;
  /** It holds edges that several nodes share. The edges that lead to it are no moves of the machine. */
  isJunction?: boolean;
}

/** One way for a machine to end. */
export interface MachineExit extends Pick<Happening, 'finisher' | 'truthyKeys'> {
  failed?: boolean;
  output?: unknown;
  /** The event that a `decide` has chosen. */
  sends?: string;
  /** The run was ended inside, and the output may not say so. */
  hidesEnding?: boolean;
  /** It can be reached without spending any of the turn's limits. */
  isFree?: boolean;
}

/** One macrostep: all that a machine does in answer to one event. */
export interface GraphEdge {
  to: GraphNode;
  /** Absent at the start. */
  cause?: Happening;
  /** As `machine.state`. */
  entered: string[];
  assumed: GuardChoice[];
  facts: PathFact[];
  started: StartedActor[];
  /** It can still be taken when the turn's limits are spent. */
  isFree?: boolean;
  /** It uses up one of this allowance. */
  tally?: Tally;
}

/** The way that a guard went, where it could go either way. */
export interface GuardChoice {
  guard: string;
  holds: boolean;
}

/** An effect, timer or machine that a chart has started. */
export interface StartedActor {
  id: string;
  /** Tells apart the actors that can have one id, such as transfers to different agents. */
  key: string;
  graph?: MachineGraph;
  /** How many copies it stands for, at most and as a rule. Default: one. */
  copies?: { most: number; expected: number };
  callSite?: ModelCallSite;
  /** What starting it does. */
  facts: PathFact[];
  /** A write that only this actor sees, such as a fan-out's item. */
  local?: PathFact;
  outcomes: Happening[];
}

/** A place in a chart that calls a model. */
export interface ModelCallSite {
  agent: string;
  model: string;
  price?: Price;
  maxOutputTokens?: number;
  isSummary: boolean;
}

/** An event, and what has to happen for a chart to get it. */
export interface Happening extends PathMemory {
  event: AnyEventObject;
  label: string;
  /** The call of the stepper that makes it happen. */
  code?: string;
  /** It decides something for which the `code` of an earlier move of its machine has only a sample. */
  corrects?: { sample: string; actual: string };
  facts?: PathFact[];
  /** The child machine that has ended, and where. */
  via?: { graph: MachineGraph; exit: GraphNode };
  /** The state keys that a tool's `sets` has just made truthy. */
  truthyKeys?: readonly string[];
  /** What a user's function has to answer for it, or what else has to be so. */
  assumed?: GuardChoice;
  /** No limit of the turn stops it from happening again and again. */
  isFree?: boolean;
  /** It is a failure, a mistake or an intervention, which the expected figures leave out. */
  isMishap?: boolean;
  /** A model call has failed or has broken off, so that any call that follows is another try at it. */
  needsRetry?: boolean;
  /** It happens only if a transition takes the event. */
  needsTransition?: boolean;
}

/** A node with nothing running and no edges yet. */
export function graphNode(details: Partial<GraphNode> = {}): GraphNode {
  return { edges: [], running: [], ...details };
}

/** An edge on which nothing happens, unless `details` say so. */
export function graphEdge(to: GraphNode, details: Partial<GraphEdge> = {}): GraphEdge {
  return { to, entered: [], assumed: [], facts: [], started: [], ...details };
}

/** Whether a fact can happen in an actor, at any depth. */
export function mayHappenIn({ facts, graph, outcomes }: StartedActor, fact: PathFact): boolean {
  return facts.includes(fact) || graph?.facts.has(fact) || outcomes.some(({ facts }) => facts?.includes(fact));
}

/** Groups the nodes that share a cycle. No edge that `follows` accepts leads to a later group (Kosaraju's algorithm). */
export function cycleGroups(nodes: GraphNode[], follows: (edge: GraphEdge) => boolean | undefined): Set<GraphNode>[] {
  const sources = new Map(nodes.map((node): [GraphNode, GraphNode[]] => [node, []]));
  for (const node of nodes) for (const edge of node.edges) if (follows(edge)) sources.get(edge.to)?.push(node);
  const groups: Set<GraphNode>[] = [];
  const grouped = new Set<GraphNode>();
  for (const leader of depthFirst(nodes, follows).reverse()) {
    if (grouped.has(leader)) continue;
    const group = new Set([leader]);
    for (const node of group) {
      grouped.add(node);
      for (const source of sources.get(node) ?? []) if (!grouped.has(source)) group.add(source);
    }
    groups.push(group);
  }
  return groups.reverse();
}

/** The nodes that can be reached from `roots`, each after those that it leads to, unless they share a cycle. */
export function depthFirst(roots: GraphNode[], follows: (edge: GraphEdge) => boolean | undefined): GraphNode[] {
  const nextEdge = new Map<GraphNode, number>();
  const finished: GraphNode[] = [];
  for (const root of roots) {
    const stack = nextEdge.has(root) ? [] : [root];
    for (let node = stack.at(-1); node; node = stack.at(-1)) {
      const at = nextEdge.get(node) ?? 0;
      nextEdge.set(node, at + 1);
      const edge = node.edges[at];
      if (!edge) finished.push(...stack.splice(-1));
      else if (follows(edge) && !nextEdge.has(edge.to)) stack.push(edge.to);
    }
  }
  return finished;
}
