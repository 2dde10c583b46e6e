import { isRecord } from '../../core/json.ts';
import { jsonIn } from '../../core/json-text.ts';
import type { FunctionCall, FunctionResponse } from '../../core/message.ts';
import type { Price, TokenUsage } from '../../core/model.ts';
import type { Group } from '../lists.ts';

/** A turn of a stored session or of a recording. */
export interface PastTurn {
  /** The id of the session, or the path of the recording. */
  source: string;
  /** Counted from 1. */
  number: number;
  /** What the user wrote. */
  message: string;
  hasFiles: boolean;
  userId?: string;
}

/** What is known of the request of a past call. */
export interface PastRequest {
  /** Equal for two requests that `cache()` would take as one. Absent if that cannot be told. */
  key?: string;
  /** Equal for two requests with the same instruction and tools. Sessions of 0.1.0 do not have it. */
  prefix?: string;
  /** The size of the instruction and the tools, in tokens. */
  prefixTokens: number;
  /** Only recordings keep it. */
  instruction?: string;
  /** How many earlier turns it holds. */
  earlierTurns: number;
  /** The call whose messages are the start of this request's, so that a prompt cache could have served them. */
  extends?: PastCall;
  /** It has lost the oldest messages of the agent's request before it. */
  hasSlid?: boolean;
  /** The large results of earlier turns that it holds: their tokens, by tool. */
  carries: ReadonlyMap<string, number>;
}

/** One model call, as every kind of finding reads it, whichever source it came from. */
export interface PastCall {
  agent: string;
  turn: PastTurn;
  request: PastRequest;
  usage: TokenUsage;
  /** The provider's counts are not known, so `usage` is worked out from the length of the text. */
  isEstimate: boolean;
  price?: Price;
  /** It was made for an item of a fan-out, and not for the turn's message. */
  isItem: boolean;
  /** `choice` is a router's. `unstored` is a reply that the history does not hold. `other` is a failure or a summary. */
  gave: 'answer' | 'calls' | 'choice' | 'invalid' | 'unstored' | 'other';
  /** The answer, or the name of the route. */
  text: string;
  /** A digest of an answer that is `unstored`. */
  digest?: string;
  calls: readonly FunctionCall[];
  /** The responses to `calls`, in the same order. Empty if they are not known. */
  responses: readonly FunctionResponse[];
  /** Why an `invalid` answer was refused. Only recordings keep it. */
  problem?: string;
  /** The tools whose results of earlier turns the reply quotes. */
  quotes: readonly string[];
  /** The calls before and after it in the same run of its agent. */
  previous?: PastCall;
  next?: PastCall;
}

/** Makes `call` the next step after `previous`, if there is one. */
export function link(previous: PastCall | undefined, call: PastCall): void {
  if (!previous) return;
  previous.next = call;
  call.previous = previous;
}

/** `first` and the calls after it in its run. */
export function callsFrom(first: PastCall): Group<PastCall> {
  const calls: Group<PastCall> = [first];
  for (let call = first.next; call; call = call.next) calls.push(call);
  return calls;
}

/** The answer that a run came to. Empty if it ended in another way. */
export function answerOf(calls: readonly PastCall[]): string {
  const last = calls.at(-1);
  return last?.gave === 'answer' ? last.text : '';
}

/** The name of the router that `agent` would choose for, if it is named as a router's chooser is. */
export function routerNamedIn(agent: string): string | undefined {
  return /^(.+)_chooser$/.exec(agent)?.[1];
}

/** The name of the router that made these calls of one agent. A user's agent may have a chooser's name, but chooses no route. */
export function routerOf(calls: readonly PastCall[]): string | undefined {
  const choice = calls.find(({ gave }) => gave === 'choice');
  return choice && routerNamedIn(choice.agent);
}

/** The route that the reply of a router's chooser names. */
export function routeIn(text: string): string | undefined {
  const choice = jsonIn(text);
  return isRecord(choice) && typeof choice.route === 'string' ? choice.route : undefined;
}
