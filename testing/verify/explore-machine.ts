import type { AnyMachineSnapshot } from 'xstate';
import { definitionOf, nameOf, statesOf } from '../../core/definition.ts';
import { parseNow } from '../../core/schema.ts';
import type { StateShape } from '../../core/state-access.ts';
import { labelOf } from '../state-names.ts';
import { scopeEndedBy } from './actors.ts';
import { COUNTERS, followedPart, withoutLeftovers } from './built-in-charts.ts';
import { type Exploration, GiveUp, optionsOf } from './exploration.ts';
import {
  type GraphEdge,
  type GraphNode,
  graphEdge,
  graphNode,
  type Happening,
  type MachineExit,
  mayHappenIn,
  type PathFact,
  type PathMemory,
  type StartedActor,
} from './graph.ts';
import { happeningsAt, type NextHappening } from './happenings.ts';
import { type Macrostep, Macrosteps } from './macrosteps.ts';
import { identityOf, UNKNOWN } from './unknown-values.ts';

class TooManyValues extends GiveUp {}

const FEW_VALUES = 8;
const MOST_VALUES = 1000;

/**
 * Every node of one machine, its start first. A counter is followed only as far as the budget of model calls, since a
 * higher count cannot change the worst case. If that gives too many nodes, it is followed for a few values only.
 */
export function exploreMachine(exploration: Exploration, budget: number): [GraphNode, ...GraphNode[]] {
  try {
    return nodesOf(exploration, Math.min(Math.max(budget, FEW_VALUES), MOST_VALUES) + 1);
  } catch (error) {
    if (error instanceof TooManyValues) return nodesOf(exploration, FEW_VALUES);
    throw error;
  }
}

/** A key of context that takes more than `maxValues` values becomes unknown. */
function nodesOf(exploration: Exploration, maxValues: number): [GraphNode, ...GraphNode[]] {
  const { machine, definition, finishers } = exploration;
  const name = nameOf(machine);
  const isAgent = definition?.kind === 'agent' || definition?.kind === 'decide';
  const macrosteps = new Macrosteps(exploration);
  const limit = 10_000 + 100 * statesOf(machine.root).length;
  const nodes = new Map<string, GraphNode>();
  const values = new Map<string, Set<string>>();

  function nodeFor(identity: string, details: Partial<GraphNode>): GraphNode {
    const node = nodes.get(identity) ?? graphNode(details);
    if (nodes.set(identity, node).size <= limit) return node;
    const counts = [...values.values()].some(({ size }) => size > FEW_VALUES + 1);
    throw new (counts ? TooManyValues : GiveUp)(`it has more than ${limit} states`);
  }
  const exitNode = (exit: MachineExit): GraphNode => nodeFor(identityOf(exit), { exit });

  function widened(context: Record<string, unknown>): object {
    const wide = { ...context };
    for (const key of definition ? COUNTERS : Object.keys(context)) {
      const seen = values.getOrInsertComputed(key, () => new Set());
      const value = identityOf(context[key]);
      if (seen.size <= maxValues) seen.add(value);
      if (seen.has(value)) continue;
      wide[key] = UNKNOWN;
      exploration.assume(`After ${maxValues} values, context.${key} of "${name}" may be anything.`);
    }
    return wide;
  }

  function edgeOf(from: GraphNode, step: Macrostep, memory: PathMemory, cause?: Happening): GraphEdge {
    const { snapshot, entered, tally } = step;
    const running = [...step.running.values()];
    // A tool may have succeeded inside an actor that then fails or is stopped. That is not so when a tool call stops
    // waiting for its job, because the job succeeds only by ending that wait.
    const isCutShort = (actor: StartedActor): boolean | undefined =>
      cause && actor.outcomes.includes(cause)
        ? cause.via?.exit.exit?.failed
        : definition?.kind !== 'toolCall' && (!running.includes(actor) || step.started.includes(actor));
    const finisher =
      memory.finisher ??
      finishers.find((tool) =>
        from.running.some((actor) => isCutShort(actor) && mayHappenIn(actor, `succeed ${tool}`)),
      );
    const remembered = { ...memory, finisher };
    const exit = snapshot && exitOf(snapshot, cause, remembered, exploration);
    const started = exit ? [] : step.started;
    const facts = [...(cause ? (cause.facts ?? []) : defaultsOf(definition?.stateShape))];
    facts.push(...factsOf(entered, exit, exploration));
    for (const fact of memory.approved ? [] : started.flatMap((actor) => actor.facts))
      if (fact.startsWith('run ')) facts.push(`unapproved ${fact.slice('run '.length)}`);

    // Once the limits are spent, an agent or workflow fails at once, and nothing else has time to happen.
    const wouldFail = from.running.some(({ graph }) => graph && definitionOf(graph.machine));
    const isFree = !cause || (cause.isFree && ('error' in cause.event || !wouldFail));
    const assumed = cause?.assumed ? [cause.assumed, ...step.assumed] : step.assumed;
    const edge = { cause, entered, assumed, facts, started, isFree, tally };
    if (!snapshot) return { ...edge, to: nodeFor('spins', { spins: true }) };
    if (exit) return { ...edge, to: exitNode(exit) };

    const context = widened(isAgent ? withoutLeftovers(snapshot.context, running) : snapshot.context);
    const history = Object.entries(snapshot.historyValue).map(([id, states]) => [id, states.map(labelOf)]);
    const identity = [
      JSON.stringify([snapshot.value, history, remembered, running.map(({ key }) => key)]),
      definition ? JSON.stringify(followedPart(context)) : identityOf(context),
    ];
    return { ...edge, to: nodeFor(identity.join(), { ...remembered, snapshot: { ...snapshot, context }, running }) };
  }

  function edgesAfter(
    from: GraphNode,
    snapshot: AnyMachineSnapshot,
    cause: Happening,
    ended?: StartedActor,
  ): GraphEdge[] {
    const others = from.running.filter((actor) => actor !== ended);
    const memory = memoryAfter(from, cause, finishers);
    return macrosteps.after(snapshot, others, cause).map((step) => edgeOf(from, step, memory, cause));
  }

  const start = graphNode();
  start.edges = macrosteps.initial().map((step) => edgeOf(start, step, memoryAfter(start, undefined, finishers)));
  // A machine may fail before it has done anything, as when the turn has no steps left.
  const assumed = [{ guard: 'the turn is out of steps', holds: true }];
  start.edges.push(graphEdge(exitNode({ failed: true }), { assumed }));
  const isAsBuilt = machine.implementations === definition?.implementations;
  for (const node of nodes.values()) {
    const { snapshot, running, finisher, ended } = node;
    if (!snapshot) continue;
    const edgesOf = (happenings: NextHappening[], at = snapshot): GraphEdge[] =>
      happenings.flatMap((next) => edgesAfter(node, at, ...next));
    // A model's reply resets the count of failures, and a callback's replaces the reply before it. Nodes that differ
    // only in what is about to be overwritten share the edges of all those replies, through a junction.
    const isModels = running.some(({ callSite }) => callSite);
    const { replies, others = [] } = Object.groupBy(happeningsAt(snapshot, running, exploration), ([{ event }]) =>
      (isModels ? event.output : isAsBuilt && event.output?.reply?.calls.length) ? 'replies' : 'others',
    );
    if (replies) {
      const context = { ...snapshot.context, ...(isModels ? { failures: 0 } : { reply: undefined }) };
      const identity = JSON.stringify(['junction', snapshot.value, followedPart(context), finisher, ended]);
      const junction = nodeFor(identity, { isJunction: true });
      if (!junction.edges.length) junction.edges = edgesOf(replies, { ...snapshot, context });
      node.edges.push(graphEdge(junction, { isFree: true }));
    }
    node.edges = node.edges.concat(edgesOf(others));
  }
  return [start, ...nodes.values()];
}

