import type { ErrorCode } from './error.ts';
import type { FileRef } from './files.ts';
import type { Price, Source, TokenUsage } from './model.ts';
import type { EndedBy, Pending, Result, Shed } from './outcome.ts';

/** One model call, as it is kept with its turn. It holds no text of the request. */
export interface CallRecord {
  agent: string;
  /** The ids of the actors from the root down to the agent. */
  path: string;
  model: string;
  usage: Partial<TokenUsage>;
  price?: Price;
  cost?: number;
  /** A digest of the instruction, tools, output schema and config, and their size in characters. */
  prefix: string;
  prefixSize: number;
  /** How many contents the request had. */
  sent: number;
  /** A digest of the contents, if they were one text. The history does not show what an item or a delegate was sent. */
  input?: string;
  gave: 'answer' | 'calls' | 'invalid' | 'error' | 'summary';
  /** A digest of the reply, and the position among the turn's messages of the message that it became. */
  reply?: string;
  message?: number;
  /** The choice of a router's model, which is not stored as a message. */
  text?: string;
}

/** Who answered a wait, and when. */
export interface AnswerRecord {
  id: string;
  kind: Pending['kind'];
  tool?: string;
  approved?: boolean;
  /** The type of an event. */
  event?: string;
  /** The user is not shown it. */
  by?: string;
  /** Milliseconds since 1970. */
  at: number;
}

/** What a session knows of one of its turns besides the messages. Of a turn that 0.1.0 stored it knows only where it is. */
export interface TurnRecord {
  /** Its messages are `history.slice(start, end)`. */
  start: number;
  end: number;
  messageId?: string;
  status?: Result['status'] | 'failed';
  text?: string;
  /** Kept only for a turn with a `messageId`. */
  output?: unknown;
  endedBy?: EndedBy;
  error?: { code: ErrorCode; message: string };
  calls?: CallRecord[];
  sources?: Source[];
  files?: FileRef[];
  shed?: Shed[];
  answers?: AnswerRecord[];
}
