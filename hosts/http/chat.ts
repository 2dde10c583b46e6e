import { isRecord } from '../../core/json.ts';
import type { Part } from '../../core/message.ts';
import type { Answer } from '../../core/outcome.ts';
import type { Runner } from '../../runner/runner.ts';
import type { Session } from '../../runner/sessions.ts';
import { notPending, Refusal } from './failure.ts';
import {
  answersToGive,
  idOfPlainMessage,
  type KnownThread,
  type MessageToRun,
  messageToRun,
  turnToReplay,
  uploadIn,
} from './intent.ts';
import { LiveTurn } from './live-turn.ts';
import { LiveTurns } from './live-turns.ts';
import type { HandlerSettings } from './options.ts';
import { polling } from './polling.ts';
import type { ChatEvent, ChatRequest, ChatTurn, Send } from './protocol.ts';
import { Relay } from './relay.ts';
import { relayRun } from './relay-run.ts';
import { retell, retellToolWork, standingOf } from './retell.ts';
import { withoutShown } from './shown-text.ts';
import { stopElsewhere } from './stop-requests.ts';
import { type StoredTurn, storedTurns } from './stored-turn.ts';
import type { Thread } from './thread.ts';
import { chatParts } from './uploads.ts';
import type { View } from './view.ts';

/** Sends the events of one response. `left` is aborted if the client disconnects. */
export type Feed = (send: Send, left: AbortSignal) => Promise<void>;

/** Runs the turns of every thread, whatever the protocol, and tells clients of them. */
export class Chat {
  readonly #runner: Runner;
  readonly #settings: HandlerSettings;
  readonly #view: View;
  readonly #live: LiveTurns;

  constructor(runner: Runner, settings: HandlerSettings, view: View) {
    this.#runner = runner;
    this.#settings = settings;
    this.#view = view;
    this.#live = new LiveTurns(runner, settings);
  }

