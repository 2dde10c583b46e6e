import type { AnyEventObject, AnyStateMachine, SnapshotFrom } from 'xstate';
import { demandOptions } from '../../core/definition.ts';
import { AgentError } from '../../core/error.ts';
import type { UserMessage } from '../../core/message.ts';
import type { Answer } from '../../core/outcome.ts';
import type { StateOf } from '../../machines/types.ts';
import type { ResultOf } from '../../runner/run.ts';
import { noteRun } from '../runs.ts';
import { errorOf, isFailure, type ModelReply, responseTo } from '../scripted-reply.ts';
import { copyOf, type Trail } from '../trail.ts';
import type { AskedAction, CodeDoings } from './code-results.ts';
import type { AskedEffect, WhichEffect } from './effects.ts';
import { type GivenOptions, SteppedSession } from './session.ts';

export type { AskedAction, AskedEffect, GivenOptions };

type StepperInput = (session: SteppedSession) => void;

/** A session that has been given some inputs, and the source of its random numbers. */
interface LiveSession {
  session: SteppedSession;
  random(): number;
}

const WHICH = ['agent', 'nth'];

/**
 * Starts a flow on a message and runs it until it needs something. No model, tool, step, callback or timer runs: the
 * test says how each comes out. A hand-written machine that is given no message runs as under `createActor`.
 */
export function given<M extends AnyStateMachine>(
  flow: M,
  message?: UserMessage,
  options: GivenOptions<StateOf<M>> = {},
): Stepper<M> {
  demandOptions(options, ['state', 'history', 'limits', 'input', 'userId', 'deps'], 'given');
  const start = (): LiveSession => {
    const random = seeded();
    return { random, session: withRandom(random, () => new SteppedSession(flow, message, options as GivenOptions)) };
  };
  return new Stepper(start, [], start(), 0, 0);
}

/**
 * A flow at rest. It never changes: each method gives the next stepper, so one can be continued in several ways.
 * Answering what is not being waited for throws, and says what is.
 */
export class Stepper<M extends AnyStateMachine = AnyStateMachine> {
  /** The active states as `machine.state`, the outermost first. */
  readonly states: string[];
  /** The guards that the latest input made fire, in order. */
  readonly guards: string[];
  /** What is being waited for. */
  readonly effects: AskedEffect[];
  /** The custom actions of hand-written machines that the latest input asked for. They are not run. */
  readonly actions: AskedAction[];
  /** What `runner.run` would resolve with, once the turn has ended or paused. */
  readonly result: ResultOf<M> | undefined;
  /** What `run` would reject with. */
  readonly error: AgentError | undefined;
  /** XState's snapshot of the outermost machine. */
  readonly snapshot: SnapshotFrom<M>;
  /** What the turn has been through. */
  readonly trail: Trail;
  /** The model calls that the turn has asked for, by agent. */
  readonly modelCalls: Record<string, number> = {};
  readonly #description: string;
  readonly #start: () => LiveSession;
  readonly #inputs: readonly StepperInput[];
  /** The first stepper that is made from this one takes over its session. Any other starts a new one and repeats the inputs. */
  #live: LiveSession | undefined;

  constructor(
    start: () => LiveSession,
    inputs: readonly StepperInput[],
    live: LiveSession,
    movesBefore: number,
    actionsBefore: number,
  ) {
    const { session } = live;
    const { trail, open, actions, root, turns } = session.simulation;
    this.states = session.states;
    this.guards = trail.moves.slice(movesBefore).flatMap(({ guard }) => guard ?? []);
    this.effects = open.map(({ effect }) => effect);
    this.actions = actions.slice(actionsBefore);
    this.result = session.result as ResultOf<M> | undefined;
    this.error = session.error;
    this.snapshot = root.getSnapshot();
    this.trail = copyOf(trail);
    for (const [agent, { modelCalls }] of [...turns].flatMap(({ progress }) => Object.entries(progress.usage.byAgent)))
      this.modelCalls[agent] = (this.modelCalls[agent] ?? 0) + modelCalls;
    noteRun({ flow: root.getSnapshot().machine, trail: this.trail, result: this.result, error: this.error });
    this.#description = session.describe();
    this.#start = start;
    this.#inputs = inputs;
    this.#live = live;
  }

