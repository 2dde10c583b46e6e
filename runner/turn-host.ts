import { type AnyActorRef, createActor, type InspectionEvent } from 'xstate';
import { isEffectLogic } from '../actors/effect.ts';
import { definitionOf } from '../core/definition.ts';
import { AgentError, cancelled, toAgentError } from '../core/error.ts';
import type { TurnEvent } from '../core/event.ts';
import { MAX } from '../core/limits.ts';
import type { Outcome } from '../core/outcome.ts';
import type { StepInput } from '../machines/children.ts';
import type { Checkpoint, RunSummary } from '../sessions/checkpoint.ts';
import { handWrittenOutcome } from '../turn/hand-written-output.ts';
import { placeOf } from '../turn/place.ts';
import { type Around, type Host, type Perform, SETTLED, type Turn } from '../turn/turn.ts';
import { isPromise, live } from '../xstate/actors.ts';
import { restoreTimers, timersOf } from '../xstate/timers.ts';
import type { Watch } from './observer.ts';
import { foreignActors, type Root } from './root.ts';
import { holdsRun } from './timers.ts';
import { deliverInput, type RunInput, summaryOf } from './waits.ts';

/** Where a run came to rest. */
export type Stop =
  | { type: 'ended'; outcome: Outcome }
  | { type: 'paused'; checkpoint: RunSummary }
  | { type: 'failed'; error: AgentError }
  /** Nothing of this attempt is to be kept: the answers were refused, or the store failed. */
  | { type: 'refused'; error: AgentError };

/** A saved run, and what it is given to go on with. */
export interface Resumption extends RunInput {
  checkpoint: Checkpoint;
}

export interface TurnHostOptions {
  signal?: AbortSignal;
  watch?: Watch;
  streams?: boolean;
  perform?: Perform;
  /** Notes where the run stands, for the next write. */
  capture?(root: AnyActorRef, summary: RunSummary): void;
  /** `save` is given checkpoints. Without them, it is called only for writes to shared keys. */
  saves?: boolean;
  takeLate?: Host['takeLate'];
  /** No task starts before this has succeeded. */
  save?(checkpoint: RunSummary | undefined): Promise<void>;
}

type Timeout = ReturnType<typeof setTimeout>;

/** Tasks that settle at once would starve timers and I/O, so a busy turn lets them in this often. */
const BREATH = { tasks: 256, ms: 20 };

/** Runs a machine's actor until the turn ends or pauses. It is the turn's host, and the actor's clock and observer. */
export class TurnHost implements Host {
  readonly turn: Turn;
  readonly saves: boolean;
  readonly streams: boolean | undefined;
  readonly takeLate: Host['takeLate'];
  readonly perform: Perform | undefined;
  readonly around: Around | undefined;
  readonly emit: ((event: TurnEvent) => void) | undefined;
  readonly #root: Root;
  readonly #options: TurnHostOptions;
  #actor: AnyActorRef | undefined;
  #resolve: ((stop: Stop) => void) | undefined;
  #timers: Set<Timeout> | undefined;
  #saving: Promise<void> = SETTLED;
  #nextSave: Promise<void> | undefined;
  #willCheck = false;
  /** An overdue timer may end a resumed run before its answers or its event have been looked at, and found to be late. */
  #hasInput = false;
  #screened: Promise<void> | undefined;
  #tasks = 0;
  #breathedAt = 0;

  constructor(root: Root, turn: Turn, options: TurnHostOptions) {
    this.turn = turn;
    this.saves = options.saves === true;
    this.takeLate = options.takeLate;
    if (!root.unpriced.length && !turn.progress.isCostUnknown) turn.progress.usage.cost ??= 0;
    this.streams = options.streams;
    this.perform = options.perform;
    this.around = options.watch?.around;
    this.emit = options.watch?.event;
    this.#root = root;
    this.#options = options;
    turn.host = this;
  }

  /** Never rejects. It leaves the turn's open calls for the caller to save or close. */
  run(from?: Resumption): Promise<Stop> {
    return new Promise((resolve) => {
      this.#resolve = resolve;
      const { signal } = this.#options;
      signal?.addEventListener('abort', this);
      try {
        if (signal?.aborted) this.handleEvent();
        else this.#start(from);
      } catch (error) {
        this.stop({ type: 'refused', error: toAgentError(error, 'step_failed', `Starting "${this.#root.name}"`) });
      }
    });
  }

