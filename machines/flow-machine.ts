import {
  type AnyActorLogic,
  type AnyActorScope,
  type AnyEventObject,
  type AnyMachineSnapshot,
  type AnyStateMachine,
  type Snapshot,
  StateMachine,
} from 'xstate';
import { DEFINITION, type Definition, definitionOf, nameOf } from '../core/definition.ts';
import { demand, listed } from '../core/error.ts';
import { OwnHost, restoreOwnTurn, type SavedTurn, saveOwnTurn } from '../turn/own-turn.ts';
import type { Place } from '../turn/place.ts';
import { StepScope } from '../xstate/step-scope.ts';
import { type Chart, extended, type Invocation, mapTransitions, reachableStates, type Transition } from './chart.ts';
import { sharedActions, sharedGuards } from './context.ts';
import { stubbed } from './stubs.ts';

type Implementations = AnyStateMachine['implementations'];

// biome-ignore lint/suspicious/noExplicitAny: the builders give each machine its public type, which is `Flow`
type Untyped = any;

/** The place of an outermost machine that no runner owns. It is kept in the context under a key that JSON leaves out. */
export const OWN_PLACE: unique symbol = Symbol('place');

/** The names of the steps of a sequence or loop. A saved run has them, to tell which steps are behind it. */
const STEP_ORDER: unique symbol = Symbol('step order');

/** An XState machine that knows of its turn where XState's own methods need it to. */
class FlowMachine extends StateMachine<
  Untyped,
  Untyped,
  Untyped,
  Untyped,
  Untyped,
  Untyped,
  Untyped,
  Untyped,
  Untyped,
  Untyped,
  Untyped,
  Untyped,
  Untyped,
  Untyped
> {
  /** An actor that is provided takes the place of the outside work alone, so budgets, hooks and approvals still apply. */
  override provide(given: Partial<Implementations>): AnyStateMachine {
    const merged = <T>(kind: string, own: Record<string, T>, provided: Record<string, T> = {}): Record<string, T> => {
      const unknown = Object.keys(provided).filter((name) => !Object.hasOwn(own, name));
      demand(!unknown.length, `"${this.id}" has no ${listed(unknown)} among its ${kind}: ${listed(Object.keys(own))}.`);
      return { ...own, ...provided };
    };
    const own = this.implementations;
    const implementations = {
      actors: merged('actors', own.actors, given.actors),
      actions: merged('actions', own.actions, given.actions),
      delays: merged('delays', own.delays, given.delays),
      guards: merged('guards', own.guards, given.guards),
    };
    const built = definitionOf(this)?.implementations.actors ?? {};
    for (const [name, stub] of Object.entries(given.actors ?? {})) {
      implementations.actors[name] = stubbed(
        built[name] as AnyActorLogic,
        stub as AnyActorLogic,
        `"${name}" of "${this.id}"`,
      );
    }
    return new FlowMachine(this.config, implementations);
  }

  override getInitialSnapshot(scope: AnyActorScope, input?: unknown): AnyMachineSnapshot {
    return announcing(super.getInitialSnapshot(new StepScope(scope), input), scope);
  }

  override transition(snapshot: AnyMachineSnapshot, event: AnyEventObject, scope: AnyActorScope): AnyMachineSnapshot {
    return announcing(super.transition(snapshot, event, new StepScope(scope)), scope);
  }

  /** With no runner, the snapshot of the outermost machine holds the whole turn. */
  override getPersistedSnapshot(snapshot: AnyMachineSnapshot, options?: unknown): Snapshot<unknown> {
    const persisted = super.getPersistedSnapshot(snapshot, options);
    const { [STEP_ORDER]: order } = this.config as { [STEP_ORDER]?: string };
    const place: Place | undefined = snapshot.context[OWN_PLACE];
    if (!place) return order ? Object.assign(persisted, { order }) : persisted;
    const { [OWN_PLACE]: _, ...context } = (persisted as AnyMachineSnapshot).context;
    return Object.assign(persisted, { context }, snapshot.status === 'active' && { turn: saveOwnTurn(place) });
  }

  override restoreSnapshot(
    persisted: Snapshot<unknown> & { turn?: SavedTurn },
    scope: AnyActorScope,
  ): AnyMachineSnapshot {
    const { turn, ...snapshot } = persisted;
    if (!turn) return super.restoreSnapshot(snapshot, scope);
    const place = restoreOwnTurn(scope.self, definitionOf(this), turn);
    const restored = super.restoreSnapshot(snapshot, scope);
    return announcing({ ...restored, context: { ...restored.context, [OWN_PLACE]: place } }, scope);
  }
}

/** Has a machine that keeps its own turn tell its listeners what has happened, once XState has taken `snapshot` up. */
function announcing(snapshot: AnyMachineSnapshot, { defer, emit }: AnyActorScope): AnyMachineSnapshot {
  const place: Place | undefined = snapshot.context?.[OWN_PLACE];
  const host = place?.turn.host;
  if (host instanceof OwnHost) defer(() => host.cameToRest(emit));
  return snapshot;
}

// XState reads and copies these in every step, which is faster when they all have the same keys in the same order.

function wholeTransition({ guard, target, actions, reenter }: Transition): Transition {
  return { guard, target, actions, reenter };
}

function wholeInvocation({ src, input, onDone, onError }: Invocation): Invocation & { id: string } {
  return { id: src, src, input, onDone, onError };
}

/** Makes the machine of a chart. It has only the states that some path leads to. */
export function machineOf(
  definition: Definition,
  chart: Chart,
  root: { context(args: never): object; output(args: never): unknown },
): AnyStateMachine {
  const reachable = reachableStates(chart);
  const states = Object.entries(mapTransitions(chart, (list) => list.map(wholeTransition)).states)
    .filter(([name]) => reachable.has(name))
    .map(([name, state]) => [name, { ...state, invoke: state.invoke && wholeInvocation(state.invoke) }]);
  const { steps }: { steps?: AnyStateMachine[] } = definition.options;
  const config = {
    // A dot would break the ids of its states.
    id: definition.name.replaceAll('.', '_'),
    description: definition.description,
    meta: { kind: definition.kind },
    [DEFINITION]: definition,
    [STEP_ORDER]: steps?.map(nameOf).join(' '),
    ...root,
    initial: chart.initial,
    // An error that no state handles fails the machine.
    on: { 'xstate.error.actor.*': { target: '.failed', actions: 'keepError' } },
    states: Object.fromEntries(states),
  };
  const { guards, actions, actors, delays } = extended(
    { ...chart, guards: sharedGuards, actions: sharedActions },
    chart,
  );
  const machine = new FlowMachine(config as Untyped, { guards, actions, actors, delays } as Untyped);
  definition.implementations = machine.implementations;
  return machine;
}
