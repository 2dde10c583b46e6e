import { replyKey } from '../core/digest.ts';
import { startsTurn } from '../core/history.ts';
import { frozenJson } from '../core/json.ts';
import { MAX } from '../core/limits.ts';
import { type Message, textOf } from '../core/message.ts';
import type { TurnRecord } from '../core/turn-record.ts';
import { NO_MEMORY, type SessionMemory, type StoredFile, type Turn, type TurnProgress } from '../turn/turn.ts';
import type { StateChange, Undo } from './state-changes.ts';
// The history is the session's one growing log. The first message of each turn carries the turn's record, from which
// later turns learn what they need besides the messages.

/** A turn's record as it is stored. */
export interface StoredRecord extends Omit<TurnRecord, 'start' | 'end' | 'files'> {
  files?: StoredFile[];
  /** By `callKey`: true for a call that has come into doubt, and false for one that no longer is. */
  doubts?: Record<string, boolean>;
  replaces?: TurnProgress['replaces'];
  /** For a failed turn with a `messageId`: the keys of the tool calls that ran, and whether a step did. */
  ran?: string[];
  ranStep?: boolean;
}

/** `changes` are those of its turn to the session's state. Format 1 has `undo` instead. */
export type StoredMessage = Message & { record?: StoredRecord; changes?: StateChange[]; undo?: Undo[] };

/** What a session's history says, kept up to date as the history grows. */
export class TurnLog {
  /** The history in which replaced turns are marked. It is the stored array as long as there are none. */
  history: readonly StoredMessage[];
  /** For each `messageId`: where its message is, and where the latest record of its run is. */
  ids: Map<string, { start: number; latest: number }> | undefined;
  /** Where the last turn starts. */
  last = 0;
  memory: SessionMemory = NO_MEMORY;
  readonly #stored: readonly StoredMessage[];
  #marked: StoredMessage[] | undefined;
  #read = 0;
  #unsure: readonly string[] = [];

  constructor(stored: readonly StoredMessage[]) {
    this.#stored = stored;
    this.history = stored;
  }

  /** The history as callers see it, without the failed attempts that were tried again. */
  visible(): StoredMessage[] {
    return this.history.filter(({ parts }) => parts.length > 0);
  }

  catchUp(): this {
    for (let message = this.#stored[this.#read]; message; message = this.#stored[++this.#read]) {
      const { record } = message;
      if (record?.replaces) this.#replace(record.replaces);
      this.#marked?.push(message);
      if (record) this.#take(record, message.id);
    }
    return this;
  }

  #replace(replaces: NonNullable<StoredRecord['replaces']>): void {
    this.#marked = withReplaced(this.history.slice(0, this.#read), replaces);
    this.history = this.#marked;
  }

  #take({ messageId, status, shed, files, doubts }: StoredRecord, id: string | undefined): void {
    const at = this.#read;
    const start = id === undefined ? this.ids?.get(messageId ?? '')?.start : at;
    if (messageId !== undefined && start !== undefined)
      this.ids = (this.ids ?? new Map()).set(messageId, { start, latest: at });
    const { memory } = this;
    const lastTurnFailed = status ? status === 'failed' : memory.lastTurnFailed;
    if (status) this.last = at;
    if (shed || files || doubts || Boolean(memory.lastTurnFailed) !== Boolean(lastTurnFailed)) {
      const firm = shed?.filter(({ unsure, model }) => !unsure || this.#unsure.includes(model)) ?? [];
      const inDoubt = Object.keys(doubts ?? {}).filter((key) => doubts?.[key]);
      this.memory = {
        shed: [...memory.shed, ...firm],
        files: files ? [...memory.files, ...files] : memory.files,
        doubts: [...memory.doubts.filter((key) => doubts?.[key] === undefined), ...inDoubt],
        lastTurnFailed,
      };
    }
    if (status && (shed || this.#unsure.length)) this.#unsure = shed?.map(({ model }) => model) ?? [];
  }
}

const logs = new WeakMap<readonly Message[], TurnLog>();

/** A store that gives the same array each time, grown in place, has each of its messages read once. */
export function logOf(history: readonly Message[]): TurnLog {
  const log = logs.get(history) ?? new TurnLog(history);
  if (history.length) logs.set(history, log);
  return log.catchUp();
}

/** A history whose messages from `from` on are marked as replaced. A retry carries its tool calls along, so those go too. */
export function withReplaced(
  history: readonly StoredMessage[],
  { from, isRetry }: NonNullable<StoredRecord['replaces']>,
): StoredMessage[] {
  return history.map((message, at) =>
    at < from ? message : { ...message, replaced: true, ...(isRetry && { parts: [] }) },
  );
}

/** What is kept of a turn that has come to `end`. */
export function recordOf(
  turn: Turn,
  messages: readonly Message[],
  end: Pick<TurnRecord, 'status' | 'text' | 'output' | 'endedBy' | 'error'>,
): StoredRecord {
  const { messageId, sources, files, shed, answers, replaces, ran, ranStep, settled } = turn.progress;
  const { status, text, output, endedBy, error } = end;
  const record: StoredRecord = { status, endedBy, calls: turn.journal.calls };
  if (text !== undefined && text !== lastText(messages)) record.text = text;
  const doubts = turn.progress.doubts && {
    ...turn.progress.doubts,
    ...Object.fromEntries((settled ?? []).map((key) => [key, false])),
  };
  if (error || sources || files || shed || answers || replaces || doubts)
    Object.assign(record, { error, sources, files, shed, answers, replaces, doubts });
  if (messageId === undefined) return record;
  const kept = frozenJson(output, {
    what: 'The output',
    code: 'invalid_output',
    convert: true,
    maxSize: MAX.messageSize,
  });
  return { ...record, messageId, output: kept, ...(status === 'failed' && { ran, ranStep }) };
}

function lastText(messages: readonly Message[]): string {
  return textOf(messages.at(-1)?.parts ?? []);
}

export function publicMessage({ undo: _, record: __, changes: ___, ...message }: StoredMessage): Message {
  return message;
}

/** The record of the turn whose messages are `history.slice(start, end)`, as a caller sees it. */
export function publicRecord(history: readonly StoredMessage[], start: number, end: number): TurnRecord {
  const messages = history.slice(start, end);
  const { record } = messages[0] ?? {};
  if (!record) return { start, end };
  const { doubts: _, replaces: __, ran: ___, ranStep: ____, files, calls = [], ...rest } = record;
  const replies = Map.groupBy(
    messages.keys(),
    (at) => `${messages[at]?.author} ${replyKey(messages[at]?.parts ?? [])}`,
  );
  const hasAnswer = record.status !== undefined && record.status !== 'failed' && record.status !== 'paused';
  return {
    start,
    end,
    ...(hasAnswer && { text: lastText(messages) }),
    ...rest,
    calls: calls.map((call) => ({ ...call, message: replies.get(`${call.agent} ${call.reply}`)?.shift() })),
    ...(files && { files: files.map(({ key: _, ...file }) => file) }),
  };
}

/** A stored history as a caller sees it, with the record of each turn. A failed attempt that was retried is left out. */
export function turnsOf(stored: readonly Message[]): { history: Message[]; turns: TurnRecord[] } {
  const history = logOf(stored).visible();
  const starts = history.flatMap((message, at) => (message.record || startsTurn(message) ? at : []));
  const turns = starts.map((start, index) => publicRecord(history, start, starts[index + 1] ?? history.length));
  return { history: history.map(publicMessage), turns };
}
