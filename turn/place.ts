import type { AnyActorLogic, AnyActorRef } from 'xstate';
import { type Definition, definitionOf } from '../core/definition.ts';
import { callKey } from '../core/digest.ts';
import { AgentError } from '../core/error.ts';
import type { TurnEventBody } from '../core/event.ts';
import type { Files } from '../core/files.ts';
import type { Message, Part } from '../core/message.ts';
import type { Source } from '../core/model.ts';
import type { EndedBy, Ending, Scope } from '../core/outcome.ts';
import type { Reply } from '../core/reply.ts';
import { type State, valueAfter, valueAt, type Write } from '../core/state.ts';
import { type StateShape, stateValue } from '../core/state-access.ts';
import { live, onActorEnd, parentOf } from '../xstate/actors.ts';
import type { Branch, Fork } from './journal.ts';
import { join, land } from './merge.ts';
import { Turn } from './turn.ts';

const sourceKey = (source: Source): string => callKey('source', source);
const sourceKeys = new WeakMap<Source[], Set<string>>();

/** What a machine keeps in context of the turn around it. Effects send it again whenever it may have changed. */
export interface TurnFacts {
  state: State;
  userText: string;
  /** The request, inside an agent used as a tool. */
  delegated?: string;
  written: readonly string[];
  tokens: number;
}

/** What an effect tells its chart. With none of these set, the chart carries on. */
export interface EffectOutput {
  facts?: TurnFacts;
  reply?: Reply;
  ending?: Ending;
  /** What a tool hook returned. */
  value?: unknown;
  /** The agent that a batch of calls hands the conversation to, or the event that it chose for `decide`. */
  transfer?: string;
  event?: { type: string };
  /** The first of the model's mistakes in a batch of calls. */
  mistake?: string;
  /** The tools that the model was offered, if they were not all of the agent's. */
  offered?: readonly string[];
  /** The reply asks a third time running for calls that gave the same results twice. */
  repeats?: boolean;
  /** The start of a reply that the provider has paused. */
  unfinished?: UnfinishedReply;
  /** A cache's reply, which is used if the agent's other checks pass. */
  cached?: Reply;
  /** A callback has changed the request. */
  isEdited?: boolean;
}

export interface UnfinishedReply {
  parts: readonly Part[];
  continuation: string;
}

/** What a machine has been asked to do. */
export function askedOf({ userText, delegated }: Pick<TurnFacts, 'userText' | 'delegated'>): string {
  return delegated ?? userText;
}

const PLACE = Symbol.for('agentchart.place');

type PlacedActor = AnyActorRef & { [PLACE]?: Place };

/** Where a running machine stands: its turn, its branch, and what is around it. It is derived, never saved. */
export class Place {
  readonly turn: Turn;
  readonly actor: AnyActorRef;
  readonly up: Place | undefined;
  /** Nothing for a hand-written machine. */
  readonly definition: Definition | undefined;
  readonly name: string;
  readonly path: string;
  readonly branch: Branch;
  readonly stateShape: StateShape | undefined;
  /** Its text must not reach the caller: output rules above it have yet to see it. */
  readonly muted: boolean;
  /** A hand-written parent is done with it. */
  released = false;
  /** What the caller has been streamed of the reply that is on its way. */
  shown = '';
  /** How many of the turn's sheds its request allows for. Those that a parallel branch adds would disturb its tries. */
  knownSheds: number | undefined;
  /** What its tools and steps get as `files`. It is made when the first of them runs. */
  files: Files | undefined;

  constructor(turn: Turn, actor: PlacedActor, up: Place | undefined, definition: Definition | undefined) {
    this.turn = turn;
    this.actor = actor;
    this.up = up;
    this.definition = definition;
    // A resumed root keeps the name that the run started under, or an agent would not see its own calls as made.
    const name = up || !turn.host.changed ? definition?.name : actor.id;
    this.name = definition?.kind === 'toolCall' && up ? up.name : (name ?? actor.id);
    this.path = up ? `${up.path}/${actor.id}` : actor.id;
    this.branch = up ? (up.branch.children?.get(this.path) ?? up.branch) : turn.journal.root;
    this.stateShape = this.definition?.stateShape ?? up?.stateShape;
    if (!up) turn.stateShape = this.stateShape;
    this.muted = up !== undefined && (up.muted || up.definition?.checksText === true);
    actor[PLACE] = this;
    if (!definition) onActorEnd(actor, releaseEnded);
  }

  /** Nothing may start here any more. */
  get isOver(): boolean {
    return this.released || (this.up ? this.up.isOver : this.turn.closed);
  }

  get facts(): TurnFacts {
    const { userText, usage } = this.turn.progress;
    const { branch, delegated } = this;
    const facts: TurnFacts = { state: branch.state, userText, written: branch.written, tokens: usage.totalTokens };
    if (delegated !== undefined) facts.delegated = delegated;
    return facts;
  }

  /** A call shares its branch with the machine that it delegates to, but is itself still outside. */
  get delegated(): string | undefined {
    return (this.definition?.kind === 'toolCall' ? this.up : this)?.branch.delegated;
  }

  /** It is the outermost machine of a turn that no runner owns. */
  get standsAlone(): boolean {
    return !this.up && !this.turn.host.changed;
  }

  emit(body: TurnEventBody): void {
    if (!this.turn.closed) this.turn.host.emit?.({ ...body, agent: this.name, path: this.path });
  }

