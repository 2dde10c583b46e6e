import type { Answers, ModelRequest, Result, TurnEvent } from 'agentchart';
import type { Move } from 'agentchart/inspect';
import type { Failure } from '../exit.ts';

/** The body of `POST turn`. */
export type TurnRequest = { module: string; sessionId: string } & ({ message: string } | { answers: Answers });

/** One line of its response. The last is the result or the failure. */
export type Entry =
  | TurnEvent
  /** `saved` names the rule, callback or tool that made a model call unnecessary in this move. */
  | ({ type: 'move'; saved?: string } & Move)
  | { type: 'request'; agent: string; path: string; model: string; request: ModelRequest }
  | { type: 'result'; result: Omit<Result, 'messages'> }
  | ({ type: 'failure' } & Failure);
