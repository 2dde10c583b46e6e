import type { AnyStateMachine, AnyStateNode } from 'xstate';
import { type Definition, definitionOf, isMachine, nameOf, statesOf } from '../../core/definition.ts';
import { listed, messageOf } from '../../core/error.ts';
import { invokedBy, transitionsOf } from '../../inspect/anatomy.ts';
import { labelOf, leavesOf } from '../trail.ts';
import type { Parent } from './children.ts';
import { explore, type Position } from './explore.ts';
import { components, type Edge, type Fact, GiveUp, type Graph, type Node, WRITES_ANY, worstCase } from './graph.ts';
import { UNKNOWN } from './unknown.ts';

/** Something wrong that one machine's own graph shows. */
export interface Flaw {
  property: 'ends' | 'noDeadEnd' | 'stepsReachable' | 'noCallAfterEnding';
  message: string;
  /** Marks the edges on which it happens. */
  fact?: Fact;
  /** The child in which the path goes on, to a model call. */
  goesOn?: Graph;
  /** A test of it would hang. */
  spins?: boolean;
}

/** Explores each machine of a flow once, children first. */
export class Survey {
  readonly assumptions: Set<string> = new Set();
  readonly gaveUp: string[] = [];
  readonly #flaws = new Map<string, Flaw>();
  readonly #graphs = new Map<AnyStateMachine, Graph | undefined>();
  readonly #budget: number;

  constructor(budget: number) {
    this.#budget = budget;
  }

  get flaws(): Flaw[] {
    return [...this.#flaws.values()];
  }

  graphOf(machine: AnyStateMachine, above?: Definition): Graph {
    let graph = this.#graphs.get(machine);
    if (graph) return graph;
    if (this.#graphs.has(machine)) throw new GiveUp(`it invokes "${nameOf(machine)}", which it is part of`);
    this.#graphs.set(machine, undefined);
    try {
      graph = this.#explored(machine, above);
    } catch (error) {
      this.gaveUp.push(`"${nameOf(machine)}" was not explored: ${messageOf(error)}.`);
      graph = unexplored(machine);
    }
    this.#graphs.set(machine, graph);
    return graph;
  }

  #explored(machine: AnyStateMachine, above: Definition | undefined): Graph {
    const definition = definitionOf(machine);
    const parent: Parent = {
      machine,
      definition,
      owner: definition?.kind === 'toolCall' ? (above ?? definition) : definition,
      graphOf: (child) => this.graphOf(child, definition),
      assume: (assumption) => void this.assumptions.add(assumption),
    };
    if (!definition)
      parent.assume(`The guards and assignments of "${machine.id}" are pure, and its other actions change nothing.`);
    const nodes = explore(parent, this.#budget);
    this.#findStops(machine, nodes);
    if (!definition) markFreeExits(nodes);
    // Our own charts count their rounds, or spend a limit in each.
    if (machine.implementations !== definition?.implementations) this.#findCycles(nodes);

    const edges = nodes.flatMap(({ edges }) => edges);
    const children = new Set(edges.flatMap(({ started }) => started));
    const facts = new Set(edges.flatMap(({ facts }) => facts));
    for (const state of unreachable(machine, facts))
      this.#add({ property: 'stepsReachable', message: `No path reaches ${labelOf(state)}.` });
    for (const child of children) for (const fact of [...child.facts, ...(child.graph?.facts ?? [])]) facts.add(fact);
    return { machine, nodes, facts, modelCalls: worstCase(nodes) };
  }

  #findStops(machine: AnyStateMachine, nodes: Position[]): void {
    const name = nameOf(machine);
    for (const edge of nodes.flatMap(({ edges }) => edges)) {
      const to = edge.to as Position;
      if (to.spins) {
        const message = `The eventless transitions of "${name}" can go round for ever.`;
        this.#add({ property: 'ends', message, spins: true }, edge);
      } else if (to.snapshot && !to.running.length) {
        const message = `The run can stop in ${whereIs(to)}, which is not final and has nothing running.`;
        this.#add({ property: 'noDeadEnd', message }, edge);
      }
      const caller = edge.cause && to.ended && to.running.find(({ modelCalls }) => modelCalls > 0);
      if (!caller || !(edge.cause?.ends || edge.started.includes(caller))) continue;
      const who = nameOf(caller.graph?.machine ?? machine);
      const advice = definitionOf(machine)
        ? 'A guard, or a hand-written machine below, loses the ending.'
        : 'Check output.ends, and pass it on in the output.';
      const message = `In "${name}", "${who}" can call a model after an ending. ${advice}`;
      this.#add({ property: 'noCallAfterEnding', message, goesOn: caller.graph }, edge);
    }
  }

  #findCycles(nodes: Position[]): void {
    const leaders = components(nodes, isFree);
    const cycles = new Map<Node | undefined, { states: Set<string>; edges: Edge[] }>();
    for (const node of nodes) {
      const leader = leaders.get(node);
      for (const edge of node.edges.filter((edge) => isFree(edge) && leaders.get(edge.to) === leader)) {
        const cycle = cycles.get(leader) ?? { states: new Set(), edges: [] };
        cycles.set(leader, cycle);
        cycle.states.add(whereIs(node));
        cycle.edges.push(edge);
      }
    }
    for (const { states, edges } of cycles.values()) {
      const message = `The run can go round ${listed([...states].sort())} for ever: no limit of the turn ends that.`;
      for (const edge of edges) this.#add({ property: 'ends', message }, edge);
    }
  }

  #add(flaw: Flaw, edge?: Edge): void {
    const fact: Fact = `flaw ${flaw.message}`;
    edge?.facts.push(fact);
    this.#flaws.set(fact, edge ? { ...flaw, fact } : flaw);
  }
}

function isFree(edge: Edge): boolean {
  return edge.isFree === true;
}

function markFreeExits(nodes: Node[]): void {
  const free = new Set(nodes.slice(0, 1));
  for (const { edges, exit } of free) {
    if (exit) exit.isFree = true;
    for (const edge of edges.filter(isFree)) free.add(edge.to);
  }
}

function whereIs({ snapshot }: Position): string {
  return (snapshot ? leavesOf(snapshot) : []).map(labelOf).join(' and ');
}

/** The steps that are never entered, and the states that no transition names. A state for a case that cannot arise is fine. */
function unreachable(machine: AnyStateMachine, facts: Set<Fact>): AnyStateNode[] {
  const states = statesOf(machine.root);
  const missed = states.filter(
    (state) => state.parent && state.type !== 'history' && !facts.has(`enter ${labelOf(state)}`),
  );
  if (definitionOf(machine)) return missed.filter((state) => invokedBy(state).some(isMachine));
  const named = new Set(states.flatMap(transitionsOf).flatMap(({ target = [] }) => target));
  const isOrphan = (state: AnyStateNode): boolean =>
    !missed.includes(state.parent as AnyStateNode) && !statesOf(state).some((inner) => named.has(inner));
  return missed.filter((state) => state.invoke.length || isOrphan(state));
}

/** It may cost and output anything. */
function unexplored(machine: AnyStateMachine): Graph {
  const exits: Node[] = [{ failed: true }, { output: UNKNOWN }].map((exit) => ({ exit, edges: [] }));
  const edges = exits.map((to): Edge => ({ to, entered: [], assumed: [], facts: [WRITES_ANY], started: [] }));
  const modelCalls = Number.POSITIVE_INFINITY;
  return { machine, nodes: [{ edges }, ...exits], facts: new Set([WRITES_ANY]), modelCalls };
}
