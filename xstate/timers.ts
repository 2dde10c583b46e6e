import type { AnyActorRef, AnyEventObject } from 'xstate';
import { actorAt } from './actors.ts';

// XState's snapshots leave `after` timers out, so a saved run reads and sets them through the system's scheduler.

export type Timer = ReturnType<AnyActorRef['system']['getSnapshot']>['_scheduledEvents'][string];

export interface SavedTimer {
  /** Paths of actor ids below the root. */
  source: string[];
  target: string[];
  id: string;
  event: AnyEventObject;
  dueAt: number;
}

/** How many overdue timers fire in a row on resuming. A timer that sets itself again could have millions. */
const MOST_OVERDUE = 1000;

/** The timers that are running anywhere in an actor's system. */
export function timersOf(actor: AnyActorRef): Timer[] {
  return Object.values(actor.system.getSnapshot()._scheduledEvents);
}

export function dueAt({ startedAt, delay }: Timer): number {
  return startedAt + delay;
}

/** The timers of `root` and of the actors below it, as JSON. */
export function savedTimers(root: AnyActorRef): SavedTimer[] {
  const idsOf = (actor: AnyActorRef | undefined): string[] | undefined =>
    actor === root ? [] : actor && idsOf(actor._parent)?.concat(actor.id);
  return timersOf(root).flatMap((timer) => {
    const [source, target] = [idsOf(timer.source), idsOf(timer.target)];
    return source && target ? { source, target, id: timer.id, event: timer.event, dueAt: dueAt(timer) } : [];
  });
}

/** Sets saved timers again. What is overdue happens now, in order, as it would have if the run had never stopped. */
export function restoreTimers(root: AnyActorRef, saved: readonly SavedTimer[]): void {
  const { scheduler } = root.system;
  const now = Date.now();
  for (const timer of saved) {
    const [source, target] = [actorAt(root, timer.source), actorAt(root, timer.target)];
    if (source && target) schedule(root, { ...timer, source, target, delay: timer.dueAt - now });
  }
  for (let fired = 0; fired < MOST_OVERDUE; fired++) {
    const timers = timersOf(root).sort((a, b) => dueAt(a) - dueAt(b));
    const [first] = timers;
    if (!first || first.delay > 0) return;
    scheduler.cancel(first.source, first.id);
    first.target.send(first.event);
    // A timer that this one has started counts from when this one was due.
    for (const started of timersOf(root).filter((timer) => !timers.includes(timer))) {
      scheduler.cancel(started.source, started.id);
      schedule(root, { ...started, delay: started.delay + first.delay });
    }
  }
}

/** Sets a timer. One that is overdue keeps its negative delay, but the clock is not given that, since Node warns of it. */
function schedule(root: AnyActorRef, { source, target, event, delay, id }: Omit<Timer, 'startedAt'>): void {
  root.system.scheduler.schedule(source, target, event, Math.max(delay, 0), id);
  if (delay >= 0) return;
  for (const timer of timersOf(root)) if (timer.source === source && timer.id === id) timer.delay = delay;
}

/** The delay and the state's id in the type of an `after` event, which is `xstate.after.<delay>.<state id>`. */
export function parseAfter(type: string): { delay: string; stateId: string } | undefined {
  const [, delay, stateId] = /^xstate\.after\.(\d+\.\d+|[^.]+)\.(.+)$/.exec(type) ?? [];
  return delay && stateId ? { delay, stateId } : undefined;
}
