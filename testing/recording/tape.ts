import type { Content } from '../../core/message.ts';
import { appendCall, type RecordedCall, type Span, type StoredCall, writeCalls } from './file.ts';
import { hider, type Secrets, secretsIn, textsIn, without } from './secrets.ts';

/** A message in the tree of all recorded conversations. The way to it from the root is the history before it. */
interface MessageNode {
  /** The index of the first call whose request had it. */
  call: number;
  /** The messages that have followed it, by their JSON. */
  next: Map<string, MessageNode>;
}

/** The calls that one process records to one file. Each is added to the file when it ends. */
export class Tape {
  readonly #path: string;
  /** They still have their secrets, which are hidden as they are written. */
  readonly #calls: StoredCall[] = [];
  /** Every text in the calls that the file has. */
  readonly #texts = new Set<string>();
  readonly #secrets = new Map<string, string | RegExp>();
  readonly #firstMessages = new Map<string, MessageNode>();
  readonly #json = new WeakMap<Content, string>();
  /** The start times of the calls under way. */
  readonly #open = new Set<number>();
  /** The latest time at which a call began or ended. No two are the same. */
  #now = 0;
  #lastEnd = 0;
  /** The size of the file after the last write. It is absent if the file has to be written whole. */
  #size: number | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  /** Keeps these out of the file from its next write on, which replaces the file if it shows one already. */
  hide(secrets: Secrets): void {
    for (const secret of secrets) {
      const key = `${typeof secret} ${secret}`;
      if (this.#secrets.has(key)) continue;
      this.#secrets.set(key, secret);
      // A user may type a password some calls before a tool's argument shows that it is one.
      if (this.#texts.values().some((text) => without(text, secret) !== text)) this.#size = undefined;
    }
  }

  /** Notes that a call begins, and gives the time by which `end` and `drop` know it. */
  begin(): number {
    this.#open.add(this.#tick());
    return this.#now;
  }

  /** Forgets a call that turned out to make no request. */
  drop(start: number): void {
    this.#open.delete(start);
  }

  /** Writes the call that began at `start`. */
  end(start: number, call: RecordedCall): void {
    this.#open.delete(start);
    const overlaps = this.#open.size > 0 || this.#lastEnd > start;
    this.#lastEnd = this.#tick();
    const span: Span | undefined = overlaps ? [start, this.#lastEnd] : undefined;
    const stored = this.#withoutHistory({ ...call, span });
    this.hide(secretsIn(stored));
    this.#calls.push(stored);
    for (const [, text] of textsIn([stored, streamedTexts(stored)])) this.#texts.add(text);

    const hidden = hider([...this.#secrets.values()]);
    const size = this.#size;
    this.#size = undefined;
    const found = process.getBuiltinModule('node:fs').statSync(this.#path, { throwIfNoEntry: false });
    // If something else has changed or removed the file, its end is not where it was.
    this.#size =
      found && found.size === size
        ? appendCall(this.#path, size, safe(stored, hidden))
        : writeCalls(
            this.#path,
            this.#calls.map((one) => safe(one, hidden)),
          );
  }

  #tick(): number {
    this.#now = Math.max(Math.round(performance.now()), this.#now + 1);
    return this.#now;
  }

  /** The next call to be stored, without the messages at its start that an earlier request started with too. */
  #withoutHistory(call: RecordedCall): StoredCall {
    const { contents } = call.request;
    const index = this.#calls.length;
    const continues = { call: 0, messages: 0 };
    let followers = this.#firstMessages;
    for (const content of contents) {
      const json = this.#json.getOrInsertComputed(content, () => JSON.stringify(content));
      const node = followers.getOrInsertComputed(json, () => ({ call: index, next: new Map() }));
      if (node.call < index) {
        continues.call = node.call;
        continues.messages++;
      }
      followers = node.next;
    }
    if (!continues.messages) return call;
    return { continues, ...call, request: { ...call.request, contents: contents.slice(continues.messages) } };
  }
}

/** What a call streamed: its text, and its thoughts. */
function streamedTexts({ chunks = [] }: RecordedCall): [text: string, thought: string] {
  return [
    chunks.filter((chunk) => typeof chunk === 'string').join(''),
    chunks.map((chunk) => (typeof chunk === 'string' ? '' : chunk.thought)).join(''),
  ];
}

/** A secret may lie across two chunks, so a streamed text that has one is kept in one piece. */
function safe(call: StoredCall, hide: <T>(value: T) => T): StoredCall {
  const [text, thought] = streamedTexts(call);
  if (hide(text) === text && hide(thought) === thought) return hide(call);
  return hide({ ...call, chunks: thought ? [{ thought }, text] : [text] });
}
