import { rebase } from '../core/concurrent-writes.ts';
import type { AgentError } from '../core/error.ts';
import { isShared, withWrites } from '../core/state.ts';
import { ownState, type SharedOutcome, sharedChange } from '../sessions/format.ts';
import { holding, type Writer } from '../sessions/lease.ts';
import { changesOf } from '../sessions/state-changes.ts';
import type { Change } from '../sessions/store.ts';
import { addLateResult, refusalNote } from '../turn/late-results.ts';
import type { LateResult, Turn } from '../turn/turn.ts';
import { type OpenSession, opened, type RunnerSetup, unfinishedTurn } from './open-session.ts';

type Landing = [change: Pick<Change, 'messages' | 'journal'>, conflict: AgentError | undefined];

/** Adds to a session what a tool or step did after its turn had stopped. There is no caller to tell of a failure. */
export function storeLateResult(setup: RunnerSetup, sessionId: string, lateResult: () => LateResult): void {
  const store = async (writer: Writer): Promise<void> => {
    if (!writer.stored) return;
    const session = opened(writer.stored);
    const { writes, ...rest } = lateResult();
    const { shared = [], own = [] } = Object.groupBy(writes, ({ key }) =>
      isShared(key, writer.userId) ? 'shared' : 'own',
    );
    const turn = unfinishedTurn(session);
    const late = { ...rest, writes: own };
    const [change, ownConflict] = turn ? inJournal(turn, late) : inHistory(session, late);
    const outcome: SharedOutcome = {};
    await writer.write({ ...change, shared: sharedChange([shared], outcome) });
    const conflict = ownConflict ?? outcome.conflict;
    if (!conflict) return;
    await writer.write({ messages: [refusalNote(setup.root.name, conflict)] });
    throw conflict;
  };
  holding(setup, sessionId, { admit() {} }, store).catch((error) => {
    console.error(`agentchart could not save all of a late result in session "${sessionId}".`, error);
  });
}

/** An unfinished run has its own copy of the state, which would replace a write that was made beside it. */
function inJournal(turn: Turn, late: LateResult): Landing {
  const { entries } = turn.journal;
  const saved = entries.length;
  addLateResult(turn, late);
  return [{ journal: [JSON.stringify(entries.slice(saved))] }, turn.conflict];
}

function inHistory({ stored, data: { state } }: OpenSession, { key, messages, writes }: LateResult): Landing {
  const landed = rebase(state, writes);
  const logged = {
    record: key ? { doubts: { [key]: false } } : {},
    changes: changesOf(state, ownState(withWrites(state, landed.writes), stored.userId)),
  };
  return [
    { messages: messages.map((message, at) => (at === 0 ? { ...message, ...logged } : message)) },
    landed.conflict,
  ];
}
