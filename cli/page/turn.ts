import type { FileRef, Pending, Source } from 'agentchart';
import { isOwned } from '../../core/outcome.ts';
import { type Atlas, edgesFor } from '../../inspect/progress.ts';
import type { EntryOf, Fault, LogEntry, Totals, TurnOutcome, WaitAction } from '../dev/protocol.ts';
import { preview } from './format.ts';
import { actionText, endingOf } from './steps.ts';

/** One item of the chat. `aside` is what an agent said on the way to the `reply`. */
export interface Bubble {
  /** The index of its entry in the log. */
  index: number;
  type: 'user' | 'aside' | 'reply' | 'tool' | 'note' | 'error' | 'file';
  who?: string;
  text: string;
  /** Why a tool, the turn or the process failed. */
  fault?: Fault;
  file?: FileRef;
  /** The latest that a running tool has reported. */
  progress?: string;
  /** The text is a structured answer. */
  isJson?: boolean;
}

export const NO_TOTALS: Totals = { made: 0, saved: 0, tokens: 0, cost: 0, ms: 0 };

/** The totals after an entry, which came `ms` after the one before it. */
export function added(totals: Totals, entry: LogEntry, ms: number): Totals {
  const next = { ...totals, ms: totals.ms + ms };
  if (entry.type === 'call' && entry.kind === 'model') next.made++;
  if (entry.type === 'move' && entry.saved) next.saved++;
  if (entry.type === 'model-result' && entry.usage) {
    next.tokens += tokensOf(entry);
    const { cost } = entry;
    next.cost = cost === undefined || totals.cost === undefined ? undefined : totals.cost + cost;
  }
  return next;
}

/** All the tokens of a model call: input, output and thoughts. */
export function tokensOf({ usage = {} }: EntryOf<'model-result'>): number {
  return usage.totalTokens ?? (usage.inputTokens ?? 0) + (usage.outputTokens ?? 0) + (usage.thoughtTokens ?? 0);
}

type Opening = Pick<StoryTurn, 'index'> & Partial<Pick<StoryTurn, 'closed' | 'codeChanged' | 'continues'>>;

/** A message and all that follows from it, as the chat shows it. */
export class StoryTurn {
  readonly message: EntryOf<'message'>;
  /** The indexes of its first and its latest entry in the log. */
  readonly index: number;
  lastIndex: number;
  /** The waits that its message closed. */
  readonly closed: Pending[];
  /** It is the first turn on a new version of the module. */
  readonly codeChanged: boolean;
  /** The turn of the same message that paused before later messages came. This one is the rest of it. */
  readonly continues: StoryTurn | undefined;
  readonly bubbles: Bubble[] = [];
  readonly sources: Source[] = [];
  totals: Totals = NO_TOTALS;
  /** The end of its latest run, unless the run was refused and changed nothing. */
  end: EntryOf<'end'> | undefined;
  endIndex = -1;
  /** Why the latest answer was refused, if it was. */
  refusal: { wait: string; fault: Fault } | undefined;
  readonly #path: string[] = [];
  readonly #speaking = new Map<string, Bubble>();
  readonly #tools = new Map<string, Bubble>();
  /** An answer is shown once the run has taken it. */
  #answer: (WaitAction & { index: number }) | undefined;

  constructor(message: EntryOf<'message'>, { index, closed = [], codeChanged = false, continues }: Opening) {
    this.message = message;
    this.index = index;
    this.lastIndex = index;
    this.closed = closed;
    this.codeChanged = codeChanged;
    this.continues = continues;
  }

