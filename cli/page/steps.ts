import type { State } from 'agentchart';
import { type Atlas, edgesFor } from '../../inspect/progress.ts';
import { isModelResponse } from '../../inspect/task-outcome.ts';
import type { EntryOf, LogEntry, Totals, WaitAction } from '../dev/protocol.ts';
import type { KeyChange } from './branch-states.ts';
import { duration, partText, preview } from './format.ts';

/** The entries that tell of one call of a model, tool, step or callback. */
export interface CallLog {
  start?: EntryOf<'call'>;
  end?: EntryOf<'return'>;
  /** What a model call used and cost. */
  billed?: EntryOf<'model-result'>;
  /** A tool call as the model asked for it, and what the model was told. A call that is refused has no `start`. */
  asked?: EntryOf<'tool-call'>;
  answered?: EntryOf<'tool-result'>;
}

interface Words {
  text: string;
  tone: 'user' | 'move' | 'rule' | 'model' | 'tool' | 'state' | 'end' | 'error';
}

/** A line of the timeline, with how things stood after it. */
export interface TimelineStep extends Words {
  /** The index of its entry in the log. */
  index: number;
  entry: LogEntry;
  who: string;
  path: string;
  call?: CallLog;
  changes: KeyChange[];
  /** The state as the step's branch saw it. */
  state: State;
  /** The context of the hand-written machine that the step is in. */
  context?: unknown;
  totals: Totals;
  /** The index of its turn in the story. */
  turn: number;
  /** The chart of the version that it ran on. */
  atlas: Atlas;
}

type Context = Pick<TimelineStep, 'atlas' | 'call' | 'changes'>;

/** What the timeline says of an entry. It gives nothing for an entry that the timeline leaves out. */
export function wordsOf(entry: LogEntry, { atlas, call, changes }: Context): Words | undefined {
  switch (entry.type) {
    case 'message':
      return { text: preview(entry.parts.map(partText).join(' ')), tone: 'user' };
    case 'answer':
    case 'event':
    case 'wake':
      return { text: preview(actionText(entry)), tone: 'user' };
    case 'resume':
      return { text: 'Continue', tone: 'user' };
    case 'move':
      return moveWords(atlas, entry);
    case 'write':
      return writeWords(entry, changes);
    case 'call':
      if (entry.kind === 'model') return { text: 'model request', tone: 'model' };
      return entry.kind === 'tool' ? undefined : { text: `runs ${entry.name}`, tone: 'tool' };
    case 'return': {
      const { kind, name } = call?.start ?? {};
      if (kind === 'model' || kind === 'tool' || !entry.fault) return undefined;
      return { text: `${name} threw: ${preview(entry.fault.message)}`, tone: 'error' };
    }
    case 'model-result': {
      if (entry.error)
        return { text: `model failed: ${preview(call?.end?.fault?.message ?? entry.error)}`, tone: 'error' };
      const parts = isModelResponse(call?.end?.output) ? call.end.output.parts.filter(({ thought }) => !thought) : [];
      return { text: `reply: ${preview(parts.map(partText).join(' '))}`, tone: 'model' };
    }
    case 'retry':
      return { text: `retries in ${entry.inMs} ms, after ${entry.error}`, tone: 'error' };
    case 'tool-call':
      return { text: `calls ${entry.tool}`, tone: 'tool' };
    case 'tool-result':
      // A callback may have given the model a result in place of the error.
      if (call?.end?.fault) return { text: `${entry.tool} threw: ${preview(call.end.fault.message)}`, tone: 'error' };
      if (entry.failed) return { text: `${entry.tool} failed: ${preview(entry.response.error)}`, tone: 'error' };
      return { text: `${entry.tool} returned`, tone: 'tool' };
    case 'progress':
      return { text: `${entry.tool} reports ${preview(entry.data)}`, tone: 'tool' };
    case 'file':
      return { text: `saves ${entry.file.name}`, tone: 'state' };
    case 'source':
      return { text: `cites ${entry.source.title ?? entry.source.url ?? entry.source.id}`, tone: 'tool' };
    case 'shed':
      return { text: `leaves out ${entry.shed.what}`, tone: 'error' };
    case 'emitted':
      return { text: `emits ${entry.event.type}`, tone: 'move' };
    case 'stray':
      return { text: `uncaught: ${preview(entry.fault.message)}`, tone: 'error' };
    case 'end':
      if (entry.fault && entry.fault.code !== 'cancelled') return { text: preview(entry.fault.message), tone: 'error' };
      return { text: endingOf(entry), tone: 'end' };
    default:
      return undefined;
  }
}

/** An answer, an event or a skip in time, as the chat shows it. */
export function actionText(action: WaitAction): string {
  if (action.type === 'answer') return action.text;
  if (action.type === 'wake') return action.skipMs ? `${duration(action.skipMs)} later` : 'The time is up';
  const { type, ...data } = action.event;
  return Object.keys(data).length ? `${type} ${JSON.stringify(data)}` : type;
}

/** How a run ended: `finished by finishWhen sent`. */
export function endingOf({ result, fault, isRefusal }: EntryOf<'end'>): string {
  if (isRefusal) return 'refused';
  if (!result) return fault?.code === 'cancelled' ? 'stopped' : `failed with ${fault?.code}`;
  const by = result.endedBy?.rule ?? result.endedBy?.tool;
  return by ? `${result.status} by ${by}` : result.status;
}

function writeWords({ keys }: EntryOf<'write'>, changes: KeyChange[]): Words | undefined {
  if (!changes.length) return undefined;
  const list = (verb: string, isSet: boolean): string[] => {
    const named = changes.filter(({ after }) => (after !== undefined) === isSet).map(({ key }) => key);
    return named.length ? [`${verb} ${named.join(', ')}`] : [];
  };
  const isJoin = !keys.length;
  return { text: [...list(isJoin ? 'merges' : 'sets', true), ...list('deletes', false)].join('; '), tone: 'state' };
}

function moveWords(atlas: Atlas, move: EntryOf<'move'>): Words | undefined {
  if (move.from === undefined)
    return { text: move.item === undefined ? 'starts' : `starts on ${preview(move.item)}`, tone: 'move' };
  const [edge] = edgesFor(atlas, move);
  const because = move.cause ? `: ${preview(move.cause.message)}` : '';
  if (!edge) return move.to === 'failed' ? { text: `fails${because}`, tone: 'error' } : undefined;
  const [from, to] = [edge.from, edge.to].map((id) => atlas.states.get(id));
  // A list of rules can be several states that have one label.
  if (from !== to && from?.label === to?.label && !edge.label && !move.tried) return undefined;
  const text = `${edge.label} → ${to?.label}${because}`.trim();
  return { text, tone: move.cause ? 'error' : edge.rule ? 'rule' : 'move' };
}
