import type {
  AnyActorLogic,
  AnyActorRef,
  AnyMachineSnapshot,
  AnyStateMachine,
  AnyStateNode,
  AnyTransitionDefinition,
  InspectedMicrostepEvent,
  StateValue,
} from 'xstate';
import type { LiveActor } from './actors.ts';

// The inside of XState's snapshots and inspection events, whose shape it does not document.

/** What `getPersistedSnapshot` gives. A saved run is checked against the chart before XState restores it. */
export interface PersistedActor {
  status: string;
  /** These three are present for a machine. */
  value?: StateValue;
  context?: Record<string, unknown>;
  children?: Record<string, PersistedChild>;
  input?: unknown;
  /** Ours: the steps of a sequence or loop, in the order that they had when it was saved. */
  order?: string;
}

export interface PersistedChild {
  src: string;
  snapshot: PersistedActor;
}

/** The active states of a machine, with their parents. `snapshot.value` has only their names. */
export function activeStates(snapshot: AnyMachineSnapshot): AnyStateNode[] {
  return snapshot._nodes ?? [];
}

/** The transitions that a microstep took, with their guards. Diagrams and coverage show them. */
export function transitionsTaken(event: InspectedMicrostepEvent): AnyTransitionDefinition[] {
  return event._transitions;
}

/** The logic behind a child's `src`. XState names an inline actor `xstate.invoke.<index>.<state id>`. */
export function logicNamed(machine: AnyStateMachine, src: string, active: AnyStateNode[]): AnyActorLogic | undefined {
  if (!src.startsWith('xstate.invoke.')) return machine.implementations.actors[src] as AnyActorLogic | undefined;
  for (const { invoke, config } of active) {
    const index = invoke.findIndex((invocation) => invocation.src === src);
    if (index >= 0) return [config.invoke].flat()[index]?.src as AnyActorLogic;
  }
  return undefined;
}

/** One running actor as its parent's persisted snapshot would have it, but without its own children. */
export function persistedAlone(actor: AnyActorRef): PersistedChild {
  const {
    logic,
    src,
    systemId,
    _syncSnapshot: syncSnapshot,
  } = actor as LiveActor & { systemId?: string; _syncSnapshot?: boolean };
  const snapshot = actor.getSnapshot();
  const child = { src: actor._parent ? src : '', systemId, syncSnapshot };
  if (!snapshot?.children) return { ...child, snapshot: logic.getPersistedSnapshot(snapshot) } as PersistedChild;
  // XState searches the whole context for actors. The turn's state may be large, and as frozen JSON it holds none.
  const state = snapshot.context?.state;
  const isJson = typeof state === 'object' && Object.isFrozen(state);
  const context = isJson ? { ...snapshot.context, state: undefined } : snapshot.context;
  const own: PersistedActor = logic.getPersistedSnapshot({ ...snapshot, context, children: {} });
  if (isJson) own.context = { ...own.context, state };
  return { ...child, snapshot: own } as PersistedChild;
}
