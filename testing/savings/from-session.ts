import type { AnyStateMachine } from 'xstate';
import { isCache } from '../../callbacks/cache.ts';
import { entriesOf } from '../../callbacks/hooks.ts';
import { startsTurn, userTextOf } from '../../core/history.ts';
import { isToolWork, type Message, textOf } from '../../core/message.ts';
import { placeholdersIn } from '../../core/template.ts';
import type { TurnRecord } from '../../core/turn-record.ts';
import type { AgentOptions } from '../../machines/agent/options.ts';
import { sum } from '../lists.ts';
import type { Agents } from './flow-facts.ts';
import { callInference, type KnownCall } from './inferred-calls.ts';
import { link, type PastCall, type PastRequest, type PastTurn, routeIn } from './past-call.ts';
import { CHARACTERS_PER_TOKEN, estimateTokens, readableText, usageOf } from './tokens.ts';
import { contentKey, Transcript } from './transcript.ts';

/** A stored session, as `getSession` gives it. */
export interface PastSession {
  id: string;
  userId?: string;
  history: readonly Message[];
  turns: readonly TurnRecord[];
}

/** What one agent has been sent in a session. */
interface Reader {
  transcript: Transcript;
  /** How many of the session's messages it has read. */
  read: number;
  last?: { call: PastCall; start: number; end: number };
}

/** Gives the function that lists the model calls of a stored session. */
export function sessionReader(flow: AnyStateMachine | undefined, agents: Agents): (session: PastSession) => PastCall[] {
  const inferCalls = callInference(flow, agents);
  return ({ id, userId, history, turns }) => {
    const calls: PastCall[] = [];
    const readers = new Map<string, Reader>();

    /** `agent`'s view of the session up to the message `end`, for a call in the turn that starts at `turnStart`. */
    function readerOf(agent: string, turnStart: number, end: number): Reader {
      const reader = readers.getOrInsertComputed(agent, () => ({ transcript: new Transcript(), read: 0 }));
      for (const message of history.slice(reader.read, end)) {
        const seen = asSeenBy(agent, message, reader.read++ < turnStart);
        if (seen) reader.transcript.add(seen);
      }
      return reader;
    }

    for (const [index, { start, end, calls: recorded }] of turns.entries()) {
      const messages = history.slice(start, end);
      const [opening] = messages;
      const turn: PastTurn = {
        source: id,
        number: index + 1,
        message: opening && startsTurn(opening) ? userTextOf(opening.parts) : '',
        hasFiles: Boolean(opening?.parts.some((part) => part.text === undefined)),
        userId,
      };
      const records = recorded ?? inferCalls(messages);
      const previous = previousSteps(records, messages);
      const made = new Map<KnownCall, PastCall>();
      for (const record of inOrder(records)) {
        const { agent, message: at } = record;
        const reader = readerOf(agent, start, start + (at ?? 1));
        const call = pastCall(record, turn, reader, at === undefined ? [] : messages.slice(at, at + 2), agents);
        // A turn is replaced because the user wants another answer to the same request.
        if (opening?.replaced) call.request.key = undefined;
        made.set(record, call);
        calls.push(call);
      }
      for (const [record, call] of made) {
        const before = previous.get(record);
        link(before && made.get(before), call);
      }
    }
    return calls;
  };
}

/** A message as far as it takes up room in an agent's requests. Of a blocked turn, only the names of its tools stay. */
function asSeenBy(agent: string, message: Message, isEarlierTurn: boolean): Message | undefined {
  const { author, blocked, replaced, summarises } = message;
  if (!isToolWork(message))
    return summarises !== undefined || (isEarlierTurn && (blocked || replaced)) ? undefined : message;
  if (author !== agent) return undefined;
  return isEarlierTurn && blocked ? { role: message.role, author, parts: [] } : message;
}

/** For each call that goes on with a run of its agent, the call before it. */
function previousSteps(records: readonly KnownCall[], messages: readonly Message[]): Map<KnownCall, KnownCall> {
  const previous = new Map<KnownCall, KnownCall>();
  const latest = new Map<string, KnownCall>();
  // Equal replies of parallel runs may have been given each other's positions, so their content is compared.
  const contentAt = (at: number): string => `${messages[at]?.author} ${contentKey(messages[at]?.parts ?? [])}`;
  for (const record of records.filter(({ gave }) => gave !== 'error' && gave !== 'summary')) {
    const { agent, path = agent, message: at } = record;
    const before = latest.get(path);
    const isNext = at === undefined || before?.message === undefined || contentAt(before.message + 2) === contentAt(at);
    if (before && before.gave !== 'answer' && isNext) previous.set(record, before);
    latest.set(path, record);
  }
  return previous;
}

