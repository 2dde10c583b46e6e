import { UNSPACED } from '../../callbacks/words.ts';
import { digest } from '../../core/digest.ts';
import { startsTurn } from '../../core/history.ts';
import type { Message, Part } from '../../core/message.ts';
import type { PastRequest } from './past-call.ts';
import { estimateTokens, readableText } from './tokens.ts';

/** A tool's result counts as large from this many tokens. */
const LARGE_RESULT = 1000;
/** A request of more messages than this takes the id of the whole conversation, so that no request costs more to identify. */
const LONGEST_WINDOW = 64;
/** Quotes are looked for in this many characters of a message. */
const LONGEST_SEARCH = 100_000;

/** What shows that one text draws on another: a number or code, 20 characters from the start of a word, or 8 unspaced ones. */
const PHRASE = new RegExp(String.raw`(?=([${UNSPACED}]{8}))|(?<![\p{L}\p{N}])(?=([^\P{L}${UNSPACED}].{19}))`, 'gu');
const CODE = /\w+(?:[.-]\w+)*/g;

function phrasesOf(whole: string): string[] {
  const text = whole.slice(0, LONGEST_SEARCH);
  const codes = (text.match(CODE) ?? []).filter((word) => word.length > 2 && /\d/.test(word));
  return [...codes, ...text.matchAll(PHRASE).flatMap((match) => match.slice(1).filter(Boolean))];
}

/** Parts as text that is equal when their content is. Call ids differ from run to run. */
export function contentKey(parts: readonly Part[]): string {
  const files = parts.flatMap((part) => part.inlineData ?? part.fileData ?? part.functionResponse?.parts ?? []);
  return readableText(parts) + JSON.stringify(files);
}

/** Running totals up to and including one message, so that any range of messages is a subtraction. */
interface Totals {
  /** Stands for this message alone. */
  id: string;
  /** Stands for all the messages so far. */
  wholeId: string;
  tokens: number;
  turns: number;
  /** The tokens of large results, by tool. */
  large: ReadonlyMap<string, number>;
}

/** A conversation as one agent's model is sent it. Each message is read once. */
export class Transcript {
  /** Where each turn starts. */
  readonly turnStarts: number[] = [];
  readonly #totals: Totals[] = [{ id: '', wholeId: '', tokens: 0, turns: 0, large: new Map() }];
  /** The texts whose phrases have not been noted, each with the tool that it is a large result of. */
  #unread: { text: string; tool?: string; at: number }[] = [];
  /** The latest place of each phrase. One that has stood outside a large result has no tool. */
  readonly #phrases = new Map<string, { tool?: string; at: number }>();

  get length(): number {
    return this.#totals.length - 1;
  }

  /** Stands for the first `length` messages. */
  idOf(length: number): string {
    return this.#at(length).wholeId;
  }

  add(message: Message, opensTurn: boolean = startsTurn(message)): void {
    const at = this.length;
    let { wholeId, tokens, turns, large } = this.#at(at);
    if (opensTurn) turns = this.turnStarts.push(at);
    for (const part of message.parts) {
      const text = readableText([part]);
      const size = estimateTokens(text);
      const tool = size >= LARGE_RESULT ? part.functionResponse?.name : undefined;
      if (tool) large = new Map(large).set(tool, (large.get(tool) ?? 0) + size);
      tokens += size;
      this.#unread.push({ text, tool, at });
    }
    const id = digest(message.role + contentKey(message.parts));
    wholeId = digest(`${wholeId} ${id}`);
    this.#totals.push({ id, wholeId, tokens, turns, large });
  }

  /** Describes a request that holds the messages from `start` on. */
  request(start: number): Pick<PastRequest, 'earlierTurns' | 'carries'> & { id: string; tokens: number } {
    const turnStart = this.turnStarts.at(-1) ?? 0;
    const first = Math.min(start, turnStart);
    const [before, earlier, all] = [this.#at(first), this.#at(turnStart), this.#at(this.length)];
    const carried = [...earlier.large].map(([tool, size]) => [tool, size - (before.large.get(tool) ?? 0)] as const);
    const isShort = first > 0 && this.length - first <= LONGEST_WINDOW;
    const ids =
      isShort || this.length <= LONGEST_WINDOW ? this.#totals.slice(first + 1).map(({ id }) => id) : undefined;
    return {
      id: ids ? digest(ids.join()) : all.wholeId,
      tokens: all.tokens - this.#at(start).tokens,
      earlierTurns: earlier.turns - before.turns,
      carries: new Map(carried.filter(([, size]) => size > 0)),
    };
  }

  /** The tools that `reply` quotes: it has a phrase that has so far stood only in their large results of earlier turns. */
  quotedIn(reply: string): string[] {
    const turnStart = this.turnStarts.at(-1) ?? 0;
    if (!this.#at(turnStart).large.size) return [];
    for (const { text, tool, at } of this.#unread) {
      for (const phrase of phrasesOf(text)) {
        if (!tool || !this.#phrases.has(phrase) || this.#phrases.get(phrase)?.tool)
          this.#phrases.set(phrase, { tool, at });
      }
    }
    this.#unread = [];
    const tools = phrasesOf(reply).flatMap((phrase) => {
      const { tool, at = turnStart } = this.#phrases.get(phrase) ?? {};
      return tool && at < turnStart ? tool : [];
    });
    return [...new Set(tools)];
  }

  #at(length: number): Totals {
    return this.#totals[length] as Totals;
  }
}
