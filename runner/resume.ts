import type { AnyEventObject } from 'xstate';
import { AgentError, listed } from '../core/error.ts';
import { isRecord } from '../core/json.ts';
import type { Result } from '../core/outcome.ts';
import { addCompletionOrder } from '../sessions/checkpoint.ts';
import { fitToChart } from '../sessions/fit-to-chart.ts';
import { openRun } from '../sessions/format.ts';
import type { Writer } from '../sessions/lease.ts';
import { resumeMark } from '../sessions/session-journal.ts';
import { parkedRows } from '../sessions/wait-rows.ts';
import type { Turn } from '../turn/turn.ts';
import {
  currentRows,
  type OpenSession,
  opened,
  type RunnerSetup,
  restoredTurn,
  runsOf,
  turnStart,
  type UnfinishedRun,
} from './open-session.ts';
import { runTurn, type TurnCaller } from './session-turn.ts';
import { stepAside } from './set-aside.ts';
import { depsOf } from './settings.ts';
import { isWaitNamed, notPending, type RunInput, unexpectedEvent } from './waits.ts';

// The ways in which a saved run goes on: by answers, by an event, or because a timer is due.

/** Goes on with the run that waits for these answers. With none, it is a run that was interrupted or is due, or else the latest. */
export function resumeByAnswers(
  setup: RunnerSetup,
  writer: Writer,
  input: RunInput,
  caller: TurnCaller,
): Promise<Result> {
  const session = opened(writer.stored);
  const runs = runsOf(session.data);
  const latest = runs.at(-1);
  if (!latest)
    throw new AgentError('not_pending', `Session "${writer.id}" has no run to resume. A decision is used only once.`);
  if (!isRecord(input.answers))
    throw new AgentError('invalid_answer', 'Answers are an object: { [pending.id]: { approved: true } }.');
  const keys = Object.keys(input.answers);
  const runOf = (key: string): UnfinishedRun | undefined =>
    runs.find(({ pending }) => pending.some((wait) => isWaitNamed(wait, key)));
  // A job's result may come before the wait for it has been saved.
  const interrupted =
    session.stored.status === 'running' && session.data.run
      ? session.data.run
      : runs.findLast(({ dueAt, pending }) => dueAt === 0 || !pending.length);
  const unknown = keys.filter((key) => !runOf(key));
  if (unknown.length && !interrupted)
    throw notPending(
      writer.id,
      unknown,
      `It waits for: ${listed(runs.flatMap(({ pending }) => pending.map(({ id }) => id)))}`,
    );
  const due = runs.find(({ dueAt = Infinity }) => dueAt <= Date.now());
  const [run = interrupted ?? due ?? latest, another] = new Set(keys.map((key) => runOf(key) ?? interrupted));
  if (another)
    throw new AgentError(
      'invalid_answer',
      'These answers are for waits of different turns. Give them one turn at a time.',
    );
  return resumeRun(setup, writer, session, run, input, caller);
}

/** Gives an event to the oldest run that takes it. */
export async function resumeByEvent(
  setup: RunnerSetup,
  writer: Writer,
  input: RunInput & { event: AnyEventObject },
  caller: TurnCaller,
): Promise<Result> {
  const { type } = input.event;
  const fits = (taken: string): boolean => (taken.endsWith('*') ? type.startsWith(taken.slice(0, -1)) : taken === type);
  const runs = runsOf(opened(writer.stored).data);
  let refusal: AgentError | undefined;
  for (const [index, { events }] of runs.entries()) {
    // A run that was interrupted, or that 0.1.0 saved, does not say which events it takes.
    if (events && !events.some(fits)) continue;
    // An attempt changes the objects that it is given, and may park the current run, so each reads the session anew.
    const session = opened(writer.stored);
    try {
      return await resumeRun(setup, writer, session, runsOf(session.data)[index] as UnfinishedRun, input, caller);
    } catch (error) {
      if (!(error instanceof AgentError) || error.code !== 'unexpected_event') throw error;
      if (events || !refusal) refusal = error;
    }
  }
  const taken = runs.flatMap(({ events = [] }) => events);
  throw refusal ?? unexpectedEvent(writer.id, input.event, taken);
}

/** Goes on with the run whose timer is due at this time, unless someone else has done so since. */
export async function resumeDue(setup: RunnerSetup, writer: Writer, dueAt: number): Promise<Result | undefined> {
  const session = opened(writer.stored);
  const due = runsOf(session.data).find((run) => run.dueAt === dueAt);
  return due && resumeRun(setup, writer, session, due, {}, { isTrusted: true });
}

/** Goes on with one of a session's runs. A parked one becomes the current run, and the current one is parked. */
export async function resumeRun(
  setup: RunnerSetup,
  writer: Writer,
  given: OpenSession,
  chosen: UnfinishedRun,
  input: RunInput,
  caller: TurnCaller,
): Promise<Result> {
  const deps = setup.settings.deps && (await depsOf(setup.settings, writer.id, writer.userId));
  writer.heldBack = undefined;
  const isParked = 'key' in chosen;
  const current = given.data.run;
  const session = isParked && current ? await stepAside(setup, writer, given, current) : given;
  const { stored } = session;
  const data = isParked
    ? { ...session.data, parked: session.data.parked?.filter(({ key }) => key !== chosen.key) }
    : session.data;
  const run = isParked ? { ...openRun(chosen.log, stored.history, data), pending: chosen.pending } : chosen;
  const restore = (): Turn => restoredTurn(run, turnStart({ stored, data }, setup, deps));
  const turn = restore();
  const replayed = turn.journal.entries.length;
  if (run.progress.isFormat1) addCompletionOrder(turn, restore());
  const checkpoint = fitToChart(run, turn, setup.root.machine);
  const saved = isParked
    ? { rows: parkedRows([chosen]), mark: resumeMark(chosen), declined: chosen.declined }
    : { rows: currentRows(data) };
  return runTurn(setup, writer, turn, data, { ...input, ...saved, checkpoint, base: run.base, replayed }, caller);
}
