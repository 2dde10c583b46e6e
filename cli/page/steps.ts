import type { State } from 'agentchart';
import { type Atlas, edgesFor, machineId } from '../../inspect/progress.ts';
import { summaryOf } from '../summary.ts';
import type { Log } from './session.ts';

/** A line of the timeline. */
export interface Step {
  /** Of its entry in the log. */
  index: number;
  who: string;
  text: string;
  tone: 'user' | 'move' | 'rule' | 'model' | 'tool' | 'state' | 'end' | 'error';
  isSaving?: boolean;
  /** What to show when it is selected, under headings. */
  details?: Record<string, unknown>;
}

type Entry = Log[number];
type Words = Omit<Step, 'index'>;

/** A line for each entry of the log that has something to tell. */
export function stepsOf(atlas: Atlas, log: Log): Step[] {
  const known = new Map<string, string | undefined>();
  const changesIn = (state: State): [string, unknown][] =>
    Object.entries(state).filter(([key, value]) => {
      const before = known.get(key);
      return known.set(key, JSON.stringify(value)).get(key) !== before;
    });
  return log.flatMap((entry, index) => {
    const words = entry.type === 'state' ? stateWords(entry, changesIn(entry.state)) : wordsOf(atlas, entry);
    return words ? { ...words, index } : [];
  });
}

function stateWords({ agent, state }: Entry & { type: 'state' }, changes: [string, unknown][]): Words | undefined {
  if (!changes.length) return undefined;
  const text = `sets ${changes.map(([key]) => key).join(', ')}`;
  return { who: agent, text, tone: 'state', details: { Changed: Object.fromEntries(changes), 'Whole state': state } };
}

function wordsOf(atlas: Atlas, entry: Entry): Words | undefined {
  switch (entry.type) {
    case 'message':
    case 'answer':
      return { who: 'you', text: entry.text, tone: 'user', details: { Sent: entry.text } };
    case 'move':
      return moveWords(atlas, entry);
    case 'request': {
      const { agent, instruction, contents, tools, ...settings } = entry.request;
      const details = {
        Model: entry.model,
        Instruction: instruction,
        Messages: contents
          .map(({ role, parts }) => `${role}: ${parts.map((part) => part.text ?? JSON.stringify(part)).join('\n')}`)
          .join('\n\n'),
        Tools: tools.length ? tools : undefined,
        Settings: Object.keys(settings).length ? settings : undefined,
      };
      return { who: agent, text: 'model request', tone: 'model', details };
    }
    case 'model-result':
      return entry.error && { who: entry.agent, text: `the model failed: ${entry.error}`, tone: 'error' };
    case 'tool-call':
      return { who: entry.agent, text: `calls ${entry.tool}`, tone: 'tool', details: { Arguments: entry.args } };
    case 'tool-result': {
      const text = `${entry.tool} ${entry.failed ? 'gave an error' : 'returned'}`;
      return { who: entry.agent, text, tone: entry.failed ? 'error' : 'tool', details: { Response: entry.response } };
    }
    case 'result': {
      const { text, state, usage } = entry.result;
      return {
        who: 'result',
        text: summaryOf(entry.result),
        tone: 'end',
        details: { Answer: text || undefined, State: state, Usage: usage },
      };
    }
    case 'failure':
      return { who: 'result', text: entry.message, tone: 'error', details: { [entry.code]: entry.message } };
    default:
      return undefined;
  }
}

function moveWords(atlas: Atlas, move: Entry & { type: 'move' }): Words | undefined {
  const who = move.machine;
  if (move.from === undefined)
    return {
      who,
      text: 'starts',
      tone: 'move',
      details: { About: atlas.machines.get(machineId(move.path))?.description },
    };
  const [edge] = edgesFor(atlas, move);
  if (!edge) return move.to === 'failed' ? { who, text: 'fails', tone: 'error' } : undefined;
  const [from, to] = [edge.from, edge.to].map((id) => atlas.states.get(id));
  // A list of rules can be several states that have one label.
  if (from !== to && from?.label === to?.label && !edge.label) return undefined;
  const details = {
    Transition: `${from?.label} → ${to?.label}`,
    Guard: edge.guard,
    'Model call saved by': move.saved,
    About: to?.description,
  };
  const text = `${edge.label} → ${to?.label}`.trim();
  return { who, text, tone: edge.rule ? 'rule' : 'move', isSaving: move.saved !== undefined, details };
}
