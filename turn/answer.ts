import { asText, frozenParts, isAnswer, type Message, textOf } from '../core/message.ts';
import type { Ending, Outcome } from '../core/outcome.ts';
import type { Reply } from '../core/reply.ts';
import { type State, withWrites } from '../core/state.ts';
import { stateValue } from '../core/state-access.ts';
import { findLatest, isPrivate } from './model-history.ts';
import type { Place } from './place.ts';

// How a machine leaves its turn. This runs while XState works out a transition, which is safe under the pure
// `transition()` because its inert actor has a turn of its own.

/** What a machine has come to when it reaches a final state. */
export interface Conclusion {
  state: State;
  reply?: Reply;
  ending?: Ending;
  transfer?: string;
  /** The guard that made the agent give its answer with tools off. */
  concludedBy?: string;
  /** `beforeAgent` has stepped in. */
  turnedAway?: boolean;
}

export interface AnswerOptions {
  outputKey?: string;
  /** The answer is for the parent alone: it is neither stored nor shown. */
  quiet?: boolean;
}

/** The one path by which every answer is stored, shown and written to `outputKey`. Gives the machine's output. */
export function leave(place: Place, conclusion: Conclusion, options: AnswerOptions): Outcome {
  const { state, reply, ending, transfer, concludedBy, turnedAway } = conclusion;
  let outcome: Outcome;
  if (ending) outcome = ended(place, ending, state, turnedAway);
  else if (transfer) outcome = { status: 'answered', text: '', state, endedBy: { agent: place.name }, transfer };
  else outcome = answered(place, reply ?? { parts: [], text: '', calls: [] }, state, options, turnedAway);
  if (concludedBy && !ending)
    Object.assign(outcome, { status: 'finished', endedBy: { agent: place.name, rule: concludedBy } });
  if (place.up && !place.up.definition) {
    const conflict = place.release();
    if (conflict) throw conflict;
    const { text, output } = outcome;
    if (output !== undefined && output !== text)
      place.turn.journal.apply({ type: 'data', branch: place.up.branch.id, text, output });
  }
  place.emit({ type: 'step-end', status: outcome.status });
  if (!place.standsAlone) return outcome;
  // With no runner, the outermost machine's output is the result of the turn.
  place.turn.dropsWrites = outcome.status === 'blocked';
  return Object.assign(outcome, place.turn.report(), { pending: [] });
}

function answered(
  place: Place,
  reply: Reply,
  state: State,
  { outputKey, quiet }: AnswerOptions,
  turnedAway?: boolean,
): Outcome {
  const { text, output, parts, metadata, from } = reply;
  const outcome: Outcome = { status: 'answered', text, output, state, endedBy: from?.by ?? { agent: place.name } };
  if (outputKey && !reply.problem) {
    const writes = [{ key: outputKey, value: stateValue(outputKey, output, place.stateShape) }];
    place.write(writes);
    outcome.state = withWrites(state, writes);
  }
  if (quiet) return outcome;
  const message: Message = { role: 'model', parts, author: outcome.endedBy.agent, ...(turnedAway && { turnedAway }) };
  if (from?.text !== text) store(place, metadata ? { ...message, metadata } : message, from);
  if (!from || place.definition?.checksText) place.show(text, from?.by);
  return outcome;
}

/** Adds an answer to the transcript, in place of what a child had stored. */
function store(place: Place, message: Message, from: Partial<NonNullable<Reply['from']>> = {}): void {
  const { messages, id: branch } = place.branch;
  const last = messages.length - 1;
  for (let at = last; from.text && at >= (from.since ?? 0); at--) {
    const stored = messages[at];
    if (!stored || !isAnswer(stored) || from.asks?.some((name) => name === stored.author)) continue;
    // The answers of later branches may follow it.
    const isIt = (at === last || stored.author === from.by?.agent) && textOf(stored.parts) === from.text;
    if (isIt || from.since !== undefined) place.turn.journal.apply({ type: 'retract', branch, at });
    if (isIt) break;
  }
  if (message.parts.length) place.say(message);
}

function ended(place: Place, ending: Ending, state: State, turnedAway?: boolean): Outcome {
  const { turn, name, definition } = place;
  const { status, scope, by, text = '', stored } = ending;
  const fixedBy = by.rule ?? by.tool ?? name;
  const isOwn = scope === 'agent' || scope === definition?.kind;
  if (status === 'blocked') turn.progress.blocked = true;
  if (ending.savesCall) place.skipCall(fixedBy);
  const outcome: Outcome = { status, text, state, endedBy: { agent: name, ...by } };
  if (stored !== text)
    store(
      place,
      { role: 'model', parts: frozenParts(text), author: name, fixedBy, ...(turnedAway && { turnedAway }) },
      { by: outcome.endedBy, text: stored },
    );
  // An ending that leaves an agent used as a tool is shown by the agent that called it.
  if ((stored === undefined || definition?.checksText) && (isOwn || !isPrivate(place.branch)))
    place.show(text, ending.isReply ? undefined : outcome.endedBy);
  if (ending.output !== undefined) outcome.output = ending.output;
  if (!isOwn) outcome.ends = scope;
  if (ending.isReply) outcome.isReply = true;
  return outcome;
}

/** The latest tool result or answer: what an ending with no reply answers with. */
export function latestResult({ branch }: Place): string {
  const isResult = ({ role, parts }: Message): boolean => role === 'model' || parts[0]?.functionResponse !== undefined;
  const parts = findLatest([], branch, isResult)?.parts ?? [];
  const response = parts.at(-1)?.functionResponse?.response;
  if (!response) return textOf(parts);
  return asText(Object.keys(response).join() === 'output' ? (response.output ?? '') : response);
}
