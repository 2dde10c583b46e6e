import { type AnyActorRef, type AnyStateMachine, createActor, type InspectionEvent, toObserver } from 'xstate';
import { isEffectLogic, type Job } from '../../actors/effect.ts';
import { isOffered, parseArgs } from '../../actors/run-tool.ts';
import type { CodeInput } from '../../actors/tool-context.ts';
import { definitionOf, isMachine, nameOf } from '../../core/definition.ts';
import { AgentError, toAgentError } from '../../core/error.ts';
import type { ModelRequest } from '../../core/model.ts';
import type { Pending } from '../../core/outcome.ts';
import { isThenable, type Task, timedOut } from '../../core/task.ts';
import { actorName } from '../../inspect/anatomy.ts';
import { endTurn } from '../../runner/end-turn.ts';
import { ambient } from '../../runner/observer.ts';
import { holdsRun } from '../../runner/timers.ts';
import type { Stop } from '../../runner/turn-host.ts';
import { summaryOf } from '../../runner/waits.ts';
import { handWrittenOutcome } from '../../turn/hand-written-output.ts';
import { findPlace, placeOf } from '../../turn/place.ts';
import type { Host, Turn } from '../../turn/turn.ts';
import { type LiveActor, live, parentOf } from '../../xstate/actors.ts';
import { makeInert, reportActions } from '../../xstate/stand-ins.ts';
import { timersOf } from '../../xstate/timers.ts';
import { copyOf, follow, type Trail } from '../trail.ts';
import { type AskedAction, codeResultOf, toolOf } from './code-results.ts';
import type { AskedEffect, OpenEffect } from './effects.ts';
import { answerableEffect, eventEffect } from './waits.ts';

interface RunningEffect extends OpenEffect {
  isOver(): boolean;
  /** When it ends by itself, and how. */
  due?: { at: number; fire(): void };
}

type Handlers = [onValue: (value: unknown) => void, onError: (error: unknown) => void];

const MAX_TIMERS = 10_000;

/**
 * The real actors of one turn, with a host and a clock that do nothing until they are told to. With no turn, the root
 * runs as under `createActor`, and each agent that it invokes has a turn of its own.
 */
export class Simulation {
  readonly turn: Turn | undefined;
  readonly turns: Set<Turn> = new Set();
  readonly trail: Trail = copyOf();
  readonly actions: AskedAction[] = [];
  readonly root: AnyActorRef;
  stop: Stop | undefined;
  readonly #asked = new Set<RunningEffect>();
  readonly #ready: (() => void)[] = [];
  readonly #working = new WeakSet<Job>();
  readonly #host: Host;
  #now = 0;

