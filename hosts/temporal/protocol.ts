import type { AnyEventObject } from 'xstate';
import { digest } from '../../core/digest.ts';
import { AgentError, messageOf, revived } from '../../core/error.ts';
import type { Message, UserMessage } from '../../core/message.ts';
import type { PartialResult } from '../../core/outcome.ts';
import type { State } from '../../core/state.ts';
import type { Answers } from '../../runner/runner.ts';

// What the client, the workflow and the activities say to one another. All of it is JSON.

/** JSON has no `undefined`, so "no user" is `null`. Without the key, the caller is trusted. */
export interface Caller {
  userId?: string | null;
}

/** The argument of each update, by its name. */
export interface Updates {
  /** `unset` names the state keys to delete. */
  run: {
    message: UserMessage;
    userId?: string;
    state?: State;
    unset?: string[];
    messageId?: string;
    replaces?: string | number;
  };
  resume: Caller & { answers?: Answers; by?: string };
  send: Caller & { event: AnyEventObject; by?: string };
  createSession: { userId?: string; state?: State; history?: readonly Message[] };
  abandon: Caller;
  deleteSession: Caller;
}

/** The updates that are signals too, for a sender that cannot wait for the result. */
export const SIGNALS = ['resume', 'send'] as const;

/** The search attribute by which `listPending` finds sessions. */
export const INBOX = 'AgentchartInbox';

/** That attribute's value for a wait of this owner, or for any wait. It is a digest, because no codec encrypts it. */
export function inboxTag(answeredBy?: string): string {
  return answeredBy === undefined ? 'any' : digest(answeredBy);
}

/** The signal that cancels the turn of an update, by the update's id. */
export const CANCEL = 'cancel';
/** The queries for the session, and for the input of a running task. Both answer in pages. */
export const SESSION = 'session';
export const INPUT = 'input';
/** The type of a failed update that has a `Thrown` in its details. */
export const REFUSED = 'AgentError';
/** The type of a failed update that should be sent again in a moment. */
export const CONTINUING = 'ContinuingAsNew';

/** A task's input, or the key to query it by. */
export type TaskRequest = { input: unknown } | { held: number };
/** What a task throws is its activity's result, so an activity fails only if its worker did not see it through. */
export type TaskReply = { value: unknown } | { error: Thrown };

/** An error without its cause and stack, which may hold clients and keys. Only an `AgentError` has a code. */
export type Thrown = (ReturnType<AgentError['toJSON']> & { result?: PartialResult }) | { message: string };

export function toThrown(error: unknown): Thrown {
  return error instanceof AgentError ? { ...error.toJSON(), result: error.result } : { message: messageOf(error) };
}

export function fromThrown(thrown: Thrown): Error {
  return 'code' in thrown ? revived(thrown) : new Error(thrown.message);
}

/** Temporal takes 2 MB in a payload. The rest is room for a codec. */
export const MAX_PAYLOAD = 1_500_000;

export function bytesOf(json: string): number {
  return new TextEncoder().encode(json).length;
}

/** Gives `value` back if it fits a payload. */
export function fitting<T>(value: T, what: string, advice: string): T {
  const bytes = bytesOf(JSON.stringify(value) ?? '');
  if (bytes <= MAX_PAYLOAD) return value;
  const problem = `${what} is ${bytes} bytes of JSON, and the limit on Temporal is ${MAX_PAYLOAD}`;
  throw new AgentError('limit_exceeded', `${problem}. ${advice}.`);
}

/** A piece of a JSON text, and the length of the whole. */
export interface Page {
  text: string;
  length: number;
}

export function pageOf(json: string, offset = 0): Page {
  // A character takes up to three bytes.
  return { text: json.slice(offset, offset + MAX_PAYLOAD / 3), length: json.length };
}

/** Reads a value page by page, and starts again if it changes meanwhile. */
export async function fromPages(pageAt: (offset: number) => Promise<Page>): Promise<unknown> {
  let { text, length } = await pageAt(0);
  while (text.length < length) {
    const next = await pageAt(text.length);
    if (next.length !== length) return fromPages(pageAt);
    text += next.text;
  }
  return JSON.parse(text);
}
