import type { AnyActorLogic, AnyActorRef } from 'xstate';

// What an XState actor knows and does not document. `test/xstate/` has a canary for each use.

/** The fields of XState's `Actor` that `AnyActorRef` leaves out. */
export type LiveActor = AnyActorRef & {
  logic: AnyActorLogic;
  options: { input?: unknown; snapshot?: unknown };
  clock: object;
  eventListeners: Map<string, Set<unknown>>;
};

/** An actor with its logic and options, which inspection events and parents hand over as a bare reference. */
export function live(actor: object): LiveActor {
  return actor as LiveActor;
}

/** The actor that started this one. A machine finds its turn this way, so hand-written parents pass nothing on. */
export function parentOf(actor: AnyActorRef): AnyActorRef | undefined {
  return actor._parent;
}

/** The ids of the actors from the root down, joined by `/`. */
export function pathOf(actor: AnyActorRef): string {
  return actor._parent ? `${pathOf(actor._parent)}/${actor.id}` : actor.id;
}

/** The actor that these ids lead to from `root`. */
export function actorAt(root: AnyActorRef, ids: readonly string[]): AnyActorRef | undefined {
  return ids.reduce<AnyActorRef | undefined>((actor, id) => actor?.getSnapshot().children[id], root);
}

/** Whether anyone has called `actor.on` for this type. A model is asked to stream only if someone listens. */
export function isListenedTo(actor: AnyActorRef, type: string): boolean {
  const { eventListeners } = live(actor);
  return Boolean(eventListeners.get(type)?.size || eventListeners.get('*')?.size);
}

/** Stops an actor from below. XState lets only the root be stopped by a method. */
export function stopActor(actor: AnyActorRef): void {
  actor.send({ type: 'xstate.stop' });
}

const watchedSystems = new WeakSet<object>();

/**
 * Calls `listener` when any actor of the system has ended, failed or been stopped, and before the actors of its
 * parent's next state are created. No public hook has that timing. A system keeps its first listener only.
 */
export function onActorEnd({ system }: AnyActorRef, listener: (actor: AnyActorRef) => void): void {
  if (watchedSystems.has(system)) return;
  watchedSystems.add(system);
  const registry = system as typeof system & { _unregister(actor: AnyActorRef): void };
  const unregister = registry._unregister;
  registry._unregister = (actor) => {
    unregister(actor);
    listener(actor);
  };
}

/** Whether an actor comes from `fromPromise`, and so will end by itself. XState does not mark its kinds of logic. */
export function isPromise(actor: AnyActorRef): boolean {
  const snapshot = actor.getSnapshot();
  if (!('input' in snapshot) || 'context' in snapshot) return false;
  try {
    const resolved = live(actor).logic.transition(snapshot, { type: 'xstate.promise.resolve' }, { self: {} } as never);
    return resolved.status === 'done';
  } catch {
    return false;
  }
}