  /** Stops everything at once. The first stop counts. */
  stop(stop: Stop): void {
    const { turn } = this;
    if (turn.closed) return;
    turn.abort('error' in stop ? stop.error : undefined);
    this.#options.signal?.removeEventListener('abort', this);
    if (this.#timers) for (const timer of this.#timers) clearTimeout(timer);
    // Not at once: a listener may be cancelling from inside a transition.
    if (stop.type !== 'ended') SETTLED.then(() => this.#actor?.stop());
    this.#resolve?.(stop);
  }

  /** The abort listener. */
  handleEvent(): void {
    this.stop({ type: 'failed', error: cancelled(this.#options.signal) });
  }

  /** The actor has reached a final state, or has been stopped. */
  complete(): void {
    const actor = this.#actor;
    if (!actor || this.#hasInput || this.turn.closed) return;
    this.#guarded(() => {
      const { output } = actor.getSnapshot();
      const outcome = definitionOf(this.#root.machine) ? output : handWrittenOutcome(placeOf(actor), output);
      this.stop({ type: 'ended', outcome });
    });
  }

  /** The actor has failed. */
  error(error: unknown): void {
    this.fail(error);
  }

  ready(): Promise<unknown> {
    const saved = this.saves || this.turn.uncommitted ? this.#save() : this.#saving;
    if (++this.#tasks % BREATH.tasks) return saved;
    const last = this.#breathedAt || Date.now();
    const isDue = Date.now() - last > BREATH.ms;
    this.#breathedAt = isDue ? Date.now() : last;
    return isDue ? new Promise((resolve) => setTimeout(resolve, 0, saved)) : saved;
  }

  changed(): void {
    if (this.turn.closed) return;
    if (this.saves) this.#save();
    if (this.#willCheck || !(this.turn.progress.memos || this.#root.isMixed)) return;
    this.#willCheck = true;
    SETTLED.then(() => this.#guarded(() => this.#checkIdle()));
  }

  setTimeout(fire: () => void, ms: number): Timeout {
    const timer = setTimeout(
      () => {
        this.#timers?.delete(timer);
        fire();
        this.changed();
      },
      // A longer delay would fire at once. A timer that far off pauses the run.
      Math.min(Math.max(ms, 0), MAX.timeoutMs),
    );
    this.#timers ??= new Set();
    this.#timers.add(timer);
    this.changed();
    return timer;
  }

  clearTimeout(timer: Timeout): void {
    this.#timers?.delete(timer);
    clearTimeout(timer);
  }

  #start(from: Resumption | undefined): void {
    const { machine, name, isMixed } = this.#root;
    const actor: AnyActorRef = createActor(machine, {
      id: from?.checkpoint.root ?? name,
      clock: this,
      inspect: this.#options.watch?.inspect,
      snapshot: from?.checkpoint.snapshot as never,
      input: from ? undefined : inputOf(this.turn),
    });
    this.#actor = actor;
    this.#hasInput = from !== undefined;
    actor.subscribe(this);
    if (isMixed) actor.system.inspect((event) => this.#watchHandWritten(event));
    actor.start();
    if (!from) return;
    restoreTimers(actor, from.checkpoint.timers);
    const screening = deliverInput(actor, this.turn, from.checkpoint.pending, from);
    this.#hasInput = false;
    if (actor.getSnapshot().status === 'done') this.complete();
    if (!screening) return;
    // Until the answers have passed, the run neither saves nor pauses, so a refusal changes nothing.
    this.#screened = screening.then(
      () => {
        this.#screened = undefined;
        this.changed();
      },
      (error) => this.stop({ type: 'refused', error }),
    );
  }

  /** A hand-written machine moves, and emits events, without any effect of ours knowing. */
  #watchHandWritten(event: InspectionEvent): void {
    if (event.type === '@xstate.snapshot') this.changed();
    if (event.type !== '@xstate.event' || event.event.type !== 'xstate.init' || !this.emit) return;
    const actor = live(event.actorRef);
    if (definitionOf(actor.logic) || isEffectLogic(actor.logic)) return;
    actor.on('*', (emitted) => placeOf(actor).emit({ type: 'emitted', event: emitted }));
  }

  fail(error: unknown): void {
    this.stop({ type: 'failed', error: toAgentError(error, 'step_failed', `"${this.#root.name}"`) });
  }

  #guarded<T>(work: () => T): T | undefined {
    try {
      return work();
    } catch (error) {
      this.fail(error);
      return undefined;
    }
  }

  /** One write serves all that asked for it while the one before was under way. */
  #save(): Promise<void> {
    this.#nextSave ??= this.#saving.then(async () => {
      if (this.#screened) await this.#screened;
      this.#nextSave = undefined;
      const actor = this.#actor;
      if (!actor || this.turn.closed) return;
      const saved = this.#guarded(() =>
        this.#options.save?.(this.saves ? this.#capture(actor, summaryOf(actor, this.turn, false)) : undefined),
      );
      await saved?.catch((error) => this.stop({ type: 'refused', error }));
    });
    this.#saving = this.#nextSave;
    return this.#nextSave;
  }

  #capture(actor: AnyActorRef, summary: RunSummary): RunSummary {
    this.#options.capture?.(actor, summary);
    return summary;
  }

  /** Pauses when no branch can go on without an answer, an event or a timer that is far off. */
  #checkIdle(): void {
    this.#willCheck = false;
    const { turn } = this;
    const actor = this.#actor;
    for (const job of turn.jobs) if (!job.waiting) return;
    if (!actor || turn.closed || this.#screened) return;
    const waits = [...turn.jobs].map(({ place }) => place.actor);
    const isResumable = turn.sessionId !== '';
    if (timersOf(actor).some((timer) => holdsRun(timer, waits, isResumable))) return;
    const foreign = foreignActors(actor);
    if (waits.length ? foreign.some(isPromise) : foreign.length) return;
    const summary = summaryOf(actor, turn, true);
    if (waits.length || (isResumable && summary.pending.length))
      this.stop({ type: 'paused', checkpoint: this.#capture(actor, summary) });
    else {
      const problem = `"${this.#root.name}" has stopped in state ${JSON.stringify(actor.getSnapshot().value)} with nothing running`;
      const advice = summary.pending.length
        ? 'To wait for an event, use createRunner'
        : 'Lead it to a final state, or invoke ask() to wait for the user';
      throw new AgentError('stalled', `${problem}. ${advice}.`);
    }
  }
}

/** What a hand-written root is told. Ours read the turn. */
function inputOf({ progress, state }: Turn): StepInput {
  return { message: progress.userText, state };
}
