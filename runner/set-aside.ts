import { callKey } from '../core/digest.ts';
import { AgentError, listed } from '../core/error.ts';
import { frozenParts, type Message } from '../core/message.ts';
import { isOwned, type Pending } from '../core/outcome.ts';
import { CheckpointWriter } from '../sessions/checkpoint-writer.ts';
import { atRest, type SharedOutcome, sharedChange } from '../sessions/format.ts';
import type { Writer } from '../sessions/lease.ts';
import { type OpenedRun, RunLog } from '../sessions/run-log.ts';
import { END_MARK, nextKey, type ParkedRun, parkMark, resumeMark } from '../sessions/session-journal.ts';
import type { Change, SessionHead } from '../sessions/store.ts';
import { digestsOf, type TurnEnd, takeShared, turnMessages } from '../sessions/turn-change.ts';
import type { StoredMessage } from '../sessions/turn-log.ts';
import { parkedRows, waitChange } from '../sessions/wait-rows.ts';
import { waitingResult } from '../turn/merge.ts';
import type { Turn, TurnProgress } from '../turn/turn.ts';
import { withhold } from './end-turn.ts';
import { currentRows, type OpenSession, opened, type RunnerSetup, restoredTurn, turnStart } from './open-session.ts';

// What becomes of an unfinished run when the session has to go on without it. A run that waits only for the user is
// given up. One that waits for anyone else is parked: what it has done goes into the session, and it resumes later.

export const RUN_GIVEN_UP = { code: 'cancelled', message: 'The run was given up before it had ended.' } as const;

const DECLINED = 'The call was declined: the user went on without approving it. It was not run.';
const UNANSWERED =
  'The call was waiting for the user, who went on without answering. What it waited for was not run, but its earlier steps may or may not have taken effect.';

/** A run that is no longer to be the session's current one, and what is kept of it if it is parked. */
interface Closing {
  turn: Turn;
  end: TurnEnd;
  conflict: AgentError | undefined;
  parked?: ParkedRun;
  /** What the journal gets. */
  lines: string[];
  /** Later requests get this even if the turn's own messages are withheld. */
  notes?: Message[];
}

/** Makes way for a new message, or with `all`, gives up every run. Gives the session as it is afterwards. */
export async function makeWay(setup: RunnerSetup, writer: Writer, all = false): Promise<OpenSession> {
  let session = opened(writer.stored);
  const { run } = session.data;
  if (run) {
    const closing = run.isOwned && !all ? parking(setup, session, run, true) : givingUp(session, run);
    session = await close(setup, writer, session, closing);
  }
  const { parked = [] } = session.data;
  const isKept = (one: ParkedRun): boolean => !all && one.isOwned === true;
  const changed = parked.filter((one) => !isKept(one) || one.pending.some(isUsersApproval));
  if (!changed.length) return session;

  const lost = changed.flatMap((one) => (isKept(one) ? one.pending.filter(isUsersApproval) : one.pending));
  const tools = new Set(lost.flatMap((wait) => ('tool' in wait ? wait.tool : [])));
  const note = noteOf(setup, `Work that was waiting has been given up${tools.size ? `: ${listed(tools)}` : ''}.`);
  const kept = parked.filter(isKept).map(withApprovalsDeclined);
  const lines = changed.flatMap((one) =>
    isKept(one) ? parkMark(withApprovalsDeclined(one)) : [resumeMark(one), END_MARK],
  );
  const change = {
    ...atRest(session.data, kept, lines),
    ...waitChange(parkedRows(parked), parkedRows(kept), false),
  };
  // With a record of its own, the note does not count as the last turn's answer.
  const stored: StoredMessage = { ...note, record: {} };
  await writer.write({ ...change, messages: [stored] }, kept.length ? 'paused' : 'idle');
  await writer.reread();
  return opened(writer.stored);
}

/**
 * Parks the current run so that another can go on, and gives the session as it will then be. The change is written with
 * the other run's first step, so an answer or an event that is refused changes nothing.
 */
export async function stepAside(
  setup: RunnerSetup,
  writer: Writer,
  session: OpenSession,
  run: OpenedRun,
): Promise<OpenSession> {
  const closing = parking(setup, session, run, false);
  // Only the store can tell what becomes of a write to a shared key, which a run from 0.1.0 may still hold.
  if (closing.conflict || closing.turn.progress.isFormat1) return close(setup, writer, session, closing);
  const [change, status] = changeFor(setup, session, closing);
  writer.heldBack = { change, status };
  const { stored } = session;
  const history = stored.history.concat(change.messages ?? []);
  const journal = (change.clearJournal ? [] : stored.journal).concat(change.journal ?? []);
  return opened({ ...stored, status, history, data: change.data ?? stored.data, journal });
}

function isUsersApproval(wait: Pending): wait is Extract<Pending, { kind: 'approval' }> {
  return wait.kind === 'approval' && !isOwned(wait);
}

function withApprovalsDeclined(run: ParkedRun): ParkedRun {
  const declined = run.pending.filter(isUsersApproval);
  if (!declined.length) return run;
  return {
    ...run,
    pending: run.pending.filter((wait) => !isUsersApproval(wait)),
    calls: run.calls.filter((key) => !declined.some(({ tool, args }) => key === callKey(tool, args))),
    declined: [...(run.declined ?? []), ...declined.map(({ id }) => id)],
  };
}

/** Ends the current run, whatever chart saved it. What it has said and done stays in the session. */
function givingUp(session: OpenSession, run: OpenedRun): Closing {
  const turn = restoredTurn(run, turnStart(session));
  const { pending } = run;
  const onlyWaits = session.stored.status === 'paused' && pending.every(({ kind }) => kind !== 'interrupted');
  const conflict = turn.closeCalls((id) => {
    if (pending.some((wait) => wait.kind === 'approval' && wait.callId === id)) return { error: DECLINED };
    return onlyWaits ? { error: UNANSWERED } : undefined;
  });
  recordWaits(turn, pending);
  return { turn, end: { status: 'failed', error: RUN_GIVEN_UP }, conflict, lines: [END_MARK] };
}

