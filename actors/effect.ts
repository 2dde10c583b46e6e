import type { ActorLogic, AnyActorLogic, AnyActorRef, AnyEventObject, Snapshot } from 'xstate';
import { AgentError } from '../core/error.ts';
import type { Files } from '../core/files.ts';
import type { Pending } from '../core/outcome.ts';
import { type Deps, isThenable, type Task, timedOut } from '../core/task.ts';
import { TurnFiles } from '../turn/files.ts';
import { type EffectOutput, type Place, placeOf } from '../turn/place.ts';
import { type Memo, newId, type RunningJob, type TaskCall, type Wait } from '../turn/turn.ts';
import { parentOf } from '../xstate/actors.ts';

type EffectSnapshot<Input, Output> = Snapshot<Output> &
  ({ status: 'active'; input: Input } | { status: 'done' | 'error' | 'stopped'; input: undefined });

/** A stub from `provide`, as a function. */
export type StubCode = (input: unknown, signal: AbortSignal) => Promise<unknown>;

/** The part of an effect that leaves the charts. */
interface OutsideWork {
  task?: Task;
  /** Gives the same effect with other code in place of the model, tool, step or callback. */
  withCode?(code: StubCode): AnyActorLogic;
}

/** Actor logic that does one thing for the machine that starts it. */
export type Effect<Input, Output = EffectOutput> = ActorLogic<EffectSnapshot<Input, Output>, AnyEventObject, Input> &
  OutsideWork;

type Distribute<T, K extends PropertyKey> = T extends unknown ? Omit<T, K> : never;

const JOB = Symbol('job');
type Working = AnyActorRef & { [JOB]?: RunningJob };

/**
 * Like `fromPromise`, but its work is part of the turn: it is saved before it starts, can time out or wait for a
 * person, and pays for an abort signal only if one is used. A restored effect starts again from its input.
 */
export function effect<Input, Output = EffectOutput>(
  start: (job: Job<Input, Output>) => void,
  { task, withCode }: OutsideWork = {},
): Effect<Input, Output> {
  return {
    task,
    withCode,
    getInitialSnapshot: (_, input) => ({ status: 'active', output: undefined, error: undefined, input }),
    start(snapshot, { self }) {
      if (snapshot.status !== 'active') return;
      const job = new Job<Input, Output>(self, snapshot.input);
      const working: Working = self;
      working[JOB] = job;
      if (job.place.isOver) job.stop();
      job.attempt(start, job);
    },
    transition(snapshot, event, { self }) {
      if (snapshot.status !== 'active') return snapshot;
      if (event.type === 'effect.done')
        return { status: 'done', output: event.output, error: undefined, input: undefined };
      if (event.type === 'effect.failed')
        return { status: 'error', output: undefined, error: event.error, input: undefined };
      if (event.type !== 'xstate.stop') return snapshot;
      const working: Working = self;
      working[JOB]?.stop();
      return { status: 'stopped', output: undefined, error: undefined, input: undefined };
    },
    getPersistedSnapshot: (snapshot) => snapshot,
  };
}

export function isEffectLogic(logic: AnyActorLogic): logic is AnyActorLogic & OutsideWork {
  return 'task' in logic;
}

export function isEffect(actor: AnyActorRef): boolean {
  return JOB in actor;
}

/** One run of an effect. Once it has ended or been stopped, nothing that it was waiting for is acted on. */
export class Job<Input = unknown, Output = never> implements TaskCall {
  readonly input: Input;
  /** The place of the machine that started it. */
  readonly place: Place;
  onText: TaskCall['onText'];
  onEnd: (() => void) | undefined;
  /** Called when it is stopped, or times out, while its task is under way. `outcome` may still settle. */
  onAbandoned: ((outcome: PromiseLike<unknown>, reason: AgentError | undefined) => void) | undefined;
  waiting: Wait | undefined;
  ended = false;
  readonly #self: AnyActorRef;
  #controller: AbortController | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #outcome: PromiseLike<unknown> | undefined;
  #aborted: AgentError | true | undefined;

  constructor(self: AnyActorRef, input: Input) {
    this.#self = self;
    this.input = input;
    this.place = placeOf(parentOf(self) ?? self);
    this.place.turn.jobs.add(this);
  }

  get agent(): string {
    return this.place.name;
  }

  get path(): string {
    return this.place.path;
  }

  get deps(): Deps {
    return this.place.turn.deps;
  }

  get files(): Files {
    this.place.files ??= new TurnFiles(this.place);
    return this.place.files;
  }

  report(progress: { tool: string; callId?: string; data: unknown }): void {
    if (!this.ended) this.place.emit({ type: 'progress', ...progress, tool: progress.tool || this.agent });
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#aborted) this.#abort(this.#aborted);
    return this.#controller.signal;
  }

