import { type AnyActorScope, type AnyMachineSnapshot, type AnyStateMachine, createEmptyActor } from 'xstate';
import { toolNameOf } from '../../inspect/anatomy.ts';
import { labelOf } from '../trail.ts';
import { childOf, type Parent, type Start } from './children.ts';
import { type Assumed, type Child, GiveUp, type Happening } from './graph.ts';
import { handWritten } from './hand-written.ts';
import { ownChart } from './own-charts.ts';
import { callOf } from './sample.ts';
import { type Context, type Oracle, twinOf } from './twin.ts';

/** One way for a macrostep to go. */
export interface Step {
  /** Absent when eventless transitions go round for ever. */
  snapshot: AnyMachineSnapshot | undefined;
  running: Map<string, Child>;
  started: Child[];
  entered: string[];
  assumed: Assumed[];
}

const MAX_MICROSTEPS = 2000;
const MAX_WAYS = 5000;
const SPINS = Symbol('spins');

/** Makes the transitions of one machine, once for each way that its open choices can go. */
export class Steps implements Oracle {
  readonly #parent: Parent;
  readonly #twin: AnyStateMachine;
  readonly #scope: AnyActorScope;
  readonly #children = new Map<string, Child>();
  #step!: Step;
  #answers!: Map<object, Map<string, boolean>>;
  /** The choices of the current attempt. Those that it has not come to yet are left from the attempt before. */
  #choices: { index: number; count: number }[] = [];
  #depth = 0;
  #microsteps = 0;

  constructor(parent: Parent) {
    const { machine, definition, owner } = parent;
    const dialect = definition && owner ? ownChart(machine, definition, owner, this) : handWritten(machine, this);
    this.#parent = parent;
    this.#twin = twinOf(machine, dialect, this);
    const count = (): void => {
      if (++this.#microsteps > MAX_MICROSTEPS) throw SPINS;
    };
    this.#scope = {
      self: createEmptyActor(),
      system: { _sendInspectionEvent: count },
      defer() {},
      actionExecutor: ({ exec, info }: { exec?(info: unknown): void; info: unknown }) => exec?.(info),
    } as unknown as AnyActorScope;
  }

  initial(): Step[] {
    return this.#everyWay([], () => {
      const snapshot = this.#twin.getInitialSnapshot(this.#scope, undefined);
      if (snapshot.status === 'error') throw snapshot.error;
      return snapshot;
    });
  }

  /** An event of the machine's own counts only where a transition takes it. */
  after(snapshot: AnyMachineSnapshot, running: Child[], { event }: Happening): Step[] {
    const isOwn = !event.type.startsWith('xstate.');
    return this.#everyWay(running, () =>
      isOwn && !snapshot.can(event) ? undefined : this.#twin.transition(snapshot, event, this.#scope),
    );
  }

  #everyWay(running: Child[], transition: () => AnyMachineSnapshot | undefined): Step[] {
    const steps: Step[] = [];
    do {
      const children = new Map(running.map((child) => [child.id, child]));
      const step: Step = { snapshot: undefined, running: children, started: [], entered: [], assumed: [] };
      this.#step = step;
      this.#answers = new Map();
      this.#depth = this.#microsteps = 0;
      try {
        step.snapshot = transition();
        if (step.snapshot) steps.push(step);
      } catch (error) {
        if (error !== SPINS) throw error;
        steps.push({ ...step, started: [], entered: [...new Set(step.entered)] });
      }
      if (steps.length > MAX_WAYS) throw new GiveUp(`one of its transitions can go more than ${MAX_WAYS} ways`);
      this.#choices.length = this.#choices.findLastIndex(({ index, count }) => index + 1 < count) + 1;
      const last = this.#choices.at(-1);
      if (last) last.index++;
    } while (this.#choices.length);
    return steps;
  }

  pick<T>(options: readonly T[]): T {
    const choice = this.#choices[this.#depth] ?? { index: 0, count: options.length };
    this.#choices[this.#depth++] = choice;
    return options[choice.index] as T;
  }

  /** Within one macrostep, a guard gives the same answer in the same state and context. */
  either(guard: string, identity: object, context: Context): boolean {
    const answers = this.#answers.get(identity) ?? new Map<string, boolean>();
    const key = JSON.stringify([this.#step.entered.at(-1), context]);
    this.#answers.set(identity, answers);
    if (!answers.has(key)) {
      const holds = this.pick([false, true]);
      answers.set(key, holds);
      this.#step.assumed.push({ guard, holds });
    }
    return answers.get(key) as boolean;
  }

  enter(state: Parameters<Oracle['enter']>[0]): void {
    if (state.parent) this.#step.entered.push(labelOf(state));
  }

  start(start: Start): void {
    const { definition } = this.#parent;
    const readsInput = !definition || start.src === 'reportCall' || toolNameOf(start.src);
    const key = JSON.stringify([start.id, start.src, readsInput && start.input()]);
    const child = this.#children.get(key) ?? childOf(start, this.#parent);
    this.#children.set(key, child);
    this.#run(child);
  }

  startTimer(type: string): void {
    const elapses = { event: { type }, label: 'time passes', code: callOf('wait'), isFree: true };
    this.#run({ id: type, modelCalls: 0, facts: [], outcomes: [elapses] });
  }

  /** An actor whose state is left in the macrostep that entered it never starts. */
  stop(id: string): void {
    this.#step.running.delete(id);
    this.#step.started = this.#step.started.filter((child) => child.id !== id);
  }

  stopAll(): void {
    this.#step.running.clear();
    this.#step.started = [];
  }

  #run(child: Child): void {
    this.#step.running.set(child.id, child);
    this.#step.started.push(child);
  }
}
