import type { AnyEventObject, AnyMachineSnapshot, AnyStateNode } from 'xstate';
import { type DryRun, type DryRunListener, dryRun, type RequestedActor } from '../../xstate/dry-run.ts';
import { labelOf } from '../state-names.ts';
import { startedActor } from './actors.ts';
import { builtInReplacements } from './built-in-charts.ts';
import { dependsOnInput } from './built-in-effects.ts';
import { type Exploration, GiveUp, isBuiltIn, type MacrostepControls } from './exploration.ts';
import type { GuardChoice, Happening, StartedActor, Tally } from './graph.ts';
import { handWrittenReplacements } from './hand-written.ts';
import { callOf } from './test-source.ts';
import { identityOf, UNKNOWN } from './unknown-values.ts';

/** One way for a machine to answer an event. */
export interface Macrostep {
  /** Absent when the machine never comes to rest. */
  snapshot?: AnyMachineSnapshot;
  running: Map<string, StartedActor>;
  started: StartedActor[];
  entered: string[];
  assumed: GuardChoice[];
  tally?: Tally;
}

/** Most macrosteps are shorter than this, and are not searched for a cycle. */
const FEW_MICROSTEPS = 6;
const MAX_MICROSTEPS = 2000;
const MAX_WAYS = 5000;
const SPINS = Symbol('spins');

/** Makes the macrosteps of one machine, once for each way that its open choices can go. */
export class Macrosteps implements MacrostepControls, DryRunListener {
  readonly #exploration: Exploration;
  readonly #dryRun: DryRun;
  readonly #actors = new Map<string, StartedActor>();
  /** The answers that the current attempt gets at its open choices, in order. A choice beyond them is answered `false`. */
  readonly #choices: boolean[] = [];
  #attempt = attemptAt([]);
  #truthyKeys: readonly string[] = [];

  constructor(exploration: Exploration) {
    const replacements = isBuiltIn(exploration)
      ? builtInReplacements(exploration, this)
      : handWrittenReplacements(exploration, this);
    this.#exploration = exploration;
    this.#dryRun = dryRun(exploration.machine, replacements, this);
  }

  initial(): Macrostep[] {
    return this.#everyWay([], () => this.#dryRun.initial(this.#exploration.definition ? undefined : UNKNOWN));
  }

  after(
    snapshot: AnyMachineSnapshot,
    running: StartedActor[],
    { event, needsTransition, truthyKeys = [] }: Happening,
  ): Macrostep[] {
    this.#truthyKeys = truthyKeys;
    return this.#everyWay(running, () => {
      const next = this.#dryRun.transition(snapshot, event);
      return needsTransition && !this.#attempt.isTaken ? undefined : next;
    });
  }

  #everyWay(running: StartedActor[], transition: () => AnyMachineSnapshot | undefined): Macrostep[] {
    const steps: Macrostep[] = [];
    for (let ways = 1; ways <= MAX_WAYS; ways++) {
      this.#attempt = attemptAt(running);
      const { step } = this.#attempt;
      try {
        step.snapshot = transition();
        if (step.snapshot) steps.push(step);
      } catch (error) {
        if (error !== SPINS) throw error;
        steps.push({ ...step, started: [], entered: [...new Set(step.entered)] });
      }
      // The next attempt takes the other way at the last choice that has one left.
      const last = this.#choices.lastIndexOf(false);
      this.#choices.length = Math.max(last, 0);
      if (last < 0) return steps;
      this.#choices.push(true);
    }
    throw new GiveUp(`one of its transitions can go more than ${MAX_WAYS} ways`);
  }

  maybe(): boolean {
    const at = this.#attempt.choices++;
    this.#choices[at] ??= false;
    return this.#choices[at];
  }

  either(guard: string): boolean {
    const holds = this.maybe();
    this.#attempt.step.assumed.push({ guard, holds });
    return holds;
  }

  rarely(guard: string): boolean {
    const holds = this.maybe();
    if (holds) this.#attempt.step.assumed.push({ guard, holds });
    return holds;
  }

  isTruthy(key: string): boolean {
    return this.#truthyKeys.includes(key);
  }

  count(tally: Tally): void {
    this.#attempt.step.tally = tally;
  }

  microstep({ value, context }: AnyMachineSnapshot, event: AnyEventObject, isTaken: boolean): void {
    const attempt = this.#attempt;
    attempt.isTaken ??= isTaken;
    if (++attempt.microsteps <= FEW_MICROSTEPS || !isTaken) return;
    const where = identityOf([value, this.#exploration.definition ? attempt.microsteps : context, event.type]);
    if (attempt.visited.has(where) || attempt.microsteps > MAX_MICROSTEPS) throw SPINS;
    attempt.visited.add(where);
  }

  enter(state: AnyStateNode): void {
    if (state.parent) this.#attempt.step.entered.push(labelOf(state));
  }

  invoke(invocation: RequestedActor): void {
    const { id, src, input } = invocation;
    const key = JSON.stringify([id, src, (!this.#exploration.definition || dependsOnInput(src)) && input()]);
    this.#run(this.#actors.getOrInsertComputed(key, () => startedActor(invocation, key, this.#exploration)));
  }

  startTimer(id: string): void {
    // The timers of the built-in charts are deadlines and the waits before retries.
    const isMishap = isBuiltIn(this.#exploration);
    const elapses = { event: { type: id }, label: 'time passes', code: callOf('wait'), isFree: true, isMishap };
    this.#run({ id, key: id, facts: [], outcomes: [elapses] });
  }

  /** An actor whose state is left in the macrostep that entered it never starts. */
  stop(id: string): void {
    const { step } = this.#attempt;
    step.running.delete(id);
    step.started = step.started.filter((actor) => actor.id !== id);
  }

  stopAll(): void {
    this.#attempt.step.running.clear();
    this.#attempt.step.started = [];
  }

  #run(actor: StartedActor): void {
    this.#attempt.step.running.set(actor.id, actor);
    this.#attempt.step.started.push(actor);
  }
}

interface MacrostepAttempt {
  step: Macrostep;
  choices: number;
  microsteps: number;
  /** Whether a transition took the event. */
  isTaken?: boolean;
  visited: Set<string>;
}

function attemptAt(running: StartedActor[]): MacrostepAttempt {
  const step = { running: new Map(running.map((actor) => [actor.id, actor])), started: [], entered: [], assumed: [] };
  return { step, choices: 0, microsteps: 0, visited: new Set() };
}