  /** Does what a POST asks for: runs a message, answers waits, or gives the rest of a turn. */
  async respond(thread: Thread, request: ChatRequest): Promise<Feed> {
    const { sessionId, userId } = thread;
    // Most requests bring a new message, and need no copy of a history that may be long.
    const id = idOfPlainMessage(request, this.#settings);
    const isNew = id !== undefined && !(await this.#runner.hasMessage(sessionId, id, { userId }));
    const session = isNew ? undefined : await this.#session(thread);
    const known = this.#known(thread, session);
    const message = messageToRun(request, known, this.#settings);
    if (message?.replaces !== undefined && known.live.length) {
      await this.#live.stop(sessionId);
      return this.respond(thread, request);
    }
    if (message) return this.#feed(thread, request, this.#run(thread, message));
    const answers = await answersToGive(request, known, userId, this.#settings);
    const latest = known.stored.at(-1);
    if (answers === 'give up') await this.#runner.abandon(sessionId, { userId });
    else if (latest && Object.keys(answers).length)
      return this.#feed(thread, request, this.#resume(thread, latest, answers));
    if (isEmpty(known, session)) throw notPending();
    const turnId = turnToReplay(request, known);
    return (send, left) => this.#replay(thread, turnId, withoutShown(request.shown, send), left);
  }

  /** The latest turn from its start. Gives nothing if the thread has no turn. */
  async catchUp(thread: Thread): Promise<Feed | undefined> {
    const session = await this.#session(thread);
    if (isEmpty(this.#known(thread, session), session)) return undefined;
    return (send, left) => this.#replay(thread, undefined, send, left);
  }

  /** Stops whatever runs on a thread, in any process, and waits until it has been saved. */
  async stop(thread: Thread): Promise<void> {
    const { sessionId, userId } = thread;
    await this.#live.stop(sessionId);
    const { status } = (await this.#session(thread)) ?? {};
    if (status === 'interrupted') await this.#runner.abandon(sessionId, { userId });
    if (status === 'running' && !(await stopElsewhere(this.#runner, sessionId)))
      throw new Refusal(409, 'still_running', 'The turn could not be stopped. Try again.');
  }

  /** A thread as its user may see it. One that does not exist is empty. */
  async history(thread: Thread): Promise<{ turns: ChatTurn[]; status: Session['status']; state?: object }> {
    const session = await this.#session(thread);
    const { stored, live } = this.#known(thread, session);
    const turns = new Map<string, ChatTurn>();
    for (const turn of stored) {
      const events: ChatEvent[] = [];
      const isOver = !turn.isLatest || session?.status === 'idle' || session?.status === 'paused';
      this.#retell(thread, turn, (event) => events.push(event), isOver);
      turns.set(turn.id, { id: turn.id, parts: chatParts(thread, turn), events });
    }
    for (const turn of live) turns.set(turn.id, { id: turn.id, parts: chatParts(thread, turn), events: turn.events });
    const status = live.length ? 'running' : (session?.status ?? 'idle');
    const state = isRecord(session?.state) ? this.#view.stateOf(session.state) : undefined;
    return { turns: [...turns.values()], status, state };
  }

  /** A file that the user has sent, by the query of its link. */
  async upload(thread: Thread, query: URLSearchParams): Promise<Part | undefined> {
    return uploadIn(this.#known(thread, await this.#session(thread)), query);
  }

  #session({ sessionId, userId }: Thread): Promise<Session<unknown> | undefined> {
    return this.#runner.getSession(sessionId, { userId });
  }

  #known({ sessionId }: Thread, session: Session<unknown> | undefined): KnownThread {
    return { stored: storedTurns(session), live: this.#live.of(sessionId), pending: session?.pending ?? [] };
  }

  #run(thread: Thread, { id, parts, replaces, retries }: MessageToRun): LiveTurn {
    const { sessionId, userId } = thread;
    const live = new LiveTurn(id, parts);
    const relay = new Relay(id, thread, this.#view, live.push);
    if (retries) retellToolWork(retries, relay);
    const { signal } = live.stopper;
    const events = this.#runner.stream(parts, { sessionId, userId, signal, messageId: id, replaces });
    this.#live.add(sessionId, live, relayRun(events, relay, this.#settings.onError));
    return live;
  }

  #resume(thread: Thread, turn: StoredTurn, answers: Record<string, Answer> = {}): LiveTurn {
    const { sessionId, userId } = thread;
    const live = new LiveTurn(turn.id, turn.parts, Object.keys(answers));
    // A client that reconnects is sent the turn from its start.
    const relay = new Relay(turn.id, thread, this.#view, live.push);
    retell(turn, relay, this.#view);
    relay.showWaitingCalls(turn.pending);
    live.markResumption();
    // A run that goes on after a crash cannot be stopped, since it may be acting on someone else's answer.
    const signal = live.answered.length ? live.stopper.signal : undefined;
    const events = this.#runner.resumeStream(sessionId, answers, { userId, signal });
    this.#live.add(sessionId, live, relayRun(events, relay, this.#settings.onError, turn.pending));
    return live;
  }

  /** The response to the request that has started or resumed a turn. */
  #feed(thread: Thread, { shown }: ChatRequest, live: LiveTurn): Feed {
    return async (send, left) => {
      send({ type: 'start', turnId: live.id });
      if (await this.#follow(thread, live, live.newEvents, send, left)) return;
      await this.#replay(thread, live.id, withoutShown(shown, send), left);
    };
  }

  /** Sends the backlog and then the rest of a live turn. Gives `false` if another request turned out to have run it. */
  async #follow(
    { sessionId }: Thread,
    live: LiveTurn,
    backlog: ChatEvent[],
    send: Send,
    left: AbortSignal,
  ): Promise<boolean> {
    for (const event of backlog) send(event);
    const isDone = await live.follow(send, left);
    if (left.aborted && this.#settings.stopOnDisconnect && !live.isFollowed) await this.#live.stop(sessionId, [live]);
    return isDone;
  }

  /**
   * Sends the turn with this id, or else the latest, from its start. It follows a turn that runs here, waits for one
   * that runs elsewhere, and goes on with one whose process has died.
   */
  async #replay(thread: Thread, turnId: string | undefined, send: Send, left: AbortSignal): Promise<void> {
    if (turnId) send({ type: 'start', turnId });
    for await (const _ of polling(left)) {
      const session = this.#live.find(thread.sessionId, turnId) ? undefined : await this.#session(thread);
      const turn = storedTurns(session).findLast(({ id }) => turnId === undefined || id === turnId);
      const status = turn?.isLatest === false ? 'idle' : session?.status;
      let live = this.#live.find(thread.sessionId, turnId);
      if (turn && status === 'interrupted') live ??= this.#resume(thread, turn);
      if (!live && status === 'running') continue;
      send({ type: 'start', turnId: (live ?? turn)?.id ?? '' });
      if (!live) return turn ? this.#retell(thread, turn, send) : send({ type: 'end' });
      if (await this.#follow(thread, live, live.events, send, left)) return;
    }
  }

  #retell(thread: Thread, turn: StoredTurn, send: Send, isOver = true): void {
    const relay = new Relay(turn.id, thread, this.#view, send);
    retell(turn, relay, this.#view);
    if (isOver) relay.end(standingOf(turn));
  }
}

function isEmpty({ stored, live }: KnownThread, session: Session<unknown> | undefined): boolean {
  return !stored.length && !live.length && session?.status !== 'running';
}
