import type { Outline } from 'agentchart/inspect';
import type { EvalCase, EvalTurn } from 'agentchart/testing';
import { nameOfWait } from '../../../core/outcome.ts';
import { machineId } from '../../../inspect/ids.ts';
import { outlinesIn } from '../../../inspect/progress.ts';
import { isModelResponse } from '../../../inspect/task-outcome.ts';
import { comparable } from '../../../testing/recording/comparable.ts';
import type { RecordedCall } from '../../../testing/recording/file.ts';
import { type LoggedTurn, messageOfTurn } from '../logged-turns.ts';
import { unpacked } from '../packed-request.ts';

/**
 * The turns before the first one that an eval case cannot express. That is a turn that failed, or that went on by an
 * event, a timer, a restart or after a later message.
 */
export function playableTurns(turns: LoggedTurn[]): LoggedTurn[] {
  const first = turns.findIndex(
    ({ entries, end, wasOvertaken }) =>
      !end?.result || wasOvertaken || entries.some(({ type }) => ['resume', 'event', 'wake'].includes(type)),
  );
  return first < 0 ? turns : turns.slice(0, first);
}

/** A case that expects each turn to come out as it did. */
export function evalCaseOf(name: string, userId: string | undefined, turns: LoggedTurn[], outline: Outline): EvalCase {
  const { state = {} } = turns[0]?.start ?? {};
  return {
    name,
    userId,
    state: Object.keys(state).length ? state : undefined,
    turns: turns.map((turn) => evalTurnOf(turn, outlinesIn(outline))),
  };
}

function evalTurnOf(turn: LoggedTurn, machines: Outline[]): EvalTurn {
  const { status, text, endedBy, usage } = turn.end?.result ?? {};
  const isInside = (path: string, kinds: Outline['kind'][]): boolean =>
    machines.some(({ id, kind }) => kinds.includes(kind) && machineId(path).startsWith(`${id}/`));
  const calls = turn.entries.filter((entry) => entry.type === 'tool-call');
  const own = calls.filter(({ path }) => !isInside(path, ['toolCall']));
  const answers = turn.entries.flatMap((entry) =>
    entry.type === 'answer' ? { to: nameOfWait(entry.to), ...entry.answer } : [],
  );
  return {
    message: messageOfTurn(turn),
    answers: answers.length ? answers : undefined,
    expect: {
      status,
      endedBy,
      text: text || undefined,
      tools: own.map(({ tool, args }) => ({ name: tool, args })),
      toolOrder: own.some(({ path }) => isInside(path, ['parallel', 'fanOut', 'machine'])) ? 'any-order' : undefined,
      maxModelCalls: usage?.modelCalls,
    },
  };
}

/** The turns' model calls, as a recording holds them. */
export function recordedCallsOf(turns: LoggedTurn[]): RecordedCall[] {
  const pieces = new Map<string, unknown>();
  const calls = new Map<string, RecordedCall>();
  for (const entry of turns.flatMap(({ entries }) => entries)) {
    if (entry.type === 'piece') pieces.set(entry.id, entry.value);
    if (entry.type === 'call' && entry.request)
      calls.set(entry.id, { request: comparable(unpacked(entry.request, pieces)), model: entry.name });
    const call = entry.type === 'return' && calls.get(entry.id);
    if (!call) continue;
    if (entry.fault) call.error = entry.fault.details ?? { code: 'model_error', message: entry.fault.message };
    else if (isModelResponse(entry.output)) call.response = entry.output;
  }
  return [...calls.values()];
}
