import type { AnyActorRef } from 'xstate';
import type { Definition } from '../core/definition.ts';
import type { TurnEvent } from '../core/event.ts';
import { frozen, thawed } from '../core/json.ts';
import type { Message } from '../core/message.ts';
import type { State } from '../core/state.ts';
import { isListenedTo } from '../xstate/actors.ts';
import { type QueuedEvent, queuedEvents, sendQueued } from '../xstate/mailboxes.ts';
import { restoreTimers, type SavedTimer, savedTimers } from '../xstate/timers.ts';
import type { JournalEntry } from './journal.ts';
import { Place } from './place.ts';
import { SETTLED, Turn, type TurnProgress } from './turn.ts';

// Under plain `createActor` there is no runner, so the outermost agent or workflow keeps a turn of its own.

/** What `getPersistedSnapshot` adds to XState's snapshot. */
export interface SavedTurn extends Undelivered {
  /** What the paths in the journal start with. XState gives a root actor another id each time. */
  path: string;
  state: State;
  history: readonly Message[];
  progress: TurnProgress;
  entries: JournalEntry[];
}

/** What XState's snapshots leave out. */
interface Undelivered {
  timers: SavedTimer[];
  queued: QueuedEvent[];
}

/**
 * Events wait here until the machines are at rest. In mid-transition the journal is ahead of XState's snapshot, so a
 * listener that saved the run then could not restore it.
 */
interface Outbox {
  events: TurnEvent[];
  /** Absent until the actor has started, when its listeners are in place. */
  emit?(event: TurnEvent): void;
  /** What a restored actor gets when it starts. */
  undelivered?: Undelivered;
}

const outboxes = new WeakMap<Turn, Outbox>();

/** Makes the machine at `place` the host of its turn. */
export function hostOwnTurn({ turn, actor }: Place, undelivered?: Undelivered): void {
  const outbox: Outbox = { events: [], undelivered };
  outboxes.set(turn, outbox);
  turn.host = {
    ready: () => SETTLED,
    saves: true,
    emit(event) {
      if (outbox.events.push(event) === 1) SETTLED.then(() => flush(outbox));
    },
    get streams() {
      return isListenedTo(actor, 'text-delta') || isListenedTo(actor, 'thought-delta');
    },
  };
}

function flush({ events, emit }: Outbox): void {
  if (emit) for (const event of events.splice(0)) emit(event);
}

/** Sends the turn's events so far to `actor.on`. It is called when the actor starts, and after each transition. */
export function announceOwnTurn({ turn, actor }: Place, emit: Outbox['emit']): void {
  const outbox = outboxes.get(turn);
  if (!outbox) return;
  const { undelivered } = outbox;
  if (undelivered && !outbox.emit) {
    SETTLED.then(() => {
      outbox.undelivered = undefined;
      if (actor.getSnapshot().status !== 'active') return;
      sendQueued(actor, undelivered.queued);
      restoreTimers(actor, undelivered.timers);
    });
  }
  outbox.emit = emit;
  flush(outbox);
}

export function saveOwnTurn({ turn, actor, path }: Place): SavedTurn {
  const { startState: state, history, progress, journal } = turn;
  const { timers = [], queued = [] } = outboxes.get(turn)?.undelivered ?? {};
  return {
    path,
    state,
    history,
    progress: thawed(progress),
    entries: [...journal.entries],
    timers: [...timers, ...savedTimers(actor)],
    queued: [...queued, ...queuedEvents(actor)],
  };
}

export function restoreOwnTurn(actor: AnyActorRef, definition: Definition | undefined, saved: SavedTurn): Place {
  const turn = new Turn({ state: frozen(saved.state), history: saved.history, progress: thawed(saved.progress) });
  for (const entry of saved.entries) turn.journal.apply(frozen(entry));
  const place = Object.assign(new Place(turn, actor, undefined, definition), { path: saved.path });
  hostOwnTurn(place, saved);
  return place;
}