/** In the order of their messages. A call that stored none stays in front of its agent's next one. */
function inOrder(records: readonly KnownCall[]): KnownCall[] {
  const nextOf = new Map<string, number>();
  const placed = records.toReversed().map((record) => {
    if (record.message !== undefined) nextOf.set(record.agent, record.message);
    return { record, at: nextOf.get(record.agent) ?? 0 };
  });
  return placed
    .reverse()
    .sort((a, b) => a.at - b.at)
    .map(({ record }) => record);
}

function pastCall(
  record: KnownCall,
  turn: PastTurn,
  reader: Reader,
  [reply, responses]: readonly Message[],
  agents: Agents,
): PastCall {
  const { agent, path = '', model, prefix, prefixSize, sent, input } = record;
  const { transcript, last } = reader;
  const options = agents.get(agent);
  const end = transcript.length;
  const start = sent === undefined ? windowStart(transcript, options) : Math.max(0, end - sent);
  const { id, tokens, earlierTurns, carries } = transcript.request(start);
  const parts = reply?.parts ?? [];
  const gave = kindOf(record, reply);
  const instruction = typeof options?.instruction === 'string' ? options.instruction : '';
  const prefixTokens =
    prefixSize === undefined ? estimateTokens(instruction) : Math.ceil(prefixSize / CHARACTERS_PER_TOKEN);
  const counted = usageOf(record.usage, prefixTokens + tokens, record.text ?? readableText(parts));
  // Items of a fan-out and calls of tools are numbered in a path. The history does not show what those were sent.
  const isApart = path.includes('#');
  const isShown = !isApart && gave !== 'unstored';

  function identity(): unknown[] | undefined {
    if (input !== undefined) return [model, prefix, input];
    if (!isShown) return undefined;
    if (prefix !== undefined) return [id, model, prefix, sent, record.usage?.inputTokens];
    // With no record of the request, two calls count as the same only if their replies are the same too.
    return mayRepeat(options) ? [id, record.text ?? contentKey(parts)] : undefined;
  }

  const call: PastCall = {
    agent,
    turn,
    request: {
      key: JSON.stringify(identity()),
      prefix,
      prefixTokens,
      earlierTurns: isShown ? earlierTurns : 0,
      carries: isShown ? borneOut(carries, counted.usage.inputTokens, prefixTokens + tokens) : new Map(),
      extends: isShown && last?.start === start && last.end < end ? last.call : undefined,
      hasSlid: isShown && last && last.start < start && start < last.end,
    },
    ...counted,
    price: record.price ?? (model === undefined || model === options?.model.name ? options?.model.price : undefined),
    isItem: isApart || Boolean(options?.isItem),
    gave,
    text: record.text === undefined ? textOf(parts) : (routeIn(record.text) ?? record.text),
    digest: gave === 'unstored' && record.gave === 'answer' ? record.reply : undefined,
    calls: parts.flatMap((part) => part.functionCall ?? []),
    responses: responses?.parts.flatMap((part) => part.functionResponse ?? []) ?? [],
    quotes: transcript.quotedIn(readableText(parts)),
  };
  if (isShown && gave !== 'other' && gave !== 'invalid') reader.last = { call, start, end };
  return call;
}

/**
 * Whether equal histories show that two requests in turns of 0.1.0 were the same. They do not if the instruction is
 * filled in, which is not stored, or if the agent has a `cache()`, whose replies look like calls.
 */
function mayRepeat(options: AgentOptions | undefined): boolean {
  if (!options) return true;
  const { instruction = '' } = options;
  const isFixed = typeof instruction === 'string' && !placeholdersIn(instruction).length;
  return isFixed && !entriesOf(options, 'beforeModel').some(isCache);
}

/**
 * Scales the large results of a request down to what the provider's count of its tokens leaves room for. `beforeModel`
 * may have taken them out, and the log does not show that.
 */
function borneOut(carries: PastRequest['carries'], counted: number, estimated: number): PastRequest['carries'] {
  const carried = sum([...carries.values()]);
  const share = Math.min(1, (counted - (estimated - carried)) / carried);
  return new Map(share > 0.2 ? [...carries].map(([tool, size]) => [tool, size * share]) : []);
}

function kindOf({ gave, text, reply: digest }: KnownCall, reply: Message | undefined): PastCall['gave'] {
  if (gave === 'invalid') return gave;
  if (gave === 'error' || gave === 'summary') return 'other';
  if (text !== undefined) return 'choice';
  if (reply) return gave;
  // A reply that broke off, and that a later call continued, has no digest.
  return digest === undefined ? 'other' : 'unstored';
}

/** The first message that the agent's `history` option lets through. */
function windowStart({ turnStarts }: Transcript, options: AgentOptions | undefined): number {
  const history = options?.history;
  if (!history) return 0;
  const turns = history === 'none' ? 0 : 'window' in history ? history.window : history.compactAfter;
  return turnStarts.at(-1 - turns) ?? 0;
}