  get outcome(): TurnOutcome {
    const { end, totals } = this;
    const text = end?.result?.text ?? end?.fault?.message ?? '';
    return { ending: end ? endingOf(end) : 'running', text, path: this.#path, totals };
  }

  /** The wait whose answer is on its way to the run. */
  get answering(): string | undefined {
    return this.#answer?.to.id;
  }

  add(entry: LogEntry, { index, who, atlas }: { index: number; who: string; atlas: Atlas }): void {
    this.lastIndex = index;
    const say = (type: Bubble['type'], text: string, more?: Partial<Bubble>): Bubble => {
      const bubble = { index, type, text, ...more };
      this.bubbles.push(bubble);
      return bubble;
    };
    if (this.#answer && entry.type === 'end' && entry.isRefusal && entry.fault) {
      this.refusal = { wait: this.#answer.to.id, fault: entry.fault };
      this.#answer = undefined;
      return;
    }
    if (entry.type !== 'start' && entry.type !== 'stray') this.#showAnswer();
    switch (entry.type) {
      case 'answer':
      case 'event':
      case 'wake':
      case 'resume':
        this.#speaking.clear();
        this.refusal = undefined;
        if (entry.type !== 'resume') this.#answer = { ...entry, index };
        break;
      case 'text-delta': {
        const bubble = this.#speaking.get(entry.path) ?? say('aside', '', { who });
        bubble.text = entry.replaces ? entry.text : bubble.text + entry.text;
        this.#speaking.set(entry.path, bubble);
        break;
      }
      case 'model-result':
      case 'step-end':
        this.#speaking.delete(entry.path);
        break;
      case 'move':
        if (entry.from === undefined && !/#\d+(\/|$)/.test(entry.path)) this.#path.push(who);
        for (const { rule, plumbing, label } of edgesFor(atlas, entry))
          if (rule && !plumbing) this.#path.push(`◆\u00a0${label}`);
        break;
      case 'tool-call':
        if (entry.tool === 'transfer_to_agent') break;
        this.#path.push(`${entry.tool}()`);
        this.#tools.set(entry.callId, say('tool', `${entry.tool} ${preview(entry.args).replace(/^{}$/, '')}`));
        break;
      case 'tool-result': {
        const bubble = this.#tools.get(entry.callId);
        if (bubble) bubble.progress = undefined;
        if (bubble && entry.failed) bubble.fault = { code: 'tool_failed', message: preview(entry.response.error) };
        break;
      }
      case 'progress': {
        const bubble = this.#tools.get(entry.callId ?? '');
        if (bubble) bubble.progress = preview(entry.data);
        break;
      }
      case 'file':
        say('file', entry.file.name, { file: entry.file });
        break;
      case 'source':
        this.sources.push(entry.source);
        break;
      case 'shed':
        say('note', `The provider refused the request, so ${entry.agent} left out ${entry.shed.what}.`);
        break;
      case 'transfer':
        say('tool', `${entry.agent} → ${entry.to}`);
        break;
      case 'stray':
        say('error', `Nothing caught this error: ${entry.fault.message}`, { fault: entry.fault });
        break;
      case 'end': {
        this.end = entry;
        this.endIndex = index;
        const { fault, result } = entry;
        if (fault?.code === 'cancelled') say('note', 'Stopped.');
        else if (fault) say('error', fault.message, { fault });
        if (!result?.text || result.status === 'paused') break;
        const last = this.bubbles.findLastIndex(({ type }) => type !== 'error' && type !== 'file');
        if (this.bubbles[last]?.type === 'aside' && this.bubbles[last].text === result.text)
          this.bubbles.splice(last, 1);
        const isJson = typeof result.output === 'object' && JSON.stringify(result.output) === result.text;
        say('reply', isJson ? JSON.stringify(result.output, null, 2) : result.text, {
          who: result.endedBy?.agent,
          isJson,
        });
      }
    }
  }

  #showAnswer(): void {
    if (!this.#answer) return;
    const { index, ...action } = this.#answer;
    const { to } = action;
    this.#answer = undefined;
    if ('question' in to) this.bubbles.push({ index, type: 'aside', text: to.question, who: to.agent });
    const isOwn = action.type === 'answer' && !isOwned(to);
    const who = isOwn ? undefined : (to.answeredBy ?? (action.type === 'event' ? 'event' : 'job'));
    this.bubbles.push({
      index,
      text: actionText(action),
      ...(action.type === 'wake' ? { type: 'note' } : { type: 'user', who }),
    });
  }
}