/**
 * Sets the current run aside. Later requests say that it is waiting, and see what it has written so far. With
 * `userGoesOn`, the approvals that it asks of the user are declined.
 */
function parking(setup: RunnerSetup, session: OpenSession, run: OpenedRun, userGoesOn: boolean): Closing {
  const { pending } = run;
  const turn = restoredTurn(run, turnStart(session));
  const why = (waits: readonly Pending[]): string => {
    const owners = new Set(waits.flatMap((wait) => wait.answeredBy ?? (isOwned(wait) ? [] : 'the user')));
    return `This is waiting${owners.size ? ` for ${[...owners].join(' and ')}` : ''}`;
  };
  const open = new Set<string | undefined>();
  const kept = userGoesOn ? pending.filter((wait) => !isUsersApproval(wait)) : pending;
  const conflict = turn.closeCalls((id) => {
    const wait = pending.find((one) => 'callId' in one && one.callId === id);
    if (wait && !kept.includes(wait)) return { error: DECLINED };
    open.add(id);
    return waitingResult(why(wait ? [wait] : kept));
  });
  recordWaits(turn, pending);
  const { messages } = turn.journal.root;
  const calls = messages.flatMap(({ parts }) =>
    parts.flatMap(({ functionCall: call }) => (call && open.has(call.id) ? callKey(call.name, call.args) : [])),
  );
  const overtaken = { historyLength: turn.history.length, told: messages.flatMap(digestsOf) };
  const notes = calls.length ? [] : [noteOf(setup, `${why(kept)}. It will go on by itself, so do not start it again.`)];
  // The calls of an agent that is used as a tool are not among the messages.
  for (const wait of kept) if ('tool' in wait && wait.args) calls.push(callKey(wait.tool, wait.args));
  const lines = parkingLines(run, overtaken);
  const { events, dueAt, isOwned: isAnothers, messageId } = run;
  const whole: ParkedRun = {
    key: nextKey(session.data.parked),
    pending,
    events,
    dueAt,
    isOwned: isAnothers,
    messageId,
    calls: [...new Set(calls)],
    log: new RunLog(run.log.lines.concat(lines)),
  };
  const parked = userGoesOn ? withApprovalsDeclined(whole) : whole;
  return { turn, end: { status: 'paused' }, conflict, notes, parked, lines: [...lines, parkMark(parked)] };
}

/** The last checkpoint of a run before it is parked. What the run has done so far is the session's from here on. */
function parkingLines(run: OpenedRun, overtaken: TurnProgress['overtaken']): string[] {
  const { snapshot, entries: _, base, log: __, progress, ...outline } = run;
  // These go into the record that is written now.
  const { sources: _1, files: _2, shed: _3, answers: _4, replaces: _5, doubts: _6, settled: _7, ...rest } = progress;
  // A run that was stored whole has no parts for its actors.
  const actors = base.parts.has('actor') ? {} : { snapshot };
  const checkpoints = new CheckpointWriter(base);
  checkpoints.capture({ ...outline, ...actors, progress: { ...rest, overtaken } }, [{ type: 'refresh', branch: '' }]);
  return checkpoints.take();
}

/** Adds to a turn what later turns have to know of its waits: the calls that may have run, and what the user was asked. */
function recordWaits(turn: Turn, pending: readonly Pending[]): void {
  for (const memo of Object.values(turn.progress.memos ?? {}))
    if (typeof memo === 'object' && 'started' in memo) turn.setDoubt(memo.started, true);
  for (const wait of pending) {
    if (wait.kind === 'interrupted' && wait.callId) turn.setDoubt(callKey(wait.tool, wait.args), true);
    if (wait.kind !== 'input' || !wait.question || isOwned(wait)) continue;
    // The user's next message may well be the answer.
    const message: Message = { role: 'model', parts: frozenParts(wait.question), author: wait.agent };
    turn.journal.apply({ type: 'say', branch: '', message });
  }
}

function noteOf({ root }: RunnerSetup, text: string): Message {
  return { role: 'user', author: root.name, parts: frozenParts(`[${text}]`) };
}

/** The write after which the session has what its current run has done, and no current run. */
function changeFor(
  { root }: RunnerSetup,
  { data }: OpenSession,
  { turn, end, parked, lines, notes = [] }: Closing,
): [Partial<Change>, SessionHead['status']] {
  withhold(turn, root.machine);
  const others = data.parked ?? [];
  const all = parked ? [...others, parked] : others;
  const change = {
    ...atRest(data, all, lines),
    ...waitChange(currentRows(data), parkedRows(parked ? [parked] : []), others.length > 0),
    messages: [...turnMessages(turn, end), ...notes],
  };
  return [change, all.length ? 'paused' : 'idle'];
}

async function close(setup: RunnerSetup, writer: Writer, session: OpenSession, closing: Closing): Promise<OpenSession> {
  const [change, status] = changeFor(setup, session, closing);
  const outcome: SharedOutcome = {};
  await writer.write({ ...change, shared: sharedChange(takeShared(closing.turn, true), outcome) }, status);
  const lost = closing.conflict ?? outcome.conflict;
  if (lost) {
    const fate = `The unfinished run ${closing.parked ? 'goes on waiting' : 'is closed'} without that write`;
    throw new AgentError(lost.code, `${lost.message} ${fate}. If you sent a message, send it again.`);
  }
  await writer.reread();
  return opened(writer.stored);
}