  /** A note that is saved with the run, from which a restored job knows whether it had started or was waiting. */
  get memo(): Memo | undefined {
    return this.place.turn.progress.memos?.[`${this.path}/${this.#self.id}`];
  }

  set memo(memo: Memo | undefined) {
    const { progress } = this.place.turn;
    const key = `${this.path}/${this.#self.id}`;
    if (memo) progress.memos = Object.assign(progress.memos ?? {}, { [key]: memo });
    else delete progress.memos?.[key];
  }

  /** Calls `step` unless the job has ended, and fails the job if it throws. */
  attempt<T>(step: (value: T) => void, value: T): void {
    if (this.ended) return;
    try {
      step(value);
    } catch (error) {
      this.fail(error);
    }
  }

  /** Calls `step` once the run is saved. That is never in the same tick, so a sibling that ends the run can stop it first. */
  whenReady(step: () => void): void {
    const { turn } = this.place;
    turn.step();
    turn.host.ready().then(() => this.attempt(step, undefined));
  }

  /** Runs a task through the host, and calls one of the two handlers once. */
  perform<I, O>(task: Task<I, O>, input: I, onValue: (value: O) => void, onError: (error: unknown) => void): void {
    let result: O | PromiseLike<O>;
    try {
      result = this.#run(task, input) as O | PromiseLike<O>;
    } catch (error) {
      this.#settle(onError, error);
      return;
    }
    if (!isThenable(result)) {
      this.#settle(onValue, result);
      return;
    }
    result.then(
      (value) => this.#settle(onValue, value),
      (error) => this.#settle(onError, error),
    );
    this.#outcome = result;
    if (this.ended) this.#abandon(undefined);
    else if (!this.place.turn.host.perform)
      this.#timer = setTimeout(() => this.#timeOut(task, onError), task.timeoutMs);
  }

  /** Stops working until someone answers. The id of the wait survives a restart. */
  wait(what: Distribute<Pending, 'id' | 'agent'>, { check, screen }: Omit<Wait, 'pending'>, id?: string): void {
    const { host } = this.place.turn;
    if (!host.changed) {
      throw new AgentError(
        'invalid_input',
        `"${this.agent}" has to wait for a person, which needs a runner. Use createRunner.`,
      );
    }
    const { memo } = this;
    const waitId = id ?? (typeof memo === 'object' && 'waitId' in memo ? memo.waitId : newId('wait'));
    this.memo = { waitId };
    this.waiting = {
      pending: { id: waitId, agent: this.agent, ...what },
      screen,
      check: (answer) => {
        const take = check(answer);
        return () => {
          this.waiting = undefined;
          this.memo = undefined;
          this.attempt(take, undefined);
        };
      },
    };
    host.changed();
  }

  done(output: Output): void {
    if (this.#end()) this.#self.send({ type: 'effect.done', output });
  }

  fail(error: unknown): void {
    if (this.#end()) this.#self.send({ type: 'effect.failed', error });
  }

  stop(reason?: AgentError): void {
    if (!this.#end()) return;
    this.#abandon(reason);
    this.#abort(reason ?? true);
  }

  #run(task: Task, input: unknown): unknown {
    const { perform, around } = this.place.turn.host;
    const run = (): unknown => (perform ? perform(task, input, this) : task.run(input, this));
    return around ? around(run, task, input, this) : run();
  }

  #settle<T>(handler: (value: T) => void, value: T): void {
    this.#clearTimer();
    this.#outcome = undefined;
    if (!this.#aborted) this.attempt(handler, value);
  }

  #timeOut(task: Task, onError: (error: unknown) => void): void {
    const error = timedOut(task);
    this.#abandon(error);
    this.#abort(error);
    this.attempt(onError, error);
  }

  #clearTimer(): void {
    if (this.#timer) clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #abandon(reason: AgentError | undefined): void {
    if (this.#outcome) this.onAbandoned?.(this.#outcome, reason);
    this.#outcome = undefined;
  }

  #abort(reason: AgentError | true): void {
    this.#aborted ??= reason;
    this.#controller?.abort(this.#aborted === true ? undefined : this.#aborted);
  }

  #end(): boolean {
    if (this.ended) return false;
    this.ended = true;
    this.#clearTimer();
    const { turn } = this.place;
    turn.jobs.delete(this);
    // A check that was cut off has not passed, so its memo stays.
    if (turn.progress.memos && this.memo !== 'checking') this.memo = undefined;
    turn.host.changed?.();
    this.onEnd?.();
    return true;
  }
}
