import type { AnyActorRef } from 'xstate';
import { rebase } from '../core/concurrent-writes.ts';
import type { AgentError } from '../core/error.ts';
import { frozen } from '../core/json.ts';
import { type State, valueAt } from '../core/state.ts';
import type { Turn } from '../turn/turn.ts';
import { savedTimers } from '../xstate/timers.ts';
import type { RunSummary } from './checkpoint.ts';
import { CheckpointWriter } from './checkpoint-writer.ts';
import { atRest, encode, forgetJournal, type SessionData, type SharedOutcome, sharedChange } from './format.ts';
import { LargeValues } from './large-values.ts';
import type { Writer } from './lease.ts';
import type { RunBase } from './run-log.ts';
import { END_MARK, nextKey } from './session-journal.ts';
import type { Change, SessionHead, StoredWait } from './store.ts';
import { type TurnEnd, takeShared, turnMessages } from './turn-change.ts';
import { parkedRows, waitChange, waitRows } from './wait-rows.ts';

/** What the store has of a run that goes on. */
export interface Resumed {
  base: RunBase;
  /** How many of its turn's entries the store has. */
  replayed: number;
  rows: readonly StoredWait[];
  /** For a parked run, the line that makes it the current one. */
  mark?: string;
}

const NO_ROWS: readonly StoredWait[] = [];

/** Makes the writes of one turn: its checkpoints, its pause or its end, each with the shared keys that are due. */
export class TurnSaver {
  /** The latest write before the turn's last. */
  saving: Promise<void> | undefined;
  /** Another session's write has made one of this turn's impossible. */
  conflict: AgentError | undefined;
  readonly #writer: Writer;
  readonly #turn: Turn;
  readonly #data: SessionData;
  readonly #resumed: Resumed | undefined;
  #checkpoints: CheckpointWriter | undefined;
  /** How many of the turn's entries have been captured. */
  #entries: number;
  /** The characters that the turn has added to the journal. */
  #written = 0;
  /** The rows that the store has of the run's waits. After a write that was refused, they are not known. */
  #rows: readonly StoredWait[] | undefined;

  /** `data` has the session's other runs as `parked`. */
  constructor(writer: Writer, turn: Turn, data: SessionData, resumed: Resumed | undefined) {
    this.#writer = writer;
    this.#turn = turn;
    this.#data = data;
    this.#resumed = resumed;
    this.#entries = resumed?.replayed ?? 0;
    this.#rows = resumed?.rows ?? NO_ROWS;
  }

  capture(root: AnyActorRef, summary: RunSummary): void {
    const { progress, journal } = this.#turn;
    this.#checkpoints ??= new CheckpointWriter(
      this.#resumed?.base ?? {
        parts: new Map(),
        largeValues: new LargeValues(this.#data.state),
        stateAt: this.#writer.stored?.history.length ?? 0,
      },
    );
    this.#checkpoints.captureActors(root);
    const outline = { ...summary, root: root.id, timers: savedTimers(root), progress };
    this.#checkpoints.capture(outline, journal.entries.slice(this.#entries));
    this.#entries = journal.entries.length;
  }

  /** Writes what has been captured. With no `run`, it writes only shared keys. */
  save(run: RunSummary | undefined): Promise<void> {
    this.saving = run ? this.#write(this.#checkpoint(run), 'running') : this.#write({}, undefined);
    return this.saving;
  }

  pause(run: RunSummary): Promise<void> {
    return this.#write(this.#checkpoint(run), 'paused', true);
  }

  end(end: TurnEnd): Promise<void> {
    const messages = turnMessages(this.#turn, end);
    const { parked, isFormat1 } = this.#data;
    const change = this.#checkpoints || this.#resumed || isFormat1 ? { messages, ...this.#withoutRun() } : { messages };
    return this.#write(change, parked?.length ? 'paused' : 'idle', true);
  }

  #checkpoint(run: RunSummary): Partial<Change> {
    const { parked, isFormat1, firstState } = this.#data;
    const isFirst = this.#written === 0;
    const journal = this.#checkpoints?.take() ?? [];
    if (isFirst && this.#resumed?.mark) journal.unshift(this.#resumed.mark);
    for (const line of journal) this.#written += line.length;
    const data = isFirst && isFormat1 ? encode(firstState) : undefined;
    return { data, journal, ...this.#newWaits(waitRows(run, nextKey(parked))) };
  }

  /** The change after which the store no longer has the run. */
  #withoutRun(): Partial<Change> {
    const { parked = [], journalSize = 0 } = this.#data;
    const mark = this.#resumed?.mark;
    // The write that had the mark may have been refused. A second mark does no harm to a run that is over.
    const marks = mark ? [mark, END_MARK] : [END_MARK];
    const data = { ...this.#data, journalSize: journalSize + this.#written };
    const change = atRest(data, parked, marks);
    if (change.clearJournal) forgetJournal(this.#writer.stored);
    return { ...change, ...this.#newWaits(NO_ROWS) };
  }

  #newWaits(rows: readonly StoredWait[]): Partial<Change> {
    const { parked = [] } = this.#data;
    const before = this.#rows;
    this.#rows = rows;
    return before ? waitChange(before, rows, parked.length > 0) : { waits: [...parkedRows(parked), ...rows] };
  }

  #write(change: Partial<Change>, status: SessionHead['status'] | undefined, isLast = false): Promise<void> {
    const { uncommitted = [] } = this.#turn;
    const lists = takeShared(this.#turn, change.messages !== undefined);
    const outcome: SharedOutcome = {};
    const shared = lists.length ? sharedChange(lists, outcome) : undefined;
    if (!shared) return this.#writer.write(change, status, isLast);
    const { keys, apply } = shared;
    // Nothing is saved with a refused write, or a run that crashed just then would go on as if it had been made.
    const applyAll = (current: State): State => {
      const values = apply(current);
      if (outcome.conflict && !this.conflict) throw outcome.conflict;
      return values;
    };
    return this.#writer.write({ ...change, shared: { keys, apply: applyAll } }, status, isLast).then(
      () => this.#show(keys, outcome.values ?? {}),
      (error) => {
        if (!outcome.conflict || this.conflict) throw error;
        this.conflict = outcome.conflict;
        this.#rows = undefined;
        this.#show(keys, outcome.values ?? {});
        const others = uncommitted.filter((writes) => outcome.landed?.includes(writes));
        this.#turn.uncommitted = [...others, ...(this.#turn.uncommitted ?? [])];
      },
    );
  }

  /** Lets the turn see what the store has made of its shared keys, with any writes that it has made since on top. */
  #show(keys: readonly string[], values: State): void {
    const { journal, uncommitted = [] } = this.#turn;
    journal.share(keys.map((key) => ({ key, value: frozen(valueAt(values, key)) })));
    for (const writes of uncommitted)
      journal.share(
        rebase(
          journal.root.state,
          writes.filter(({ key }) => keys.includes(key)),
        ).writes,
      );
  }
}
