import { rebase } from '../core/concurrent-writes.ts';
import { type AgentError, listed } from '../core/error.ts';
import { isRecord } from '../core/json.ts';
import { callsIn, type Message, type Part } from '../core/message.ts';
import type { Write } from '../core/state.ts';
import type { Branch, CallResult, Journal } from './journal.ts';

/** What the model is told of a call that has no result, if more is known than that it was stopped. */
export type WhyOpen = (callId: string | undefined) => CallResult | undefined;

const STOPPED = 'The call was cancelled before it finished. It may or may not have taken effect.';

/** The result of a call that was stopped. If it was an agent, the model is told which tools that had called. */
function stopped(call: Branch | undefined): CallResult {
  const calledIn = ({ messages, batches, children }: Branch): string[] => [
    ...[...messages, ...[...(batches?.values() ?? [])].map(({ message }) => message)].flatMap(({ parts }) =>
      callsIn(parts).map(({ name }) => name),
    ),
    ...[...(children?.values() ?? [])].flatMap(calledIn),
  ];
  const tools = new Set(call && calledIn(call));
  return { error: tools.size ? `${STOPPED} These tools were called in it: ${listed(tools)}.` : STOPPED };
}

/** Lands writes that were made from an earlier state of `branch`. Gives the first conflict, whose write is left out. */
export function land(journal: Journal, branch: Branch, writes: readonly Write[]): AgentError | undefined {
  if (!writes.length) return undefined;
  const landed = rebase(branch.state, writes, journal.order);
  journal.apply({ type: 'write', branch: branch.id, writes: landed.writes });
  return landed.conflict;
}

/** The `response` that a model gets for a call. */
export function responseOf({ value = null, error, editedArguments }: CallResult): Record<string, unknown> {
  if (editedArguments)
    return Object.freeze(error === undefined ? { editedArguments, output: value } : { editedArguments, error });
  if (error !== undefined) return Object.freeze({ error });
  return isRecord(value) ? value : Object.freeze({ output: value });
}

/**
 * Adds a batch to the transcript: the calls, and in the same step one response for each, in call order. No other code
 * stores a call, which is why history is always valid.
 */
export function closeBatch(journal: Journal, branch: Branch, agent: string, why?: WhyOpen): AgentError | undefined {
  const { message, results } = branch.batchOf(agent);
  const parts = callsIn(message.parts).map(({ id, name }, index): Part => {
    const result = results[index] ?? why?.(id) ?? stopped(branch.children?.get(`${agent}/${name}#${index}`));
    const response = { id, name, response: responseOf(result) };
    const functionResponse = result.attachments ? { ...response, parts: result.attachments } : response;
    return Object.freeze({ functionResponse: Object.freeze(functionResponse) });
  });
  const responses: Message = { role: 'user', parts: Object.freeze(parts), author: message.author };
  journal.apply({ type: 'close', branch: branch.id, agent });
  journal.apply({ type: 'say', branch: branch.id, message });
  journal.apply({ type: 'say', branch: branch.id, message: responses });
  const writes: Write[] = [];
  for (const result of results) for (const write of result?.writes ?? []) writes.push(write);
  for (const result of results) for (const write of result?.sets ?? []) writes.push(write);
  return land(journal, branch, writes);
}

/**
 * Folds into `branch` all that is still open at or below the actor at `path`: batches, then branches in declared order.
 * It always completes, and gives the first conflict.
 */
export function join(journal: Journal, branch: Branch, path = '', why?: WhyOpen): AgentError | undefined {
  const isBelow = (id: string): boolean => !path || id === path || id.startsWith(`${path}/`);
  let conflict: AgentError | undefined;
  for (const agent of branch.batches?.keys() ?? []) {
    if (isBelow(agent)) conflict = closeBatch(journal, branch, agent, why) ?? conflict;
  }
  const writes: Write[] = [];
  for (const child of branch.children?.values() ?? []) {
    if (!isBelow(child.id)) continue;
    conflict = join(journal, child, '', why) ?? conflict;
    if (!child.isolated)
      for (const message of child.messages) journal.apply({ type: 'say', branch: branch.id, message });
    for (const write of child.writes) if (!Object.hasOwn(child.local ?? {}, write.key)) writes.push(write);
    journal.apply({ type: 'drop', branch: child.id });
  }
  return land(journal, branch, writes) ?? conflict;
}

const GOES_ON = 'It will go on by itself, so do not call it again.';

/** What a model is told of a call that is going to have its result in a later turn. */
export function waitingResult(why: string): CallResult {
  return {
    value: Object.freeze({ status: 'waiting', note: `${why}. ${GOES_ON}` }),
  };
}

/** Whether a response in the history comes from `waitingResult`, and not from the tool. */
export function isWaitingResult(response: object): boolean {
  return 'note' in response && typeof response.note === 'string' && response.note.endsWith(GOES_ON);
}
