import type { AGUIEvent } from '@ag-ui/core';
import { dequal } from 'dequal/lite';
import type { TurnEvent } from '../../core/event.ts';
import type { Result } from '../../core/outcome.ts';
import type { State } from '../../core/state.ts';
import type { View } from './view.ts';

type Wire<E> = E extends { type: infer T extends string } ? Omit<E, 'type'> & { type: `${T}` } : never;

/** An AG-UI event, with its type as a string, so that the library's enum need not be loaded. */
export type WireEvent = Wire<AGUIEvent>;

type EventOf<T> = Extract<TurnEvent, { type: T }>;

/** Retells one run's events in AG-UI, leaving out what the client may not see. */
export class Relay {
  readonly #view: View;
  readonly #send: (event: WireEvent) => void;
  /** By path: the message that is being written, and the message that holds the calls of the current reply. */
  readonly #writing = new Map<string, string>();
  readonly #replies = new Map<string, string>();
  readonly #openCalls = new Set<string>();
  readonly #heldBack: EventOf<'text-delta'>[] = [];
  #state: State | undefined;

  constructor(view: View, send: (event: WireEvent) => void) {
    this.#view = view;
    this.#send = send;
  }

  event(event: TurnEvent): void {
    if (event.type === 'thought-delta' || this.#view.isInner(event.path)) return;
    if (event.type === 'text-delta') {
      if (this.#view.givesData(event.from ?? event)) this.#heldBack.push(event);
      else this.#write(event);
      return;
    }
    // A branch does not see its siblings' keys, so none is taken away before the end.
    if (event.type === 'state') this.#show({ ...this.#state, ...event.state });
    else if (event.type === 'tool-call') this.#call(event);
    else if (event.type === 'tool-result') this.#respond(event.callId, this.#contentOf(event));
    if (event.type === 'state') return;
    this.#endText(event.path);
    if (event.type !== 'tool-call' && event.type !== 'model-result') this.#replies.delete(event.path);
  }

  /** Closes all that is open. `result` is partial after a failure. */
  end(result: Partial<Result> = {}): void {
    const answer = this.#heldBack.findLast(({ text }) => text === result.text);
    if (answer) this.#write(answer);
    for (const path of this.#writing.keys()) this.#endText(path);
    // A client takes a call with no result for one that it has to run itself.
    if (result.status !== 'paused') for (const id of this.#openCalls) this.#respond(id, { error: 'Cancelled.' });
    if (result.state) this.#show(result.state);
  }

  #write({ path, agent, text }: EventOf<'text-delta'>): void {
    let messageId = this.#writing.get(path);
    if (!messageId) {
      messageId = crypto.randomUUID();
      this.#writing.set(path, messageId);
      this.#replies.set(path, messageId);
      this.#send({ type: 'TEXT_MESSAGE_START', messageId, role: 'assistant', name: agent });
    }
    this.#send({ type: 'TEXT_MESSAGE_CONTENT', messageId, delta: text });
  }

  #endText(path: string): void {
    const messageId = this.#writing.get(path);
    if (messageId) this.#send({ type: 'TEXT_MESSAGE_END', messageId });
    this.#writing.delete(path);
  }

  #call({ path, tool, callId: toolCallId, args }: EventOf<'tool-call'>): void {
    this.#endText(path);
    const parentMessageId = this.#replies.get(path) ?? crypto.randomUUID();
    this.#replies.set(path, parentMessageId);
    this.#openCalls.add(toolCallId);
    this.#send({ type: 'TOOL_CALL_START', toolCallId, toolCallName: tool, parentMessageId });
    this.#send({ type: 'TOOL_CALL_ARGS', toolCallId, delta: JSON.stringify(this.#view.showsArgs(tool) ? args : {}) });
    this.#send({ type: 'TOOL_CALL_END', toolCallId });
  }

  #contentOf({ tool, response, failed }: EventOf<'tool-result'>): object {
    if (failed) return { error: 'The call did not succeed.' };
    return this.#view.showsResult(tool) ? response : { done: true };
  }

  #respond(toolCallId: string, content: object): void {
    this.#openCalls.delete(toolCallId);
    const messageId = crypto.randomUUID();
    this.#send({ type: 'TOOL_CALL_RESULT', messageId, toolCallId, role: 'tool', content: JSON.stringify(content) });
  }

  #show(state: State): void {
    const snapshot = this.#view.stateOf(state);
    if (dequal(snapshot, this.#state)) return;
    this.#state = snapshot;
    this.#send({ type: 'STATE_SNAPSHOT', snapshot });
  }
}
