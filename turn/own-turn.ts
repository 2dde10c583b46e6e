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
import { type Host, SETTLED, Turn, type TurnProgress } from './turn.ts';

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

/** The host of a turn that no runner owns. It passes the turn's events on to `actor.on`. */
export class OwnHost implements Host {
  readonly saves = true;
  /** What a restored actor gets when it starts. */
  undelivered: Undelivered | undefined;
  readonly #actor: AnyActorRef;
  /**
   * Events wait here until the machines are at rest. In mid-transition the journal is ahead of XState's snapshot, so a
   * listener that saved the run then could not restore it.
   */
  readonly #events: TurnEvent[] = [];
  /** Absent until the actor has started, when its listeners are in place. */
  #announce: ((event: TurnEvent) => void) | undefined;

  constructor(actor: AnyActorRef, undelivered?: Undelivered) {
    this.#actor = actor;
    this.undelivered = undelivered;
  }

  get streams(): boolean {
    return isListenedTo(this.#actor, 'text-delta') || isListenedTo(this.#actor, 'thought-delta');
  }

  ready(): Promise<void> {
    return SETTLED;
  }

  emit(event: TurnEvent): void {
    if (this.#events.push(event) === 1) SETTLED.then(() => this.#flush());
  }

  /** Sends the turn's events so far to `announce`. It is called when the actor starts, and after each transition. */
  cameToRest(announce: (event: TurnEvent) => void): void {
    const { undelivered } = this;
    if (undelivered && !this.#announce) {
      SETTLED.then(() => {
        this.undelivered = undefined;
        if (this.#actor.getSnapshot().status !== 'active') return;
        sendQueued(this.#actor, undelivered.queued);
        restoreTimers(this.#actor, undelivered.timers);
      });
    }
    this.#announce = announce;
    this.#flush();
  }

  #flush(): void {
    if (this.#announce) for (const event of this.#events.splice(0)) this.#announce(event);
  }
}

export function saveOwnTurn({ turn, actor, path }: Place): SavedTurn {
  const { startState: state, history, progress, journal } = turn;
  const { timers = [], queued = [] } = (turn.host instanceof OwnHost && turn.host.undelivered) || {};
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
  turn.host = new OwnHost(actor, saved);
  return place;
}
