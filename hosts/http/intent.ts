import { sameJson } from '../../core/json.ts';
import type { Part } from '../../core/message.ts';
import type { Answer, Pending } from '../../core/outcome.ts';
import { checkedId } from '../../sessions/id.ts';
import { Refusal } from './failure.ts';
import { LiveTurn } from './live-turn.ts';
import type { HandlerSettings } from './options.ts';
import type { ChatRequest } from './protocol.ts';
import { type StoredTurn, UNNAMED } from './stored-turn.ts';
import { messageParts } from './uploads.ts';
import { answerOf } from './waits.ts';

// Chat clients do not say what a POST is for. They send their history, and the rest follows from how it differs from
// what the server has.

/** What the server has of a thread. */
export interface KnownThread {
  stored: readonly StoredTurn[];
  live: readonly LiveTurn[];
  pending: readonly Pending[];
}

/** A message to run: a new one, an edit that `replaces` a turn, or a second attempt at a turn that failed. */
export interface MessageToRun {
  id: string;
  parts: readonly Part[];
  replaces?: string | number;
  /** The failed turn that it goes on with. */
  retries?: StoredTurn;
}

/** The id of the request's message, if it refers to nothing earlier. Unless that id is known, it starts a new turn. */
export function idOfPlainMessage(
  { message, answers }: ChatRequest,
  { inferEdits }: HandlerSettings,
): string | undefined {
  const { id = '', parts } = message ?? {};
  const hasNoLinks = parts?.every((part) => 'text' in part || part.url.startsWith('data:'));
  return hasNoLinks && !answers.length && !inferEdits && !id.startsWith(UNNAMED) ? id : undefined;
}

/** Gives nothing if the request only answers waits, or asks for the rest of a turn. */
export function messageToRun(
  request: ChatRequest,
  known: KnownThread,
  settings: HandlerSettings,
): MessageToRun | undefined {
  const { message, answers, regenerates, previousId } = request;
  // An AG-UI client has to cancel its interrupts in order to say something else.
  if (!message?.parts || !answers.every(({ isCancelled }) => isCancelled)) return undefined;
  const id = messageIdOf(message.id);
  const parts = messageParts(message.parts, settings.uploads, (query) => uploadIn(known, query));
  const earlier = turnIn(known, id);
  if (!earlier) {
    if (answers.length && repeatsMessageWithoutId(known, parts)) return undefined;
    return { id, parts, replaces: settings.inferEdits ? firstTurnAfter(known, previousId) : undefined };
  }
  if (regenerates || !sameJson(parts, earlier.parts)) return { id, parts, replaces: nameForRunner(earlier) };
  if (answers.length || earlier instanceof LiveTurn || !earlier.isLatest) return undefined;
  const { status, error } = earlier.outcome;
  // A turn that the user has stopped stays stopped. Under `stopOnDisconnect`, it may have been the network.
  const staysStopped = error?.code === 'cancelled' && !settings.stopOnDisconnect;
  return status === 'failed' && !staysStopped ? { id, parts, retries: earlier } : undefined;
}

/** The answers that are for waits that are still open. Refuses any that this user may not give. */
export async function answersToGive(
  { answers }: ChatRequest,
  { live, pending }: KnownThread,
  userId: string,
  settings: HandlerSettings,
): Promise<Record<string, Answer> | 'give up'> {
  const taken = new Set(live.flatMap(({ answered }) => answered));
  const given: Record<string, Answer> = {};
  let givesUp = false;
  for (const answer of answers) {
    const wait = pending.find(({ id }) => id === answer.id);
    // An answer that has been used comes again from a client that lost its connection.
    if (!wait || taken.has(wait.id)) continue;
    if (given[wait.id]) throw new Refusal(400, 'invalid_input', `"${wait.id}" is answered twice.`);
    given[wait.id] = await answerOf(wait, answer, userId, settings);
    givesUp ||= 'question' in wait && answer.isCancelled;
  }
  return givesUp ? 'give up' : given;
}

/** The id of the turn that a request without a new message wants the rest of. With none, it is the latest turn. */
export function turnToReplay({ message }: ChatRequest, known: KnownThread): string | undefined {
  let turn = turnIn(known, message?.id);
  if (message?.parts || !turn || turn instanceof LiveTurn) return turn?.id;
  // The client has that message's reply, so it is after any work that has gone on since.
  for (const next of known.stored.slice(known.stored.indexOf(turn) + 1)) {
    if (next.parts.length) break;
    turn = next;
  }
  return turn.id;
}

function turnIn({ live, stored }: KnownThread, id: string | undefined): LiveTurn | StoredTurn | undefined {
  return live.findLast((turn) => turn.id === id) ?? stored.findLast((turn) => turn.id === id);
}

/** A file that the user has sent, by the query of its link. */
export function uploadIn(known: KnownThread, query: URLSearchParams): Part | undefined {
  const part = turnIn(known, query.get('message') ?? '')?.parts[Number(query.get('part'))];
  return part?.inlineData && part;
}

function messageIdOf(given: string | undefined): string {
  try {
    return given ? checkedId(given, 'messageId') : crypto.randomUUID();
  } catch {
    throw new Refusal(400, 'invalid_input', 'The id of the message is too long, or holds control characters.');
  }
}

/** A message that was stored without an id can only be recognised by what it says. */
function repeatsMessageWithoutId({ stored }: KnownThread, parts: readonly Part[]): boolean {
  const latest = stored.at(-1);
  return latest?.hasOwnId === false && sameJson(parts, latest.parts);
}

/** The first turn that a client's history leaves out, if that history ends with the turn `previousId`. */
function firstTurnAfter({ stored, live }: KnownThread, previousId: string | undefined): MessageToRun['replaces'] {
  const turns = [...stored, ...live.filter(({ id }) => !stored.some((turn) => turn.id === id))];
  const at = turns.findIndex(({ id }) => id === previousId);
  if (at < 0 && previousId !== undefined) return undefined;
  const first = turns.slice(at + 1).find((turn) => turn.parts.length > 0);
  return first && nameForRunner(first);
}

/** The runner knows a turn that was stored without an id by its position. */
function nameForRunner(turn: LiveTurn | StoredTurn): string | number | undefined {
  return turn instanceof LiveTurn || turn.hasOwnId ? turn.id : turn.runs[0]?.record.start;
}
