import { digest } from '../core/digest.ts';
import { frozen } from '../core/json.ts';
import { frozenParts, type Message } from '../core/message.ts';
import { isShared, type Write } from '../core/state.ts';
import type { Turn, TurnProgress } from '../turn/turn.ts';
import { ownState } from './format.ts';
import { changesOf, type StateChange } from './state-changes.ts';
import { recordOf, type StoredMessage } from './turn-log.ts';
// What a turn changes in its session when it is over, or when it is set aside.

/** How a turn came out, for its record. */
export type TurnEnd = Parameters<typeof recordOf>[2];

/** The writes to shared keys that the store has yet to get. Those in the journal are from a run that 0.1.0 saved. */
export function takeShared(turn: Turn, isOver: boolean): readonly (readonly Write[])[] {
  const lists = turn.uncommitted ?? [];
  turn.uncommitted = undefined;
  const saved = isOver ? turn.writes.filter(({ key, isCommitted }) => !isCommitted && isShared(key, turn.userId)) : [];
  return saved.length ? [...saved.map((write) => [write]), ...lists] : lists;
}

/** The messages of a turn that are not in the history yet, the first of them with the turn's record. */
export function newMessages(turn: Turn, end: TurnEnd, changes: StateChange[] = []): StoredMessage[] {
  const messages: StoredMessage[] = turn.progress.overtaken
    ? untold(turn.messages, turn.progress.overtaken)
    : [...turn.messages];
  const [first] = messages;
  if (first) messages[0] = { ...first, record: recordOf(turn, messages, end), ...(changes.length > 0 && { changes }) };
  return messages;
}

/** What a turn that is over adds to the history, with its changes to the session's own state. */
export function turnMessages(turn: Turn, end: TurnEnd): StoredMessage[] {
  if (!turn.writes.some(({ isCommitted }) => !isCommitted)) return newMessages(turn, end);
  return newMessages(turn, end, changesOf(ownState(turn.startState, turn.userId), ownState(turn.state, turn.userId)));
}

/** A run that is parked again and again has the same messages each time. */
const digests = new WeakMap<Message, string[]>();

/** A digest for a message, or for each response if it holds responses. */
export function digestsOf(message: Message): string[] {
  const { role, author, parts } = message;
  const known =
    digests.get(message) ??
    (parts[0]?.functionResponse
      ? parts.map((part) => digest(JSON.stringify(part)))
      : [digest(JSON.stringify([role, author, parts]))]);
  digests.set(message, known);
  return known;
}

/** What a run that later turns have overtaken has to add to the history. A call that was told as waiting comes again, with its result. */
function untold(
  messages: readonly Message[],
  { historyLength, told }: NonNullable<TurnProgress['overtaken']>,
): Message[] {
  const version = digest(`${historyLength} ${told}`);
  const left = Map.groupBy(told, (key) => key);
  const isTold = (key: string | undefined): boolean => left.get(key ?? '')?.pop() !== undefined;
  const author = messages.findLast((message) => message.author)?.author ?? 'agentchart';
  const added: Message[] = [{ role: 'user', author, parts: frozenParts('[The work that was waiting has gone on.]') }];
  for (const [at, message] of messages.entries()) {
    const keys = digestsOf(message);
    const calls = messages[at - 1];
    if (!message.parts[0]?.functionResponse) {
      if (!isTold(keys[0])) added.push(message);
    } else if (!calls || added.at(-1) === calls) added.push(message);
    else {
      const results = message.parts.flatMap(({ functionResponse }, index) =>
        functionResponse && !isTold(keys[index]) ? functionResponse : [],
      );
      if (!results.length) continue;
      // Providers refuse two calls with one id, and a call that waits twice comes three times.
      const ids = new Map(results.map(({ id }) => [id, `again_${digest(`${id} ${at} ${version}`)}`]));
      const asked = calls.parts.flatMap(({ functionCall: call }) => (call && ids.has(call.id) ? call : []));
      added.push(
        { ...calls, parts: asked.map((call) => ({ functionCall: { ...call, id: ids.get(call.id) } })) },
        { ...message, parts: results.map((result) => ({ functionResponse: { ...result, id: ids.get(result.id) } })) },
      );
    }
  }
  return added.map((message) => frozen(message));
}
