import { asText, isAnswer, type Message, textOf } from '../core/message.ts';
import type { Ending } from '../core/outcome.ts';
import type { Call, Reply } from '../core/reply.ts';
import type { CallResult } from './journal.ts';
import { closeBatch, responseOf } from './merge.ts';
import { findLatest } from './model-history.ts';
import type { EffectOutput, Place } from './place.ts';

/** One call of a batch, as the input of the actor that runs it. */
export interface BatchCall extends Call {
  index: number;
  /** The id of the wait for its result, if the tool is told that id before the wait begins. */
  waitId?: string;
  /** For a call that is refused: the tools that the model was offered, if they were not all of the agent's. */
  offered?: readonly string[];
}

/** Starts a batch for the agent at `place`. */
export function openBatch(place: Place, { parts, calls, text, metadata }: Reply, quiet = false): void {
  const message: Message = { role: 'model', parts, author: place.name, ...(metadata && { metadata }) };
  place.turn.journal.apply({ type: 'open', branch: place.branch.id, agent: place.path, message, calls: calls.length });
  if (!quiet) place.show(text);
  for (const { name, id, args } of calls) place.emit({ type: 'tool-call', tool: name, callId: id, args });
}

/** Records how a call came out, and gives nothing while others are open. After the last, the batch goes into the transcript and its writes land. */
export function report(place: Place, { index, name, id }: BatchCall, result: CallResult): EffectOutput | undefined {
  const { turn, branch, path } = place;
  const batch = branch.batchOf(path);
  const sets = result.sets && turn.accept(result.sets);
  turn.journal.apply({
    type: 'result',
    branch: branch.id,
    agent: path,
    index,
    result: sets ? { ...result, sets } : result,
  });
  if (turn.host.emit) {
    place.emit({
      type: 'tool-result',
      tool: name,
      callId: id,
      response: responseOf(result),
      failed: result.error !== undefined,
    });
  }
  if (batch.open || turn.closed) return undefined;
  const before = branch.writes.length;
  const conflict = closeBatch(turn.journal, branch, path);
  if (conflict || branch.writes.length > before) place.settled(conflict, branch.writes.slice(before));

  const settled: EffectOutput = { facts: place.facts };
  let widest = -1;
  let block: Ending | undefined;
  for (const { ending, transfer, event, mistake, error, value } of batch.results.filter((one) => one !== undefined)) {
    settled.transfer ??= transfer;
    settled.event ??= event;
    if (mistake) settled.mistake ??= error;
    if (!ending) continue;
    const own: Ending = { savesCall: true, ...ending, ...answerOf(place, ending, value) };
    if (ending.status === 'blocked') block ??= own;
    const reach = place.reach(ending.scope, name);
    if (reach <= widest) continue;
    widest = reach;
    settled.ending = own;
  }
  if (block && settled.ending) settled.ending = { ...block, scope: settled.ending.scope };
  return settled;
}

/** What an ending answers with: its reply, or else the result of its tool or step, or else the latest answer. */
export function answerOf({ branch }: Place, { text }: Ending, result: unknown): Pick<Ending, 'text' | 'stored'> {
  if (text !== undefined || result !== undefined) return { text: text ?? asText(result) };
  const latest = textOf(findLatest([], branch, isAnswer)?.parts ?? []);
  return { text: latest, stored: latest || undefined };
}
