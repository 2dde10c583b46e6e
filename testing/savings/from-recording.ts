import { digest } from '../../core/digest.ts';
import { userTextOf } from '../../core/history.ts';
import { type Content, textOf } from '../../core/message.ts';
import type { RecordedCall } from '../recording/file.ts';
import { SECRET } from '../recording/secrets.ts';
import type { Agents } from './flow-facts.ts';
import { link, type PastCall, routeIn, routerNamedIn } from './past-call.ts';
import { estimateTokens, readableText, usageOf } from './tokens.ts';
import { contentKey, Transcript } from './transcript.ts';

/** Messages that the engine writes in the user's role. A recorded request does not say which those are. */
const ENGINE_TEXT = /^(?:Continue\.$|Go ahead\.$|For context, agent "|That reply was not accepted\. )/;
const REFUSAL = /^That reply was not accepted\. (.*)\. Try again/s;

function isFromUser({ role, parts: [first] }: Content): boolean {
  return role === 'user' && !first?.functionResponse && !ENGINE_TEXT.test(first?.text ?? '');
}

/** The model calls of a recording. Its requests are linked into runs by their messages. */
export function recordedCalls(source: string, recorded: readonly RecordedCall[], agents: Agents): PastCall[] {
  /** The latest call of each agent with exactly these messages. */
  const byMessages = new Map<string, PastCall>();
  /** The calls that nothing has followed yet, by their messages and reply. */
  const unfollowed = new Map<string, PastCall[]>();
  const latest = new Map<string, { messages: string[]; turns: number }>();

  return recorded.map(({ request, response, model, price }) => {
    const { agent, contents, instruction = '', ...settings } = request;
    const problem = REFUSAL.exec(textOf(contents.at(-1)?.parts ?? []))?.[1];
    const transcript = new Transcript();
    for (const content of contents) transcript.add(content, isFromUser(content));
    const keyOf = (length: number, reply?: Content['parts']): string =>
      `${agent} ${transcript.idOf(Math.max(0, length))} ${reply ? contentKey(reply) : ''}`;

    const previous = unfollowed.get(keyOf(contents.length - 2, contents.at(-2)?.parts));
    const responses = contents.at(-1)?.parts.flatMap((part) => part.functionResponse ?? []) ?? [];
    const parts = response?.parts ?? [];
    const isComplete = parts.length > 0 && (response?.finish ?? 'complete') === 'complete';
    const before = isComplete && (problem || responses.length) ? previous?.pop() : undefined;
    if (before) Object.assign(before, problem ? { gave: 'invalid', problem } : { responses });

    const messages = contents.map((content) => contentKey(content.parts));
    const { messages: earlier = [], turns = 0 } = latest.get(agent) ?? {};
    const askedAt = contents.findLastIndex(isFromUser);
    const asked = contents[askedAt]?.parts ?? [];
    const extended = contents.findLastIndex((_, length) => byMessages.has(keyOf(length)));
    // An agent that runs again in one turn, as in a loop, is sent its earlier run after the user's message.
    const sameTurn = before ?? (extended > askedAt ? byMessages.get(keyOf(extended)) : undefined);
    const turn = sameTurn?.turn ?? {
      source,
      number: turns + 1,
      message: userTextOf(asked),
      hasFiles: asked.some((part) => part.text === undefined),
    };
    const { id, tokens, ...held } = transcript.request(0);
    const prefix = digest(JSON.stringify([model, instruction, settings]));
    const prefixTokens = estimateTokens(instruction + (settings.tools?.length ? JSON.stringify(settings.tools) : ''));
    const calls = parts.flatMap((part) => part.functionCall ?? []);
    const route = routerNamedIn(agent) && routeIn(textOf(parts));
    const call: PastCall = {
      agent,
      turn,
      request: {
        ...held,
        // Two requests that differed only in a secret look the same in the file.
        key: JSON.stringify(request).includes(SECRET) ? undefined : `${prefix} ${id}`,
        prefix,
        prefixTokens,
        instruction,
        extends: byMessages.get(keyOf(extended)),
        hasSlid: extended < 0 && hasSlid(earlier, messages),
      },
      ...usageOf(response?.usage, prefixTokens + tokens, readableText(parts)),
      price: price ?? agents.get(agent)?.model.price,
      isItem: agents.get(agent)?.isItem ?? false,
      gave: isComplete ? (route ? 'choice' : calls.length ? 'calls' : 'answer') : 'other',
      text: route || textOf(parts),
      calls,
      responses: [],
      quotes: transcript.quotedIn(readableText(parts)),
    };
    if (!isComplete) return call;
    link(before, call);
    latest.set(agent, { messages, turns: Math.max(turns, turn.number) });
    byMessages.set(keyOf(contents.length), call);
    // A second refusal takes the place of the first in the request.
    const key = keyOf(contents.length - (problem ? 2 : 0), parts);
    unfollowed.getOrInsert(key, []).push(call);
    return call;
  });
}

/** Whether `now` starts with the end of `before`, but not with all of it. */
function hasSlid(before: readonly string[], now: readonly string[]): boolean {
  const from = before.findIndex((message, at) => at > 0 && message === now[0]);
  return from > 0 && before.slice(from).every((message, at) => message === now[at]);
}
