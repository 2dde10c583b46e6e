import type { AnyStateMachine } from 'xstate';
import { type Definition, definitionOf, nameOf } from '../../core/definition.ts';
import { messageOf } from '../../core/error.ts';
import { type Exploration, GiveUp } from './exploration.ts';
import { exploreMachine } from './explore-machine.ts';
import { type Flaw, flawsOf } from './flaws.ts';
import { graphEdge, graphNode, type MachineGraph, type ModelCallSite, type PathFact, WRITES_ANY } from './graph.ts';
import type { Properties } from './properties.ts';
import { allowancesOf } from './tallies.ts';
import { UNKNOWN } from './unknown-values.ts';

/** What exploring a whole flow gives. */
export interface ExploredFlow {
  root: MachineGraph;
  /** Each under the fact that marks the edges on which it happens. */
  flaws: Map<PathFact, Flaw>;
  assumptions: Set<string>;
  gaveUp: Set<string>;
  callSites: ModelCallSite[];
  /** The flow can do more than its graphs show, so they give no bound. */
  isIncomplete: boolean;
  /** What `heaviestPath` has worked out for this flow. */
  solved: Map<string, number>;
}

/** Explores each machine of a flow once, children first. `budget` is the turn's limit of model calls. */
export function exploreFlow(flow: AnyStateMachine, properties: Properties, budget: number): ExploredFlow {
  const { pure = [], noSpawn = [], finishesAfter = [] } = properties;
  const flaws = new Map<PathFact, Flaw>();
  const assumptions = new Set<string>();
  const gaveUp = new Set<string>();
  const callSites: ModelCallSite[] = [];
  let spins = false;
  const graphs = new Map<AnyStateMachine, MachineGraph | undefined>();

  function graphOf(machine: AnyStateMachine, above?: Definition): MachineGraph {
    let graph = graphs.get(machine);
    if (graph) return graph;
    if (graphs.has(machine)) throw new GiveUp(`it invokes "${nameOf(machine)}", which it is part of`);
    graphs.set(machine, undefined);
    try {
      graph = explored(machine, above);
    } catch (error) {
      gaveUp.add(`"${nameOf(machine)}" was not explored: ${messageOf(error)}.`);
      graph = unexplored(machine);
    }
    graphs.set(machine, graph);
    return graph;
  }

  function explored(machine: AnyStateMachine, above: Definition | undefined): MachineGraph {
    const definition = definitionOf(machine);
    const exploration: Exploration = {
      machine,
      definition,
      owner: definition?.kind === 'toolCall' ? (above ?? definition) : definition,
      isPure: pure.includes(machine.id),
      spawnsNothing: noSpawn.includes(machine.id),
      finishers: finishesAfter,
      graphOf: (child) => graphOf(child, definition),
      assume: (assumption) => void assumptions.add(assumption),
      doubt: (reason) => void gaveUp.add(`"${nameOf(machine)}" was explored only in part: ${reason}.`),
    };
    const nodes = exploreMachine(exploration, budget);
    for (const flaw of flawsOf(nodes, exploration)) {
      const fact: PathFact = `flaw ${flaw.message}`;
      flaw.edge?.facts.push(fact);
      flaws.set(fact, flaw);
    }

    const edges = nodes.flatMap(({ edges }) => edges);
    const facts = new Set(edges.flatMap(({ facts }) => facts));
    for (const actor of new Set(edges.flatMap(({ started }) => started))) {
      for (const fact of [...actor.facts, ...(actor.graph?.facts ?? [])]) facts.add(fact);
      if (actor.callSite) callSites.push(actor.callSite);
    }
    spins ||= nodes.some((node) => node.spins);
    const graph = { machine, start: nodes[0], nodes, facts, allowances: allowancesOf(definition) };
    if (!definition) markFreeExits(graph);
    return graph;
  }

  const root = graphOf(flow);
  return { root, flaws, assumptions, gaveUp, callSites, isIncomplete: spins || gaveUp.size > 0, solved: new Map() };
}

/** Marks the exits that a machine can reach without spending any of the turn's limits. */
function markFreeExits({ start }: MachineGraph): void {
  const free = new Set([start]);
  for (const { edges, exit } of free) {
    if (exit) exit.isFree = true;
    for (const { isFree, to } of edges) if (isFree) free.add(to);
  }
}

/** The graph of a machine that could not be explored. It may write and output anything. */
function unexplored(machine: AnyStateMachine): MachineGraph {
  const exits = [{ failed: true }, { output: UNKNOWN }].map((exit) => graphNode({ exit }));
  const facts = [WRITES_ANY];
  const start = graphNode({
    edges: exits.map((to) => graphEdge(to, { facts })),
  });
  return { machine, start, nodes: [start, ...exits], facts: new Set(facts), allowances: {} };
}