  constructor(machine: AnyStateMachine, turn: Turn | undefined, input: unknown) {
    const watch = follow(this.trail);
    const name = nameOf(machine);
    const watches = [...ambient].map((observe) => observe({ flow: name, sessionId: '', userId: undefined }));
    const inspectors = [watch, ...watches].map(({ inspect }) => toObserver(inspect));
    this.turn = turn;
    this.#host = {
      ready: () => thenable((go) => this.#ready.push(() => go(undefined))),
      perform: (task, given, job) => this.#perform(task, given, job as Job),
      around: watch.around,
    };
    if (turn) this.turns.add(Object.assign(turn, { host: { ...this.#host, changed() {} } }));
    const inspect = (event: InspectionEvent): void => {
      for (const inspector of inspectors) inspector.next?.(event);
      this.#inspect(event);
    };
    this.root = createActor(machine, { id: name, clock: this, input, inspect, logger() {} });
    const fail = (error: unknown): void =>
      this.#end({ type: 'failed', error: toAgentError(error, 'step_failed', `"${name}"`) });
    const complete = (): void => {
      const { output } = this.root.getSnapshot();
      try {
        if (turn)
          this.#end({
            type: 'ended',
            outcome: definitionOf(machine) ? output : handWrittenOutcome(placeOf(this.root), output),
          });
      } catch (error) {
        fail(error);
      }
    };
    this.root.subscribe({ complete, error: fail });
    this.root.start();
    this.drain();
  }

  /** What a runner would list, but without `dueAt`, which comes from the real clock. */
  get pending(): Pending[] {
    const pending = this.turn ? summaryOf(this.root, this.turn, true).pending : [];
    return pending.map(({ dueAt: _, ...wait }) => wait);
  }

  /** Only an answer, an event or a timer that is far off can move it on. */
  get isPaused(): boolean {
    const waits = this.#jobs.flatMap(({ waiting, place }) => (waiting ? place.actor : []));
    const onlyTimers = this.#live.every(({ effect }) => effect.kind === 'timer');
    return onlyTimers && this.pending.length > 0 && !timersOf(this.root).some((timer) => holdsRun(timer, waits, true));
  }

  /** In the order in which they were asked for, and then the waits for an answer or an event. */
  get open(): OpenEffect[] {
    if (this.stop) return [];
    const waits = this.#jobs.flatMap(({ waiting }) => (waiting ? answerableEffect(waiting) : []));
    return [...this.#live, ...waits, ...this.pending.flatMap(eventEffect)];
  }

  /** Lets every effect that has been started go on until it needs something. */
  drain(): void {
    for (let go = this.#ready.shift(); go; go = this.#ready.shift()) go();
    // A job that has asked for nothing and waits for no one is held up by a real promise.
    const adrift = this.#jobs.find((job) => !job.waiting && !this.#working.has(job));
    if (!adrift) return;
    const problem = `A schema of "${adrift.agent}" is asynchronous, so it cannot be stepped`;
    throw new AgentError('invalid_input', `${problem}. Test this call with run() and scriptedModel().`);
  }

  /** Fires the timers and timeouts of the next `ms`, in order. */
  advance(ms: number): void {
    const until = this.#now + ms;
    for (let fired = 0; !this.stop; fired++) {
      const [next] = this.#live.flatMap(({ due }) => (due && due.at <= until ? due : [])).sort((a, b) => a.at - b.at);
      if (!next) break;
      if (fired === MAX_TIMERS)
        throw new AgentError('limit_exceeded', `More than ${MAX_TIMERS} timers fire within ${ms} ms. Wait less.`);
      this.#now = next.at;
      next.fire();
      this.drain();
    }
    this.#now = until;
  }

  setTimeout(elapse: () => void, ms: number): RunningEffect {
    const agent = machineName(timersOf(this.root).at(-1)?.source);
    const at = this.#now + ms;
    const left = (): number => at - this.#now;
    const fire = (): void => {
      this.#asked.delete(timer);
      elapse();
    };
    const timer: RunningEffect = {
      get effect() {
        return { kind: 'timer', agent, name: 'timer', ms: left() } as const;
      },
      method: 'wait',
      isOver: () => false,
      due: { at, fire },
    };
    this.#asked.add(timer);
    return timer;
  }

  clearTimeout(timer: RunningEffect): void {
    this.#asked.delete(timer);
  }

  get #jobs(): Job[] {
    return [...this.turns].flatMap(({ jobs }) => [...jobs] as Job[]);
  }

  get #live(): RunningEffect[] {
    for (const asked of this.#asked) if (asked.isOver()) this.#asked.delete(asked);
    return [...this.#asked];
  }

  #end(stop: Stop): void {
    if (this.stop) return;
    for (const turn of this.turns) turn.abort();
    this.stop = this.turn ? endTurn(this.turn, this.root.getSnapshot().machine, stop) : stop;
  }

  #inspect(event: InspectionEvent): void {
    const actor = live(event.actorRef);
    if (event.type === '@xstate.actor') this.#disarm(actor);
    // An agent that begins a turn of its own is sent its first event before any of its effects starts.
    const own = event.type === '@xstate.event' && !this.turn ? findPlace(actor)?.turn : undefined;
    if (own) this.turns.add(Object.assign(own, { host: this.#host }));
  }

  /** Keeps a new actor from running the user's effects. Logic with no `start`, such as `fromTransition`, is pure. */
  #disarm(actor: LiveActor): void {
    const { logic, options } = actor;
    if (definitionOf(logic) || isEffectLogic(logic) || !logic.start) return;
    if (isMachine(logic)) {
      reportActions(actor, (type, params) => this.actions.push(params === undefined ? { type } : { type, params }));
      return;
    }
    const settle = makeInert(actor);
    this.#asked.add({
      effect: { kind: 'actor', agent: machineName(parentOf(actor)), name: actorName(actor), input: options.input },
      method: 'resolve',
      resolve: (output) => settle({ status: 'done', output }),
      reject: (error) => settle({ status: 'error', error }),
      isOver: () => !isRunning(actor),
    });
  }

  #perform(task: Task, input: unknown, job: Job): unknown {
    const { kind, name } = task;
    const given = input as CodeInput & ModelRequest & { args: Record<string, unknown> };
    const { args } = given;
    if (kind === 'tool') {
      const tool = toolOf(job.place, name);
      const parsed = parseArgs(tool, args);
      if (isThenable(parsed)) return thenable(() => {});
      // The task refuses such a call before it reaches the tool's own code.
      if (parsed.problem || !isOffered(tool, given, job.deps)) return task.run(input, job);
    }
    const by = { agent: job.agent, name };
    const effect: AskedEffect =
      kind === 'model' ? { kind, ...by, request: given } : kind === 'tool' ? { kind, ...by, args } : { kind, ...by };
    const listeners: Handlers[] = [];
    const end = (how: 0 | 1, value: unknown): void => {
      this.#asked.delete(asked);
      for (const handlers of listeners) handlers[how](value);
    };
    const asked: RunningEffect = {
      effect,
      method: kind === 'model' ? 'reply' : 'resolve',
      resolve: (value, doings = {}) => end(0, kind === 'model' ? value : codeResultOf(task, given, job, value, doings)),
      reject: (error) => end(1, error),
      isOver: () => job.ended,
      due: { at: this.#now + task.timeoutMs, fire: () => end(1, timedOut(task)) },
    };
    this.#asked.add(asked);
    this.#working.add(job);
    return thenable((...handlers) => listeners.push(handlers));
  }
}

/** What a host hands to effects in place of a promise, so that they go on within the same call. */
function thenable(then: (...handlers: Handlers) => void): PromiseLike<unknown> {
  return { then } as unknown as PromiseLike<unknown>;
}

function machineName(actor: AnyActorRef | undefined): string {
  const logic = actor && live(actor).logic;
  return isMachine(logic) ? nameOf(logic) : '';
}

/** An actor that its parent left before starting it is never stopped, so its own status does not tell. */
function isRunning(actor: AnyActorRef): boolean {
  const parent = parentOf(actor);
  if (actor.getSnapshot().status !== 'active') return false;
  return !parent || (Object.values(parent.getSnapshot().children ?? {}).includes(actor) && isRunning(parent));
}
