import { type EntryOf, isAction, type LogEntry } from './protocol.ts';

/** A message and all that followed from it. */
export interface LoggedTurn {
  message: EntryOf<'message'>;
  /** Its entries, without those of any run that refused the answer that it was given. */
  entries: LogEntry[];
  start?: EntryOf<'start'>;
  /** The end of its last run. */
  end?: EntryOf<'end'>;
  /** It went on after a later message. */
  wasOvertaken?: boolean;
}

/** A conversation's log, turn by turn. */
export function turnsIn(log: readonly LogEntry[]): LoggedTurn[] {
  const turns = new Map<number, LoggedTurn>();
  let latest: LoggedTurn | undefined;
  let turn: LoggedTurn | undefined;
  for (const [index, entry] of log.entries()) {
    if (entry.type === 'message') {
      latest = { message: entry, entries: [] };
      turn = latest;
      turns.set(index, latest);
    }
    if ('resumes' in entry) turn = turns.get(entry.resumes ?? -1) ?? turn;
    if (!turn) continue;
    if (entry.type === 'start') turn.start ??= entry;
    if (entry.type === 'end' && entry.isRefusal) {
      turn.entries.length = turn.entries.findLastIndex(isAction);
      continue;
    }
    if (entry.type === 'end') Object.assign(turn, { end: entry, wasOvertaken: turn !== latest });
    turn.entries.push(entry);
  }
  return [...turns.values()];
}

/** The message as a person would write it in a file: plain text if that is all that it has. */
export function messageOfTurn({ message: { parts } }: LoggedTurn): string | typeof parts {
  return parts.length === 1 ? (parts[0]?.text ?? parts) : parts;
}
