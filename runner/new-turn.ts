import { definitionOf } from '../core/definition.ts';
import { AgentError } from '../core/error.ts';
import { startsTurn, userTextOf } from '../core/history.ts';
import { thawed } from '../core/json.ts';
import { isToolWork, type Message, type Part } from '../core/message.ts';
import type { Result } from '../core/outcome.ts';
import { outlivesTurn, type Write } from '../core/state.ts';
import { publicState } from '../core/state-access.ts';
import { stateOf } from '../sessions/format.ts';
import type { Writer } from '../sessions/lease.ts';
import { logOf, publicMessage, publicRecord, withReplaced } from '../sessions/turn-log.ts';
import { beginTurn } from '../turn/start.ts';
import { Turn } from '../turn/turn.ts';
import { noUsage } from '../turn/usage.ts';
import { type OpenSession, opened, type RunnerSetup, runsOf, turnStart } from './open-session.ts';
import { resumeRun } from './resume.ts';
import { runTurn, type TurnCaller } from './session-turn.ts';
import { makeWay, RUN_GIVEN_UP } from './set-aside.ts';
import { depsOf } from './settings.ts';

// What a message from the user leads to: a new turn, or what became of the same message before.

/** A message that has been checked, with what came with it. */
export interface Incoming {
  parts: readonly Part[];
  writes?: Write[];
  messageId?: string;
  replaces?: string | number;
}

export async function newTurn(
  setup: RunnerSetup,
  writer: Writer,
  incoming: Incoming,
  caller: TurnCaller,
): Promise<Result> {
  const { parts, writes, messageId, replaces } = incoming;
  let session = opened(writer.stored);
  const isRepeat = messageId !== undefined && messageId !== replaces;
  if (isRepeat) demandSameMessage(session, messageId, parts);
  const unfinished = isRepeat && runsOf(session.data).find((run) => run.messageId === messageId);
  if (unfinished) return resumeRun(setup, writer, session, unfinished, {}, caller);
  const retry = isRepeat ? firstAttempt(setup, session, messageId, caller) : undefined;
  if (retry && 'status' in retry) return retry;
  const isUnfinished = replaces !== undefined && replaces === session.data.run?.messageId;
  if (replaces !== undefined && !retry && !isUnfinished && startOfTurn(session, replaces) === undefined) {
    const which = typeof replaces === 'number' ? `at position ${replaces}` : `with the id "${replaces}"`;
    throw new AgentError('invalid_input', `Session "${writer.id}" has no message ${which} to replace.`);
  }

  const deps = setup.settings.deps && (await depsOf(setup.settings, writer.id, writer.userId));
  if (session.data.run || session.data.parked) session = await makeWay(setup, writer);
  const start = turnStart(session, setup, deps);
  const from = retry?.from ?? (replaces === undefined ? undefined : startOfTurn(session, replaces));
  const replaced = from === undefined ? undefined : { from, isRetry: retry !== undefined };
  if (replaced) start.history = withReplaced(start.history, replaced);
  // The model sees which tools the first attempt ran. If it asks for one of those calls again, someone has to say so.
  if (retry && start.memory) start.memory = { ...start.memory, doubts: [...start.memory.doubts, ...retry.ran] };

  const turn = new Turn(start);
  if (messageId !== undefined || replaced)
    Object.assign(turn.progress, { messageId, replaces: replaced, ran: retry?.ran });
  beginTurn(turn, parts, messageId);
  for (const message of retry?.toolWork ?? []) turn.journal.apply({ type: 'say', branch: '', message });
  // The first attempt has kept all that came with the message, apart from the keys of its own turn.
  const given = retry ? writes?.filter(({ key }) => !outlivesTurn(key)) : writes;
  if (given) turn.journal.apply({ type: 'write', branch: '', writes: turn.accept(given) });
  return runTurn(setup, writer, turn, session.data, undefined, caller);
}

/** Where a turn starts in the log. A caller names it by its id, or by its position in the history that callers see. */
function startOfTurn({ stored }: OpenSession, name: string | number): number | undefined {
  const log = logOf(stored.history);
  if (typeof name !== 'number') return log.ids?.get(name)?.start;
  const first = log.visible()[name];
  return first && startsTurn(first) && !first.replaced ? log.history.indexOf(first) : undefined;
}

/** Refuses an id that another text has used, whose answer would be the wrong one. */
function demandSameMessage({ stored, data: { run } }: OpenSession, messageId: string, parts: readonly Part[]): void {
  const { history, ids } = logOf(stored.history);
  const first = history[ids?.get(messageId)?.start ?? -1];
  const text = userTextOf(parts);
  // The text of an unfinished run also has a line for each answer to `ask`.
  const differs =
    run?.messageId === messageId
      ? !`${run.progress.userText}\n`.startsWith(`${text}\n`)
      : first && userTextOf(first.parts) !== text;
  if (!differs) return;
  throw new AgentError(
    'invalid_input',
    `The messageId "${messageId}" belongs to another message. Use a new id, or pass \`replaces\` to edit that message.`,
  );
}

/** How a failed attempt at a message is tried again. */
interface SecondAttempt {
  /** Where the first attempt starts in the history. */
  from: number;
  toolWork: Message[];
  ran: string[];
}

/**
 * What became of an earlier message with this id. If its turn ended, that is the result again. If it failed, it is
 * tried again, unless other turns have followed it, a step has run or a write was refused. Then its error is thrown again.
 */
function firstAttempt(
  { root }: RunnerSetup,
  session: OpenSession,
  messageId: string,
  { listener }: TurnCaller,
): Result | SecondAttempt | undefined {
  const { history, ids, last } = logOf(session.stored.history);
  const { start, latest } = ids?.get(messageId) ?? {};
  if (start === undefined || latest === undefined) return undefined;
  const length = history.slice(latest + 1).findIndex((message) => message.record?.status) + 1;
  const end = length ? latest + length : history.length;
  const late = history.slice(latest + 1, end).findIndex((message) => message.record) + 1;
  const record = publicRecord(history, latest, late ? latest + late : end);
  const messages = history.slice(latest, end).map(publicMessage);
  const { ran = [], ranStep, doubts = {} } = history[latest]?.record ?? {};
  const mayRetry = start === last && !ranStep && !session.data.run && record.error?.code !== 'state_conflict';
  if (record.status === 'failed' && mayRetry) {
    // The message meets its checks again. The late results after its turn may belong to a turn that stays withheld.
    const shown = ({ blocked, ...message }: Message, at: number): Message =>
      blocked && latest + at >= record.end ? { ...message, blocked } : message;
    return { from: start, ran: [...ran, ...Object.keys(doubts)], toolWork: messages.map(shown).filter(isToolWork) };
  }

  const { status, text = '', output, endedBy, error, sources = [], files = [], shed = [] } = thawed(record);
  const state = publicState(stateOf(session.stored, session.data), definitionOf(root.machine)?.stateShape);
  const usage = { ...noUsage(), byAgent: {}, byModel: {}, ...(!root.unpriced.length && { cost: 0 }) };
  const report = { state, usage, messages, sessionId: session.stored.id, sources, files, shed };
  if (!status || status === 'failed' || status === 'paused') {
    const { code, message } = error ?? RUN_GIVEN_UP;
    throw Object.assign(new AgentError(code, message), { result: report });
  }
  if (text) listener?.({ type: 'text-delta', text, agent: root.name, path: root.name });
  return { ...report, status, text, output, endedBy, pending: [] };
}
