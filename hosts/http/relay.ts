import type { TurnEvent } from '../../core/event.ts';
import type { FileRef } from '../../core/files.ts';
import { isRecord, sameJson } from '../../core/json.ts';
import type { Source } from '../../core/model.ts';
import type { Pending } from '../../core/outcome.ts';
import type { State } from '../../core/state.ts';
import type { ChatEnd, ChatEvent, Send } from './protocol.ts';
import type { Thread } from './thread.ts';
import { type View, WAITING } from './view.ts';
import { isUserWait } from './waits.ts';

type EventOf<T> = Extract<TurnEvent, { type: T }>;

/** Where a turn stands when a response ends. */
export interface Standing extends Pick<ChatEnd, 'result' | 'failure'> {
  pending?: readonly Pending[];
  state?: unknown;
}

/** Retells one turn as chat events, leaving out what the client may not see. The turn may be running or stored. */
export class Relay {
  readonly #turnId: string;
  readonly #thread: Thread;
  readonly #view: View;
  readonly #send: Send;
  /** By path: the id of the text that is being written, and of the reply that the next call belongs to. */
  readonly #writing = new Map<string, string>();
  readonly #replies = new Map<string, string>();
  /** By call id: the tools of the calls that have been shown without a result. */
  readonly #openCalls = new Map<string, string>();
  readonly #heldBack: EventOf<'text-delta'>[] = [];
  readonly #attached = new Set<string>();
  #state: State | undefined;

  constructor(turnId: string, thread: Thread, view: View, send: Send) {
    this.#turnId = turnId;
    this.#thread = thread;
    this.#view = view;
    this.#send = send;
  }

  /** Takes an event of a running turn. */
  event(event: TurnEvent): void {
    if (event.type === 'source') this.attach([event.source]);
    else if (event.type === 'file') this.attach([], [event.file]);
    else if (!this.#view.isInner(event.path)) this.#outerEvent(event);
    // A call inside an agent tool is shown only if the user had to approve it.
    else if (event.type === 'tool-result' && this.#openCalls.has(event.callId)) this.#outerEvent(event);
  }

  #outerEvent(event: TurnEvent): void {
    const { path } = event;
    switch (event.type) {
      case 'text-delta':
        if (event.replaces) this.#retract(path);
        if (this.#view.givesData(event.from ?? event)) this.#heldBack.push(event);
        else this.write(path, event.agent, event.text);
        break;
      case 'state':
        // A branch does not see its siblings' keys, so none is taken away before the end.
        this.#show({ ...this.#state, ...event.state });
        break;
      case 'progress': {
        const { tool, callId, data } = event;
        this.note('progress', callId ?? path, { tool, callId, data });
        break;
      }
      case 'tool-call':
        this.call(path, event.callId, event.tool, event.args);
        break;
      case 'tool-result':
        this.respond(event.callId, event.tool, event.response, event.failed);
        this.endReply(path);
        break;
      case 'thought-delta':
      case 'model-result':
        break;
      default:
        this.endReply(path);
    }
  }

  /** `newId` is the id of the reply, if this starts one. A stored reply has the same id whenever it is read. */
  write(path: string, agent: string, text: string, newId?: string): void {
    let id = this.#writing.get(path);
    if (!id) {
      id = newId ?? crypto.randomUUID();
      this.#writing.set(path, id);
      this.#replies.set(path, id);
    }
    this.#send({ type: 'text', id, agent, text });
  }

  call(path: string, callId: string, tool: string, args: object = {}, newId?: string): void {
    this.#endText(path);
    const replyId = this.#replies.get(path) ?? newId ?? crypto.randomUUID();
    this.#replies.set(path, replyId);
    this.#openCalls.set(callId, tool);
    this.#send({ type: 'call', replyId, callId, tool, args: this.#view.argsOf(tool, args) });
  }

  respond(callId: string, tool: string, response: object, failed: boolean): void {
    this.#openCalls.delete(callId);
    this.#send(this.#view.resultOf(callId, tool, response, failed));
  }

  /** The next text or call at this path starts a new message. */
  endReply(path: string): void {
    this.#endText(path);
    this.#replies.delete(path);
  }

  note(kind: Extract<ChatEvent, { type: 'note' }>['kind'], key: string, data: object): void {
    this.#send({ type: 'note', id: `${this.#turnId}:${kind}:${key}`, kind, data });
  }

  /** Shows the sources and files that have not been shown yet. */
  attach(sources: readonly Source[] = [], files: readonly FileRef[] = []): void {
    const once = (event: ChatEvent & { id: string }): void => {
      if (!this.#attached.has(event.id)) this.#send(event);
      this.#attached.add(event.id);
    };
    for (const { url, title, id, snippet } of sources) {
      // A page would run a `javascript:` link.
      const source = { url: /^https?:\/\//i.test(url ?? '') ? url : undefined, title, id, snippet };
      once({ type: 'source', id: `${this.#turnId}:source:${url ?? id ?? title ?? snippet}`, source });
    }
    for (const { name, version, mimeType, size } of files) {
      const url = `${this.#thread.path}/file?${new URLSearchParams({ name, version: String(version) })}`;
      once({ type: 'file', id: `${this.#turnId}:file:${version}:${name}`, file: { name, mimeType, size, url } });
    }
  }

  /** Shows the calls that wait for the user. The history has none of them until they are answered. */
  showWaitingCalls(pending: readonly Pending[]): void {
    for (const wait of pending.filter(isUserWait)) {
      if ('tool' in wait && wait.callId && !this.#openCalls.has(wait.callId))
        this.call('', wait.callId, wait.tool, wait.args);
    }
  }

  /** Closes all that is open, and ends the response. */
  end({ result, failure, pending = [], state }: Standing): void {
    const answer = this.#heldBack.findLast(({ text }) => text === result?.text);
    if (answer) this.write(answer.path, answer.agent, answer.text);
    for (const path of this.#writing.keys()) this.#endText(path);
    const waits = pending.filter(isUserWait).map((wait) => ({ ...wait, isEditable: this.#view.isEditable(wait) }));
    // A client takes a call with no result for one that it has to run itself.
    if (!waits.length) {
      for (const [callId, tool] of this.#openCalls) {
        if (pending.length) this.#send({ type: 'result', callId, tool, content: WAITING });
        else this.#send({ type: 'error', callId, tool, error: 'Cancelled.' });
      }
    }
    this.showWaitingCalls(pending);
    for (const { id, kind, answeredBy } of pending.filter((wait) => !isUserWait(wait)))
      this.note('waiting', id, { kind, answeredBy });
    if (isRecord(state)) this.#show(state);
    this.#send({ type: 'end', result, failure, waits });
  }

  #retract(path: string): void {
    const id = this.#writing.get(path);
    this.endReply(path);
    if (id) this.#send({ type: 'retract', id });
  }

  #endText(path: string): void {
    const id = this.#writing.get(path);
    if (id) this.#send({ type: 'text-end', id });
    this.#writing.delete(path);
  }

  #show(state: State): void {
    const shown = this.#view.stateOf(state);
    if (!shown || sameJson(shown, this.#state)) return;
    this.#state = shown;
    this.#send({ type: 'state', state: shown });
  }
}
