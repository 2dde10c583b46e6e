import type { AnyActorRef, AnyEventObject, AnyMachineSnapshot, AnyStateMachine } from 'xstate';
import { definitionOf, isMachine } from '../../core/definition.ts';
import { AgentError, listed } from '../../core/error.ts';
import { importedHistory, userParts } from '../../core/history.ts';
import { thawed } from '../../core/json.ts';
import type { Limits } from '../../core/limits.ts';
import type { Message, UserMessage } from '../../core/message.ts';
import type { Result } from '../../core/outcome.ts';
import { NO_STATE, type State, withWrites } from '../../core/state.ts';
import { givenWrites } from '../../core/state-access.ts';
import type { Deps } from '../../core/task.ts';
import { describePath } from '../../inspect/trace.ts';
import { rootOf } from '../../runner/root.ts';
import { deliver, limitsOf } from '../../runner/settings.ts';
import { beginTurn } from '../../turn/start.ts';
import { Turn } from '../../turn/turn.ts';
import { type LiveActor, live } from '../../xstate/actors.ts';
import { labelOf, leavesOf } from '../state-names.ts';
import { describeEffect, type OpenEffect, pick, type WantedEffect } from './effects.ts';
import { Simulation } from './simulation.ts';

/** What the first turn starts with, as for `run`. */
export interface GivenOptions<S = State> {
  state?: Partial<S>;
  history?: readonly Message[];
  limits?: Partial<Limits>;
  userId?: string;
  /** What instructions and a tool's `when` get as `deps`. */
  deps?: Deps;
  /** For a hand-written machine. Default: `{ message, state }`, as a runner gives it. */
  input?: unknown;
}

/** The turns of one stepped conversation, and where the latest stands. */
export class SteppedSession {
  simulation: Simulation;
  readonly #flow: AnyStateMachine;
  readonly #options: GivenOptions;

  constructor(flow: AnyStateMachine, message: UserMessage | undefined, options: GivenOptions) {
    const { name } = rootOf(flow);
    const definition = definitionOf(flow);
    if (definition && message === undefined)
      throw new AgentError('invalid_input', `"${name}" needs the user's message: given(flow, 'Hello').`);
    this.#flow = flow;
    this.#options = options;
    const state = withWrites(NO_STATE, givenWrites(options.state ?? {}, definition?.stateShape));
    this.simulation = this.#begin(message, state, importedHistory(options.history ?? []));
  }

  /** The active states of every running machine, the outermost first. */
  get states(): string[] {
    return machinesAt(this.simulation.root).flatMap((actor) => leavesOf(actor.getSnapshot()).map(labelOf));
  }

  /** What `runner.run` would resolve with, if the turn has ended or paused. */
  get result(): Result | undefined {
    const { turn, stop, pending, isPaused } = this.simulation;
    if (!turn || (stop ? stop.type !== 'ended' : !isPaused)) return undefined;
    const result = deliver(turn, stop ?? { type: 'paused', checkpoint: { pending } }, undefined);
    return { ...result, usage: thawed(result.usage) };
  }

  /** What `run` would reject with. */
  get error(): AgentError | undefined {
    const { turn, stop } = this.simulation;
    return stop && 'error' in stop ? Object.assign(stop.error, { result: turn?.report() }) : undefined;
  }

  find(wanted: WantedEffect): OpenEffect {
    return pick(this.simulation.open, wanted, () => this.describe());
  }

  nextTurn(message: UserMessage): void {
    const { turn, stop } = this.simulation;
    if (!turn || !stop)
      throw new AgentError('invalid_input', `A new message needs the turn to end. ${this.describe()}`);
    const { state, messages } = turn.report();
    this.simulation = this.#begin(message, withWrites(NO_STATE, givenWrites(state)), [...turn.history, ...messages]);
  }

  /** Gives an event to the outermost hand-written machine that takes it now, or else to one that knows it. */
  send(event: AnyEventObject): void {
    const running = machinesAt(this.simulation.root).filter(
      (actor) => !definitionOf(actor.logic) && actor.getSnapshot().status === 'active',
    );
    const eventsOf = ({ logic }: LiveActor): string[] => (isMachine(logic) ? logic.events : []);
    const fits = (type: string): boolean =>
      type.endsWith('*') ? event.type.startsWith(type.slice(0, -1)) : type === event.type;
    const knowing = running.filter((actor) => eventsOf(actor).some(fits));
    const target = knowing.length > 1 ? knowing.find((actor) => actor.getSnapshot().can(event)) : undefined;
    if (!knowing.length) {
      const known = listed(new Set(running.flatMap(eventsOf).filter((type) => !type.startsWith('xstate.'))));
      const problem = `No running machine has an event "${event.type}". Their events: ${known}`;
      throw new AgentError('not_pending', `${problem}. ${this.describe()}`);
    }
    (target ?? knowing[0])?.send(event);
  }

  /** Says what is being waited for, and the path that led there. */
  describe(): string {
    const { open, stop, root, trail } = this.simulation;
    let now = `It waits for:${open.map((one) => `\n  ${describeEffect(one)}`).join('')}`;
    if (stop && 'error' in stop) now = `The run has failed: ${stop.error.message}`;
    else if (root.getSnapshot().status !== 'active') now = 'The run has ended.';
    else if (!open.length) now = 'It waits for an event: .send(…)';
    return `${now}\n${describePath(trail.moves)}`;
  }

  #begin(message: UserMessage | undefined, state: State, history: readonly Message[]): Simulation {
    const { input, limits, userId, deps } = this.#options;
    if (message === undefined) return new Simulation(this.#flow, undefined, input);
    const turn = new Turn({ state, history, userId, deps, limits: limitsOf({ limits }) });
    beginTurn(turn, userParts(message));
    return new Simulation(this.#flow, turn, input ?? { message: turn.progress.userText, state });
  }
}

function machinesAt(actor: AnyActorRef): LiveActor[] {
  if (!isMachine(live(actor).logic)) return [];
  const { children = {}, status }: AnyMachineSnapshot = actor.getSnapshot();
  const running = Object.values<AnyActorRef>(children).filter((child) => child?.getSnapshot().status === 'active');
  return [live(actor), ...(status === 'active' ? running.flatMap(machinesAt) : [])];
}
