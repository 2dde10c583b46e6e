import type { Pending } from '../core/outcome.ts';
import { valueAt } from '../core/state.ts';
import type { Turn, TurnProgress } from '../turn/turn.ts';
import type { PersistedActor } from '../xstate/snapshots.ts';
import type { SavedTimer } from '../xstate/timers.ts';

/** What is known of an unfinished run without opening it. */
export interface RunSummary {
  pending: Pending[];
  /** The events that its hand-written machines take now. */
  events?: string[];
  /** When its next timer is due. It is zero for a run that was interrupted, and that no one else would resume. */
  dueAt?: number;
  /** The user's next message does not cancel it. */
  isOwned?: boolean;
  messageId?: string;
}

/** An unfinished run. With its journal, it is all that another process needs to go on. */
export interface Checkpoint extends RunSummary {
  /** The id of the root actor, with which every path starts. In format 1 it is absent, and is the flow's name. */
  root?: string;
  snapshot: PersistedActor;
  /** XState's snapshots leave `after` timers out. */
  timers: SavedTimer[];
  progress: TurnProgress;
}

/** Format 1 kept no completion order, so a run takes it from `merged`, a copy whose open work has all been joined. */
export function addCompletionOrder({ journal }: Turn, merged: Turn): void {
  if (!journal.order || journal.order.updated.size) return;
  const isInConflict = merged.closeCalls() !== undefined;
  for (const key of [...journal.order.latest.keys()]) {
    journal.apply({ type: 'latest', branch: '', write: { key, value: valueAt(merged.state, key) }, isInConflict });
  }
}
