import type { Pending } from 'agentchart';
import { turnsIn } from './logged-turns.ts';
import { isAction, type LogEntry } from './protocol.ts';

// What a conversation's log says of its waits.

/** How far the conversation's clock is ahead, because timers were skipped. */
export function skippedMsIn(log: readonly LogEntry[]): number {
  return log.reduce((sum, entry) => sum + (entry.type === 'wake' ? entry.skipMs : 0), 0);
}

/** The wait whose timer is the next to be due, unless the last run was an attempt to wake it. */
export function nextDueIn(log: readonly LogEntry[]): (Pending & { dueAt: number }) | undefined {
  const { pending = [] } = log.findLast((entry) => entry.type === 'end')?.session ?? {};
  const tried = log.findLast(isAction);
  return pending
    .filter((wait): wait is Pending & { dueAt: number } => wait.dueAt !== undefined)
    .filter(({ dueAt }) => tried?.type !== 'wake' || tried.to.dueAt !== dueAt)
    .sort((a, b) => a.dueAt - b.dueAt)[0];
}

/** The index of the message whose run has this wait. Of several that wait for one event, the oldest takes it. */
export function turnWaitingFor(log: readonly LogEntry[], { id }: Pending): number | undefined {
  const turn = turnsIn(log).find(({ end }) => end?.result?.pending.some((wait) => wait.id === id));
  return turn && log.indexOf(turn.message);
}
