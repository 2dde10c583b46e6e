import type { Source } from '../../core/model.ts';
import type { DecisionWait, Pending, Result } from '../../core/outcome.ts';
import type { State } from '../../core/state.ts';
import type { Body } from './body.ts';
import type { Failure } from './failure.ts';

// The handler decides what a request means and what its sender may see, in the terms of this file. A protocol only
// translates between these terms and its wire format.

/** A file that the user sends. `url` is a data URL, or the link that the history gave for an earlier upload. */
export interface Upload {
  url: string;
  mimeType?: string;
  name?: string;
}

/** A piece of a user's message, as a client has it. */
export type ChatPart = { text: string } | Upload;

/** The client's answer to one wait. */
export interface ChatAnswer {
  id: string;
  isCancelled: boolean;
  payload?: unknown;
}

/** A text of the turn that the client already shows, perhaps only in part. */
export interface ShownText {
  id?: string;
  text: string;
}

/** What a POST asks for. */
export interface ChatRequest {
  threadId: string;
  /** The client's last user message. `parts` is absent unless the request ends with that message. */
  message?: { id?: string; parts?: ChatPart[] };
  /** The id of the user's message before that one, if the request has one. */
  previousId?: string;
  /** The client wants the turn of that message run again. */
  regenerates?: boolean;
  answers: ChatAnswer[];
  shown: ShownText[];
  encoder(): Encoder;
}

/** A wait that the user of the chat answers. */
export type UserWait = DecisionWait | Extract<Pending, { question: string }>;

/** How a response ends. */
export interface ChatEnd {
  type: 'end';
  /** Absent if the turn was stopped or given up, or if it failed. */
  result?: Pick<Result, 'status' | 'text' | 'output'>;
  failure?: Failure;
  waits?: (UserWait & { isEditable?: boolean })[];
}

/** Something that happened in a turn, with everything that the client may not see taken out. */
export type ChatEvent =
  /** A turn has the id of the user's message. Only the first `start` of a response counts. */
  | { type: 'start'; turnId: string }
  /** Adds to the text with this id. */
  | { type: 'text'; id: string; agent: string; text: string }
  | { type: 'text-end'; id: string }
  /** A rule has blocked this text while it was streaming. The rule's reply follows. */
  | { type: 'retract'; id: string }
  /** `replyId` is shared by the calls of one reply, and is the id of its text if it has one. */
  | { type: 'call'; replyId: string; callId: string; tool: string; args: object }
  | { type: 'result'; callId: string; tool: string; content: object }
  | { type: 'error'; callId: string; tool: string; error: string }
  | { type: 'source'; id: string; source: Source }
  | { type: 'file'; id: string; file: { name: string; mimeType: string; size: number; url: string } }
  /** It replaces an earlier note with the same id. */
  | { type: 'note'; id: string; kind: 'progress' | 'question' | 'waiting'; data: object }
  | { type: 'state'; state: State }
  | ChatEnd;

export type Send = (event: ChatEvent) => void;

/** One turn of a thread's history. */
export interface ChatTurn {
  id: string;
  parts: ChatPart[];
  events: ChatEvent[];
}

/** Turns the events of one response into the JSON values that are sent for them. A string is sent as it is. */
export type Encoder<Data extends object = object> = (event: ChatEvent) => (Data | string)[];

export interface Protocol {
  /** The top-level fields of a request that it reads, beside `messages`. */
  fields: readonly string[];
  /** The headers of a streamed response. */
  headers: Record<string, string>;
  read(body: Body): ChatRequest;
  /** Encodes a response to a client that shows nothing of the turn. */
  encoder(threadId: string): Encoder;
  /** A thread in the form that the client keeps. */
  history(turns: ChatTurn[]): object;
  /** The response to a POST that is refused. */
  refuse(failure: Failure): Response;
}
