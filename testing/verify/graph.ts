import type { AnyEventObject, AnyStateMachine } from 'xstate';
import type { Scope } from '../../core/outcome.ts';

// What exploring a machine gives. A parent's graph holds only the exits of its children, never their states.

/** Something that happens on an edge. Every property is a question about the order of facts. */
export type Fact =
  | 'model'
  | `${'enter' | 'write' | 'run' | 'unapproved' | 'succeed' | 'flaw'} ${string}`
  /** The reader, and then the key. */
  | `read ${string} ${string}`;

/** Users' code has run, and may have set any state key. */
export const WRITES_ANY: Fact = 'write *';

/** All that one machine can do. */
export interface Graph {
  machine: AnyStateMachine;
  /** The first is where it starts. */
  nodes: Node[];
  /** Those of its children too. */
  facts: Set<Fact>;
  /** Infinite when only the turn's budget bounds it. */
  modelCalls: number;
}

/** Where a machine rests, or a way for it to end. */
export interface Node {
  edges: Edge[];
  exit?: Exit;
}

/** One way for a machine to end. */
export interface Exit {
  failed?: boolean;
  output?: unknown;
  /** The event that a `decide` has chosen. */
  sends?: string;
  /** The run was ended inside, and the output does not say so. */
  hidesEnding?: boolean;
  /** It can be reached without spending any of the turn's limits. */
  isFree?: boolean;
}

/** One macrostep. */
export interface Edge {
  to: Node;
  /** Absent at the start. */
  cause?: Happening;
  /** As `machine.state`. */
  entered: string[];
  assumed: Assumed[];
  facts: Fact[];
  started: Child[];
  /** It can still be taken when the turn's limits are spent. */
  isFree?: boolean;
}

/** The way that a guard went, where it could go either way. */
export interface Assumed {
  guard: string;
  holds: boolean;
}

/** An effect, timer or machine that a chart has started. */
export interface Child {
  id: string;
  graph?: Graph;
  /** The most that it and its copies can make. */
  modelCalls: number;
  /** What starting it does. */
  facts: Fact[];
  /** A write that only it sees. */
  local?: Fact;
  outcomes: Happening[];
}

/** An event, and what has to happen for a chart to get it. */
export interface Happening {
  event: AnyEventObject;
  label: string;
  /** The call of the stepper that makes it happen. */
  code?: string;
  facts?: Fact[];
  /** The child machine that has ended, and where. */
  via?: { graph: Graph; exit: Node };
  /** What a user's function has to answer for it. */
  assumed?: Assumed;
  ends?: Scope;
  approves?: boolean;
  /** No limit of the turn stops it from happening again and again. */
  isFree?: boolean;
}

/** Thrown when a machine cannot be explored to the end. */
export class GiveUp extends Error {}

/** The most model calls on any path. A cycle that makes one has no bound. */
export function worstCase(nodes: Node[]): number {
  const component = components(nodes, () => true);
  const worst = new Map<Node, number>();
  for (const [node, own] of [...component].reverse()) {
    for (const { to, started } of node.edges) {
      const calls = started.reduce((sum, child) => sum + child.modelCalls, 0);
      const next = component.get(to) as Node;
      const total = next === own ? calls && Number.POSITIVE_INFINITY : calls + (worst.get(next) ?? 0);
      worst.set(own, Math.max(worst.get(own) ?? 0, total));
    }
  }
  return worst.get(nodes[0] as Node) ?? 0;
}

/** Maps each node to the leader of those that it shares a cycle with, in topological order (Kosaraju's algorithm). */
export function components(nodes: Node[], follows: (edge: Edge) => boolean): Map<Node, Node> {
  const sources = new Map<Node, Node[]>(nodes.map((node) => [node, []]));
  const nextEdge = new Map<Node, number>();
  const finished: Node[] = [];
  for (const first of nodes) {
    const stack = nextEdge.has(first) ? [] : [first];
    for (let node = stack.at(-1); node; node = stack.at(-1)) {
      const at = nextEdge.get(node) ?? 0;
      nextEdge.set(node, at + 1);
      const edge = node.edges[at];
      if (!edge) finished.push(stack.pop() as Node);
      else if (follows(edge)) {
        sources.get(edge.to)?.push(node);
        if (!nextEdge.has(edge.to)) stack.push(edge.to);
      }
    }
  }
  const leaders = new Map<Node, Node>();
  for (const leader of finished.reverse()) {
    const members = [leader];
    for (const node of members) {
      if (leaders.has(node)) continue;
      leaders.set(node, leader);
      members.push(...(sources.get(node) as Node[]));
    }
  }
  return leaders;
}