function memoryAfter(before: PathMemory, cause: Happening | undefined, finishers: readonly string[]): PathMemory {
  return {
    ended: before.ended === 'run' ? 'run' : (cause?.ended ?? before.ended),
    approved: cause?.approved ?? before.approved,
    finisher: before.finisher ?? cause?.finisher ?? finishers.find((tool) => cause?.facts?.includes(`succeed ${tool}`)),
  };
}

function factsOf(entered: string[], exit: MachineExit | undefined, { machine, definition }: Exploration): PathFact[] {
  const name = nameOf(machine);
  const { outputKey, over } = optionsOf(definition);
  const facts = entered.map((state): PathFact => `enter ${state}`);
  if (over && entered.includes(`${name}.running`)) facts.push(`read ${name} ${over}`);
  if (outputKey && exit && entered.includes(`${name}.answered`)) facts.push(`write ${outputKey}`);
  return facts;
}

function exitOf(
  { status, value, output }: AnyMachineSnapshot,
  cause: Happening | undefined,
  { ended, finisher }: PathMemory,
  { definition }: Exploration,
): MachineExit | undefined {
  if (definition?.kind === 'decide' && value === 'chosen') return { sends: cause?.event.output.event.type };
  if (status === 'error' || (definition && value === 'failed')) return { failed: true };
  if (status !== 'done') return undefined;
  const hidesEnding = ended === 'run' && scopeEndedBy(output) !== 'run';
  return { output, hidesEnding, finisher, truthyKeys: definition?.kind === 'toolCall' ? cause?.truthyKeys : undefined };
}

const defaults = new WeakMap<StateShape, PathFact[]>();

/** The keys that typed state fills in when a machine starts. */
function defaultsOf(shape: StateShape | undefined): PathFact[] {
  if (!shape) return [];
  return defaults.getOrInsertComputed(shape, () =>
    Object.entries(shape).flatMap(([key, schema]): PathFact[] =>
      parseNow(schema, undefined, `state key "${key}"`).value === undefined ? [] : [`write ${key}`],
    ),
  );
}