  /** The model gives text, calls or an error. */
  reply(reply: ModelReply, which: WhichEffect = {}): Stepper<M> {
    demandOptions(which, WHICH, 'reply');
    return this.#next((session) => {
      const call = session.find({ method: 'reply', ...which });
      if (isFailure(reply)) call.reject?.(errorOf(reply));
      else call.resolve?.(responseTo(reply));
    });
  }

  /** The tool, job, step, callback or hand-written machine's actor with this name gives `value`. A job has its tool's name. */
  resolve(name: string, value?: unknown, options: CodeDoings<StateOf<M>> & WhichEffect = {}): Stepper<M> {
    demandOptions(options, [...WHICH, 'state', 'ends', 'blocks', 'reply'], 'resolve');
    if (options.reply !== undefined && !options.ends && !options.blocks)
      throw new AgentError('invalid_input', '`reply` is the answer of an ending, so it needs `ends` or `blocks`.');
    return this.#next((session) =>
      session.find({ ...options, method: 'resolve', name }).resolve?.(value, options as CodeDoings),
    );
  }

  /** The tool, job, step, callback or actor with this name fails. A string is the message of an `Error`. */
  reject(name: string, error: unknown, which: WhichEffect = {}): Stepper<M> {
    demandOptions(which, WHICH, 'reject');
    const thrown = typeof error === 'string' ? new Error(error) : error;
    return this.#next((session) => session.find({ ...which, method: 'resolve', name }).reject?.(thrown));
  }

  /** A person approves the call of a tool, with other arguments if `args` is given. */
  approve(tool?: string, options: WhichEffect & { args?: Record<string, unknown> } = {}): Stepper<M> {
    demandOptions(options, [...WHICH, 'args'], 'approve');
    const answer: Answer = { approved: true, args: options.args };
    return this.#next((session) => session.find({ ...options, method: 'approve', name: tool }).decide?.(answer));
  }

  /** A person denies the call of a tool. */
  deny(tool?: string, options: WhichEffect & { reason?: string } = {}): Stepper<M> {
    demandOptions(options, [...WHICH, 'reason'], 'deny');
    const answer: Answer = { approved: false, reason: options.reason };
    return this.#next((session) => session.find({ ...options, method: 'approve', name: tool }).decide?.(answer));
  }

  /** The user, or whoever it is `answeredBy`, answers an `ask`. */
  answer(value: unknown, which: WhichEffect = {}): Stepper<M> {
    demandOptions(which, WHICH, 'answer');
    return this.#next((session) => session.find({ ...which, method: 'answer' }).resolve?.(value));
  }

  /** Time passes: `ms`, or else up to the next timer. Calls that outlast their `timeoutMs` time out. */
  wait(ms?: number): Stepper<M> {
    if (ms !== undefined && !(ms >= 0 && Number.isFinite(ms)))
      throw new AgentError('invalid_input', `wait takes milliseconds from 0 up, not ${ms}.`);
    const timers = this.effects.flatMap((effect) => (effect.kind === 'timer' ? effect.ms : []));
    if (ms === undefined && !timers.length) throw new AgentError('not_pending', `No timer is running. ${this}`);
    return this.#next((session) => session.simulation.advance(ms ?? Math.min(...timers)));
  }

  /** A hand-written machine, at any depth, gets an event of its own. */
  send(event: AnyEventObject): Stepper<M> {
    if (typeof event?.type !== 'string')
      throw new AgentError('invalid_input', "An event is an object: { type: 'go' }.");
    return this.#next((session) => session.send(event));
  }

  /** The user starts the next turn, with the history and state that this one left. */
  say(message: UserMessage): Stepper<M> {
    return this.#next((session) => session.nextTurn(message));
  }

  /** What it waits for, and the path that it has taken. */
  toString(): string {
    return this.#description;
  }

  #next(input: StepperInput): Stepper<M> {
    const live = this.#live ?? this.#inputs.reduce(play, this.#start());
    this.#live = undefined;
    const { simulation } = live.session;
    const before = [simulation.trail.moves.length, simulation.actions.length] as const;
    play(live, input);
    const [moves, actions] = live.session.simulation === simulation ? before : [0, 0];
    return new Stepper(this.#start, [...this.#inputs, input], live, moves, actions);
  }
}

function play(live: LiveSession, input: StepperInput): LiveSession {
  withRandom(live.random, () => {
    input(live.session);
    live.session.simulation.drain();
  });
  return live;
}

/** Ids and the jitter of retries come from `Math.random`, so it is replaced for the length of one synchronous call. */
function withRandom<T>(random: () => number, work: () => T): T {
  const original = Math.random;
  Math.random = random;
  try {
    return work();
  } finally {
    Math.random = original;
  }
}

/** The Lehmer generator. */
function seeded(): () => number {
  const modulus = 2 ** 31 - 1;
  let seed = 1;
  return () => {
    seed = (seed * 48_271) % modulus;
    return seed / modulus;
  };
}
