import type { AnyStateMachine, AnyStateNode } from 'xstate';
import { definitionOf, isMachine, nameOf, statesOf } from '../../core/definition.ts';
import { listed } from '../../core/error.ts';
import { invokedBy, transitionsOf } from '../../inspect/anatomy.ts';
import { activeStates } from '../../xstate/snapshots.ts';
import { labelOf, leavesOf } from '../state-names.ts';
import { EXPECT } from './expectations.ts';
import { type Exploration, optionsOf } from './exploration.ts';
import {
  cycleGroups,
  type GraphEdge,
  type GraphNode,
  type MachineGraph,
  mayHappenIn,
  type StartedActor,
} from './graph.ts';

/** Something wrong that one machine's own graph shows. */
export interface Flaw {
  property: 'ends' | 'noDeadEnd' | 'stepsReachable' | 'noCallAfterEnding' | 'finishesAfter';
  message: string;
  /** Where it happens. Absent when the trouble is that there is no way to a state. */
  edge?: GraphEdge;
  /** The child in which the path goes on, to a model call. */
  goesOn?: MachineGraph;
  /** What its printed test asserts. Absent if a test would hang, or depend on timing. */
  expectation?: string;
}

/** The flaws of one machine. Each is given once for every edge on which it happens. */
export function* flawsOf(nodes: GraphNode[], exploration: Exploration): Generator<Flaw> {
  const { machine, definition } = exploration;
  const edges = nodes.flatMap(({ edges }) => edges);
  for (const edge of edges) {
    const { to } = edge;
    if (to.spins) {
      const message = `The eventless transitions of "${nameOf(machine)}" can go round for ever.`;
      yield { property: 'ends', message: message + pureAdvice(exploration), edge };
    } else yield* deadEnd(edge, exploration);
    yield* callsAfterEnding(edge, exploration);
    yield* callsAfterFinisher(edge, exploration);
  }
  // The built-in charts count their rounds, or spend a limit in each.
  if (machine.implementations !== definition?.implementations) yield* freeCycles(nodes, exploration);
  for (const state of unreachableSteps(machine, new Set(edges.flatMap(({ entered }) => entered))))
    yield { property: 'stepsReachable', message: `No path reaches ${labelOf(state)}.` };
}

/** A hand-written machine may wait for an event, but not for one that its own `decide` has failed to choose. */
function* deadEnd(edge: GraphEdge, { definition }: Exploration): Generator<Flaw> {
  const { snapshot, running } = edge.to;
  if (!snapshot || running.length) return;
  const states = activeStates(snapshot);
  const choices = states
    .flatMap(invokedBy)
    .flatMap((logic) => Object.keys(optionsOf(logic && definitionOf(logic)).events ?? {}));
  const events = definition
    ? []
    : states.flatMap(({ ownEvents }) => ownEvents).filter((type) => !type.startsWith('xstate.'));
  if (events.some((type) => !choices.includes(type))) return;
  const where = whereIs(edge.to);
  if (events.length) {
    const message = `The run can stop in ${where}, when its decide ends without a choice. Give it an onDone.`;
    yield { property: 'noDeadEnd', message, edge, expectation: EXPECT.notWaitingForEvent };
  } else {
    const message = `The run can stop in ${where}, which is not final, has nothing running and takes no event.`;
    yield { property: 'noDeadEnd', message, edge, expectation: EXPECT.goesOn };
  }
}

function* callsAfterEnding(edge: GraphEdge, exploration: Exploration): Generator<Flaw> {
  const { machine, definition } = exploration;
  const caller = edge.cause && edge.to.ended && edge.to.running.find(callsModel);
  if (!caller || !(edge.cause?.ended || edge.started.includes(caller))) return;
  const advice = definition
    ? 'A provided guard loses the ending, or a hand-written machine below does or is not listed in `pure`.'
    : `Check output.ends, and pass it on in the output.${pureAdvice(exploration)}`;
  const who = nameOf(caller.graph?.machine ?? machine);
  const message = `In "${nameOf(machine)}", "${who}" can call a model after an ending. ${advice}`;
  yield { property: 'noCallAfterEnding', message, edge, goesOn: caller.graph, expectation: EXPECT.noModelCall };
}

function* callsAfterFinisher(edge: GraphEdge, { machine, finishers }: Exploration): Generator<Flaw> {
  const { running, finisher } = edge.to;
  for (const tool of finishers) {
    const runners = running.filter((actor) => mayHappenIn(actor, `succeed ${tool}`));
    const isBeside = (actor: StartedActor): boolean =>
      runners.some((runner) => runner !== actor || (actor.copies?.most ?? 1) > 1);
    const isAfter = finisher === tool;
    const caller = running.find((actor) => (isAfter || isBeside(actor)) && callsModel(actor));
    if (!caller) continue;
    const who = nameOf(caller.graph?.machine ?? machine);
    const advice = isAfter
      ? 'Give the tool `ends`, or `sets` and a finishWhen as the first of beforeModel.'
      : 'The two can run at the same time.';
    const message = `"${who}" can call a model after "${tool}" has succeeded. ${advice}`;
    yield {
      property: 'finishesAfter',
      message,
      edge,
      goesOn: caller.graph,
      expectation: isAfter ? EXPECT.noModelCall : undefined,
    };
  }
}

function* freeCycles(nodes: GraphNode[], exploration: Exploration): Generator<Flaw> {
  const isEndless = ({ isFree, tally }: GraphEdge): boolean | undefined => isFree && !tally;
  for (const group of cycleGroups(nodes, isEndless)) {
    const edges = [...group].flatMap(({ edges }) => edges).filter((edge) => isEndless(edge) && group.has(edge.to));
    const states = listed([...new Set(edges.flatMap(({ to }) => (to.isJunction ? [] : whereIs(to))))].sort());
    const message = `The run can go round ${states} for ever: no limit of the turn ends that.${pureAdvice(exploration)}`;
    for (const edge of edges) yield { property: 'ends', message, edge, expectation: EXPECT.ended };
  }
}

/** The steps that are never entered, and the states that no transition names. A state for a case that cannot arise is fine. */
function unreachableSteps(machine: AnyStateMachine, entered: Set<string>): AnyStateNode[] {
  const states = statesOf(machine.root);
  const missed = states.filter((state) => state.parent && state.type !== 'history' && !entered.has(labelOf(state)));
  if (definitionOf(machine)) return missed.filter((state) => invokedBy(state).some(isMachine));
  const named = new Set(states.flatMap(transitionsOf).flatMap(({ target = [] }) => target));
  const isOrphan = (state: AnyStateNode): boolean =>
    !missed.some((other) => other === state.parent) && !statesOf(state).some((inner) => named.has(inner));
  return missed.filter((state) => state.invoke.length || isOrphan(state));
}

/** A machine may be right although its graph is not, because its guards were not run. */
function pureAdvice({ machine, definition, isPure }: Exploration): string {
  const hasGuards = statesOf(machine.root).some((state) => transitionsOf(state).some(({ guard }) => guard));
  return definition || isPure || !hasGuards ? '' : ` If a pure guard sees to that, list "${machine.id}" in \`pure\`.`;
}

function callsModel(actor: StartedActor): boolean {
  return mayHappenIn(actor, 'model');
}

function whereIs({ snapshot }: GraphNode): string {
  return (snapshot ? leavesOf(snapshot) : []).map(labelOf).join(' and ');
}
