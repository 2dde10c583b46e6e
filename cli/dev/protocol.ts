import type { Answer, ModelRequest, Part, Pending, Result, State, TurnEvent } from 'agentchart';
import type { Move, Outline } from 'agentchart/inspect';
import type { AgentError } from '../../core/error.ts';

// What the page, the server and the process that runs a module say to each other. All of it is JSON.

/** Something that was thrown. `code` is that of an `AgentError`, or else `error`. */
export interface Fault {
  code: string;
  message: string;
  /** All that an `AgentError` says, such as whether it is `retryable`. */
  details?: ReturnType<AgentError['toJSON']>;
  /** The stack of the error and of each of its causes. */
  stack?: string;
  /** The first line of the user's own code in the stack, with the lines around it. */
  place?: { file: string; line: number; excerpt: string };
}

/** What the user does to start a run. A turn is a message and the runs that follow it. */
export type UserAction =
  | { type: 'message'; parts: Part[]; state?: State; original?: Original }
  | WaitAction
  /** Goes on with a run that was interrupted. */
  | { type: 'resume' };

/** What ends the wait `to`. The server sets `resumes` to the index in the log of the message whose run goes on. */
export type WaitAction = { to: Pending; resumes?: number } /** `text` is how the chat shows the answer. */ & (
  | { type: 'answer'; answer: Answer; text: string }
  | { type: 'event'; event: { type: string } }
  /** Its timer is due, once the conversation's clock has been put forward by `skipMs`. */
  | { type: 'wake'; skipMs: number }
);

/** The turn that a message runs again, and how it came out then. */
export interface Original {
  chat: string;
  message: string;
  outcome: TurnOutcome;
}

/** What is compared between two runs of a turn. */
export interface TurnOutcome {
  ending: string;
  text: string;
  /** The agents, tools and rules that it went through. */
  path: string[];
  totals: Totals;
}

/** What has been spent. `ms` leaves out the time spent waiting for a person. */
export interface Totals {
  made: number;
  saved: number;
  tokens: number;
  /** In dollars. Absent once a call has had no price. */
  cost?: number;
  ms: number;
}

/**
 * A model request whose bulky parts are the ids of `piece` entries, since each request repeats most of the last.
 * Each piece of `contents` is a run of messages, as a list of their own pieces' ids.
 */
export type PackedRequest = Omit<ModelRequest, 'contents' | 'tools'> & { contents: string[]; tools: string };

interface Where {
  agent: string;
  path: string;
}

/** The keys of the state that were given a value, and those that were deleted. */
interface StateChanges {
  changed: State;
  removed: string[];
}

/** What the process reports of a run. */
export type RunEvent =
  | Exclude<TurnEvent, { type: 'state' }>
  /** `turn` counts the session's turns before this run. */
  | { type: 'start'; turn: number; state: State }
  /** `changed` and `removed` are relative to the `start` or `write` before it. `keys` were written. */
  | ({ type: 'write'; keys: string[] } & StateChanges & Where)
  | ({
      type: 'move';
      /** The rule, callback or tool that made a model call unnecessary. */
      saved?: string;
      /** The guards that were tried first, and did not hold. */
      tried?: string[];
      /** The error or invalid reply that it reacts to. */
      cause?: Fault;
      /** What a fan-out gave the machine that starts. */
      item?: unknown;
      /** The context of a hand-written machine, if the move has changed it. */
      context?: unknown;
    } & Move)
  | { type: 'piece'; id: string; value: unknown }
  /** A model, tool, step, callback or hand-written machine's actor begins. The `return` with the same `id` ends it. */
  | ({
      type: 'call';
      id: string;
      kind: string;
      name: string;
      callId?: string;
      args?: unknown;
      request?: PackedRequest;
    } & Where)
  | { type: 'return'; id: string; output?: unknown; wrote?: StateChanges; fault?: Fault }
  /** An error that nothing caught, such as a rejected promise that a tool did not await. */
  | { type: 'stray'; fault: Fault }
  | {
      type: 'end';
      result?: Omit<Result, 'messages'>;
      fault?: Fault;
      /** What was given to a wait was refused, so the run has not moved. */
      isRefusal?: boolean;
      /** What the session waits for now, and its state. Absent if the session could not be read. */
      session?: { pending: Pending[]; state: State };
    };

/** One line of a conversation's log. `code` comes before the first run on each version of the module. */
export type LogEntry = { at: number } & (UserAction | RunEvent | { type: 'code'; version: string; outline: Outline });

/** Whether the entry starts a run. */
export function isAction(entry: LogEntry): entry is LogEntry & UserAction {
  return ['message', 'answer', 'event', 'wake', 'resume'].includes(entry.type);
}

/** The entries of one type. */
export type EntryOf<Type extends LogEntry['type']> = Extract<LogEntry, { type: Type }>;

/** A conversation. Its id is also that of its session. */
export interface ChatInfo {
  id: string;
  title: string;
  userId?: string;
  createdAt: number;
}

/** A module as the page sees it. While it loads or is broken, the last outline that loaded stays. */
export interface ModuleStatus {
  isLoading: boolean;
  /** Changes with the contents of its files. */
  version?: string;
  outline?: Outline;
  fault?: Fault;
  /** The first error that nothing caught outside any run. */
  stray?: Fault;
}

/** A conversation that has been saved as a file in the user's project. */
export interface Kept {
  file: string;
  text: string;
  /** The shell command that runs it. */
  command: string;
  /** What the user should know about it, a sentence each. */
  notes: string[];
}

/** One message of the `events` stream. The first has every field, and the whole log in `entries`. */
export interface Update {
  modules?: string[];
  status?: ModuleStatus;
  chats?: ChatInfo[];
  entries?: LogEntry[];
}