  /** Gives the caller what it has not seen yet of a text that has passed its checks. */
  show(text: string, from?: EndedBy): void {
    const { shown } = this;
    this.shown = '';
    if (this.muted || text === shown) return;
    const delta = text.startsWith(shown) ? { text: text.slice(shown.length) } : { text, replaces: true as const };
    this.emit({ type: 'text-delta', ...delta, ...(from && { from }) });
  }

  /** Adds sources to the turn's result, each once. */
  cite(sources: readonly Source[]): void {
    const { progress } = this.turn;
    for (const source of sources) {
      progress.sources ??= [];
      const known = sourceKeys.get(progress.sources) ?? new Set(progress.sources.map(sourceKey));
      if (known.has(sourceKey(source))) continue;
      sourceKeys.set(progress.sources, known.add(sourceKey(source)));
      progress.sources.push(source);
      this.emit({ type: 'source', source });
    }
  }

  /** Counts and announces a model call that the rule, callback or tool `by` has made unnecessary. */
  skipCall(by: string): void {
    this.turn.count('skippedModelCalls', this.name);
    this.emit({ type: 'model-skipped', by });
  }

  say(message: Message): void {
    this.turn.journal.apply({ type: 'say', branch: this.branch.id, message });
  }

  /** Refuses writes that do not fit the state schema of a flow around it. */
  check(writes: readonly Write[]): void {
    if (!this.stateShape) return;
    for (const write of writes)
      stateValue(write.key, valueAfter(write, valueAt(this.branch.state, write.key)), this.stateShape);
  }

  write(writes: readonly Write[]): void {
    if (!writes.length) return;
    this.check(writes);
    this.settled(land(this.turn.journal, this.branch, this.turn.accept(writes)), writes);
  }

  /** Gives the child with this id a branch of its own. Call it before the child is created. */
  fork(child: string, fork?: Fork): void {
    this.turn.journal.apply({ type: 'fork', branch: this.branch.id, id: `${this.path}/${child}`, ...fork });
  }

  /** Folds in all that its children have left open, and gives the first conflict. */
  join(): AgentError | undefined {
    const { branch } = this;
    return branch.children?.size || branch.batches?.size ? join(this.turn.journal, branch, this.path) : undefined;
  }

  /**
   * Stops what is still at work below this machine, and folds in what it did. Gives the first conflict. A hand-written
   * parent may run children side by side and stop them at any moment, so each of ours has a branch until then.
   */
  release(): AgentError | undefined {
    if (this.released) return undefined;
    this.released = true;
    const { turn, branch, up, path } = this;
    for (const job of turn.jobs) if (job.place.isOver) job.stop();
    return join(turn.journal, up && !up.definition ? up.branch : branch, path);
  }

  /** Follows a change of state: announces it, or throws its conflict. */
  settled(conflict: AgentError | undefined, writes: readonly Write[] = []): void {
    if (conflict) throw conflict;
    if (this.turn.host.emit)
      this.emit({ type: 'state', state: this.branch.state, keys: [...new Set(writes.map(({ key }) => key))] });
  }

  /** How many machines outward an ending of `scope` reaches. Refuses a scope with nothing around it to end. */
  reach(scope: Scope, by: string): number {
    if (scope === 'agent') return 0;
    if (scope === 'run') return Number.POSITIVE_INFINITY;
    let depth = 0;
    let place: Place | undefined = this;
    // A hand-written machine, in the turn or around it, may honour any scope.
    for (; place.definition && place.definition.kind !== scope; depth++) {
      if (!place.up && parentOf(place.actor)) break;
      place = place.up;
      if (!place) throw noScope(scope, by, this.name);
    }
    return depth;
  }
}

/** Releases a hand-written machine, or a child of one, that has ended, failed or been stopped. */
function releaseEnded(actor: PlacedActor): void {
  const place = actor[PLACE];
  if (!place?.up || (place.definition && place.up.definition) || place.turn.closed) return;
  if (actor.getSnapshot()?.error?.code === 'callback_failed') place.turn.progress.refused = true;
  const conflict = place.release();
  place.turn.conflict ??= conflict;
}

export function noScope(scope: Scope, by: string, agent: string): AgentError {
  const problem = `"${by}" in "${agent}" ends the ${scope}, but there is no ${scope} around "${agent}"`;
  return new AgentError('invalid_scope', `${problem}. Put it in one, or end "agent" or "run".`);
}

/** The place of an actor that is part of a turn. */
export function findPlace(actor: AnyActorRef): Place | undefined {
  const placed: PlacedActor = actor;
  if (placed[PLACE]) return placed[PLACE];
  const parent = parentOf(actor);
  const up = parent && findPlace(parent);
  // A runner hands its turn over as part of the clock, the one option that is in place before the context is made.
  const { clock, logic }: { clock: { turn?: Turn }; logic: AnyActorLogic } = live(actor);
  const turn = up?.turn ?? clock.turn;
  return turn && new Place(turn, actor, up, definitionOf(logic));
}

/** The place of a machine in mid-transition. Stepped purely, by `xstate/graph` say, it gets a turn that nothing reads. */
export function placeFor(actor: AnyActorRef, definition?: Definition): Place {
  return findPlace(actor) ?? new Place(new Turn({ state: {}, history: [] }), actor, undefined, definition);
}

/** The place of the machine that has started an effect. */
export function placeOf(actor: AnyActorRef): Place {
  const place = findPlace(actor);
  if (place) return place;
  const problem = 'This snapshot holds no transcript, since it was not taken from an outermost agent or workflow';
  throw new AgentError('invalid_input', `${problem}. Use createRunner with a store to resume a run.`);
}
