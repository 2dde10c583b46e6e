import type { Message, Part } from '../../core/message.ts';
import type { Ending } from '../../core/outcome.ts';
import { type State, type Write, withWrites } from '../../core/state.ts';
import type { View } from './view.ts';

/** How one tool call came out. */
export interface CallResult {
  value?: unknown;
  /** What the model is told instead of a value. */
  error?: string;
  /** The error is the model's own: an unknown tool or bad arguments. */
  mistake?: boolean;
  writes?: readonly Write[];
  attachments?: readonly Part[];
  /** What a person changed the arguments to. The model is told, or it would report what it had asked for. */
  editedArguments?: Record<string, unknown>;
  ending?: Ending;
  transfer?: string;
  /** The event that `decide` chose. */
  event?: { type: string };
}

/** A model's calls, held back from the transcript until each has a result. */
export interface Batch {
  message: Message;
  results: (CallResult | undefined)[];
  open: number;
}

export interface Fork {
  /** It sees nothing of the conversation, and adds nothing to it. */
  isolated?: boolean;
  /** State that only this lane has. */
  local?: State;
}

/** A line of work that its concurrent siblings cannot see. Joining appends it to its parent. */
export class Lane {
  readonly id: string;
  readonly parent: Lane | undefined;
  readonly isolated: boolean;
  readonly local: State | undefined;
  /** How many of its parent's messages it sees. */
  readonly base: number;
  readonly messages: Message[] = [];
  readonly writes: Write[] = [];
  state: State;
  written: readonly string[];
  /** The request, inside an agent used as a tool. */
  delegated: string | undefined;
  /** The latest answer that was data, for a hand-written machine that gives none of its own. */
  data: { text: string; output: unknown; upTo: number } | undefined;
  /** What its machine gave, for a parent that collects many. */
  output: unknown;
  /** In the order of their forking, which is the declared order. */
  children: Map<string, Lane> | undefined;
  /** By the path of the agent. */
  batches: Map<string, Batch> | undefined;
  /** By the name of the agent. */
  views: Map<string, View> | undefined;

  constructor(id: string, state: State, parent?: Lane, fork?: Fork) {
    this.id = id;
    this.state = state;
    this.parent = parent;
    this.isolated = fork?.isolated ?? false;
    this.local = fork?.local;
    this.base = parent?.messages.length ?? 0;
    this.written = parent?.written ?? [];
    this.delegated = parent?.delegated;
  }

  /** The open batch of the agent at this path. */
  batchOf(agent: string): Batch {
    return this.batches?.get(agent) as Batch;
  }
}

export type Entry = { lane: string } & (
  | { type: 'say'; message: Message }
  | { type: 'retract'; at?: number }
  | { type: 'delegate'; request: string }
  | { type: 'write'; writes: readonly Write[] }
  | ({ type: 'fork'; id: string } & Fork)
  | { type: 'output'; output: unknown }
  | { type: 'data'; text: string; output: unknown }
  | { type: 'drop' }
  | { type: 'open'; agent: string; message: Message; calls: number }
  | { type: 'result'; agent: string; index: number; result: CallResult }
  | { type: 'close'; agent: string }
);

/** A turn's transcript and state. Every change is an entry, so saving appends and restoring replays. */
export class Ledger {
  readonly root: Lane;
  readonly entries: Entry[] = [];
  #lanes: Map<string, Lane> | undefined;

  constructor(state: State) {
    this.root = new Lane('', state);
  }

  lane(id: string): Lane | undefined {
    return id ? this.#lanes?.get(id) : this.root;
  }

  apply(entry: Entry): void {
    const lane = this.lane(entry.lane);
    // Stopping a branch takes a moment in XState, in which it may still finish.
    if (!lane) return;
    this.entries.push(entry);
    switch (entry.type) {
      case 'say':
        lane.messages.push(entry.message);
        break;
      case 'retract':
        lane.messages.splice(entry.at ?? -1, 1);
        lane.views = undefined;
        break;
      case 'delegate':
        lane.delegated = entry.request;
        // Or a second call would find the flag of the first, and finish without doing its work.
        lane.written = [];
        break;
      case 'write':
        lane.state = withWrites(lane.state, entry.writes);
        for (const write of entry.writes) {
          lane.writes.push(write);
          if (!write.given && !lane.written.includes(write.key)) lane.written = [...lane.written, write.key];
        }
        break;
      case 'fork': {
        const state = entry.local ? Object.freeze({ ...lane.state, ...entry.local }) : lane.state;
        const child = new Lane(entry.id, state, lane, entry);
        lane.children ??= new Map();
        lane.children.set(entry.id, child);
        this.#lanes ??= new Map();
        this.#lanes.set(entry.id, child);
        break;
      }
      case 'output':
        lane.output = entry.output;
        break;
      case 'data':
        lane.data = { ...entry, upTo: lane.messages.length };
        break;
      case 'drop':
        lane.parent?.children?.delete(lane.id);
        this.#lanes?.delete(lane.id);
        break;
      case 'open':
        lane.batches ??= new Map();
        lane.batches.set(entry.agent, { message: entry.message, results: [], open: entry.calls });
        break;
      case 'result': {
        const batch = lane.batchOf(entry.agent);
        batch.results[entry.index] = entry.result;
        batch.open--;
        break;
      }
      case 'close':
        lane.batches?.delete(entry.agent);
    }
  }
}
