import type { ModelRequest, Pending, State } from 'agentchart';
import { isOwned } from '../../core/outcome.ts';
import { machineId } from '../../inspect/ids.ts';
import { type Atlas, atlasOf } from '../../inspect/progress.ts';
import { unpacked } from '../dev/packed-request.ts';
import { isAction, type LogEntry, type PackedRequest, type Totals, type UserAction } from '../dev/protocol.ts';
import { BranchStates, type KeyChange, parentOf } from './branch-states.ts';
import { type CallLog, type TimelineStep, wordsOf } from './steps.ts';
import { added, NO_TOTALS, StoryTurn } from './turn.ts';

/** A conversation's log, as turns for the chat and steps for the timeline. Each entry is read once, as it arrives. */
export class Story {
  readonly log: LogEntry[] = [];
  readonly turns: StoryTurn[] = [];
  readonly steps: TimelineStep[] = [];
  pending: Pending[] = [];
  /** The ids of the waits that have been given an answer. */
  readonly answered: Set<string> = new Set();
  isBusy = false;
  /** How far its clock is ahead, because timers were skipped. */
  skippedMs = 0;
  /** What the whole conversation has spent. */
  totals: Totals = NO_TOTALS;
  readonly #states = new BranchStates();
  readonly #pieces = new Map<string, unknown>();
  /** Each call by its id. A tool call is also under its `callId`, and an actor's latest model call under its path. */
  readonly #calls = new Map<string, CallLog>();
  /** The context of each hand-written machine, by its path. */
  readonly #contexts = new Map<string, unknown>();
  #atlas: Atlas | undefined;
  #codeChanged = false;

  add(entry: LogEntry): void {
    const ms = this.isBusy ? Math.max(0, entry.at - (this.log.at(-1)?.at ?? entry.at)) : 0;
    const index = this.log.push(entry) - 1;
    if (entry.type === 'piece') this.#pieces.set(entry.id, entry.value);
    if (entry.type === 'code') {
      this.#codeChanged = this.#atlas !== undefined;
      this.#atlas = atlasOf(entry.outline);
      return;
    }
    if (isAction(entry)) this.#open(entry, index);
    const [turn, atlas] = [this.turns.at(-1), this.#atlas];
    if (!turn || !atlas) return;

    this.totals = added(this.totals, entry, ms);
    turn.totals = added(turn.totals, entry, ms);
    const changes = this.#follow(entry, atlas);
    const call = this.#callOf(entry);
    const path = 'path' in entry ? entry.path : (call?.start?.path ?? '');
    const who = nameOf(entry, call) + itemNumbers(atlas, path);
    const words = wordsOf(entry, { atlas, call, changes });
    turn.add(entry, { index, who, atlas });
    if (!words) return;
    const state = entry.type === 'end' && entry.session ? entry.session.state : this.#states.at(path);
    const context = this.#contexts.get(path);
    this.steps.push({
      ...words,
      context,
      index,
      entry,
      who,
      path,
      call,
      changes,
      state,
      turn: this.turns.length - 1,
      atlas,
      totals: this.totals,
    });
  }

  /** The request as the model got it. */
  unpacked(request: PackedRequest): ModelRequest {
    return unpacked(request, this.#pieces);
  }

  /** A run begins. A message starts a turn, and so does a run that goes on after later messages. */
  #open(entry: LogEntry & UserAction, index: number): void {
    this.isBusy = true;
    if (entry.type === 'message') {
      this.turns.push(
        new StoryTurn(entry, {
          index,
          codeChanged: this.#codeChanged,
          closed: this.pending.filter((wait) => !isOwned(wait)),
        }),
      );
      this.pending = this.pending.filter(isOwned);
      this.#codeChanged = false;
    }
    if (!('to' in entry)) return;
    this.answered.add(entry.to.id);
    const earlier = this.turns.findLast(({ message }) => message === this.log[entry.resumes ?? -1]);
    if (earlier && earlier !== this.turns.at(-1))
      this.turns.push(new StoryTurn(earlier.message, { index, continues: earlier }));
  }

  /** The entries of a turn up to the index `last`, after those of the turn that it continues. */
  entriesOf(turn: StoryTurn, last: number = turn.lastIndex): LogEntry[] {
    return [...(turn.continues ? this.entriesOf(turn.continues) : []), ...this.log.slice(turn.index, last + 1)];
  }

  /** Keeps up with the run, its waits and its state, and gives the writes that the entry makes. */
  #follow(entry: LogEntry, atlas: Atlas): KeyChange[] {
    switch (entry.type) {
      case 'wake':
        this.skippedMs += entry.skipMs;
        break;
      case 'start':
        this.#begin(entry.state);
        break;
      case 'move':
        if (entry.context !== undefined || entry.from === undefined) this.#contexts.set(entry.path, entry.context);
        if (entry.from === undefined && startsBranch(atlas, entry.path)) this.#states.fork(entry.path);
        break;
      case 'write':
        return this.#states.write(entry);
      case 'end':
        this.isBusy = false;
        this.answered.clear();
        if (entry.session) this.pending = entry.session.pending;
        else if (entry.fault?.code === 'interrupted') this.pending = [];
    }
    return [];
  }

  #begin(state: State): void {
    const cause = this.steps.findLast(({ tone }) => tone === 'user');
    this.#states.start(state, cause?.entry.type === 'message');
    if (cause) cause.state = this.#states.at('');
  }

  #callOf(entry: LogEntry): CallLog | undefined {
    const callUnder = (key: string): CallLog => this.#calls.getOrInsert(key, {});
    const toolKey = (callId: string): string => `${this.turns.length} ${callId}`;
    switch (entry.type) {
      case 'tool-call':
        this.#calls.delete(toolKey(entry.callId));
        return Object.assign(callUnder(toolKey(entry.callId)), { asked: entry });
      case 'tool-result':
        return Object.assign(callUnder(toolKey(entry.callId)), { answered: entry });
      case 'call': {
        const call = entry.kind === 'tool' && entry.callId ? callUnder(toolKey(entry.callId)) : {};
        this.#calls.set(entry.id, call);
        if (entry.kind === 'model') this.#calls.set(entry.path, call);
        return Object.assign(call, { start: entry });
      }
      case 'return':
        return Object.assign(callUnder(entry.id), { end: entry });
      case 'model-result':
        return Object.assign(callUnder(entry.path), { billed: entry });
      case 'move':
        return entry.cause?.code === 'invalid_reply' ? this.#calls.get(entry.path) : undefined;
      default:
        return undefined;
    }
  }
}

function nameOf(entry: LogEntry, call: CallLog | undefined): string {
  if (entry.type === 'move') return entry.machine;
  if ('agent' in entry) return entry.agent;
  if (entry.type === 'end') return 'result';
  if (entry.type === 'wake') return 'clock';
  if (entry.type === 'answer' && entry.to.answeredBy) return entry.to.answeredBy;
  return entry.type === 'stray' ? 'process' : (call?.start?.agent ?? 'you');
}

function startsBranch(atlas: Atlas, path: string): boolean {
  const kind = path.includes('/') && atlas.machines.get(machineId(parentOf(path)))?.kind;
  return kind === 'parallel' || kind === 'fanOut';
}

/** ` #3` inside the third item of a fan-out, and ` #3.1` inside a fan-out of that item. */
function itemNumbers(atlas: Atlas, path: string): string {
  const numbers = [...path.matchAll(/#(\d+)(?=\/|$)/g)]
    .filter(({ index }) => startsBranch(atlas, path.slice(0, index)))
    .map(([, number]) => Number(number) + 1);
  return numbers.length ? ` #${numbers.join('.')}` : '';
}
