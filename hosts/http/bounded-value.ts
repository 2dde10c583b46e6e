import { Assembler } from 'stream-json/core/assembler.js';
import type { Token } from 'stream-json/core/parser.js';

/** The fields that still have to be known of a message that is too large to keep. */
const LABELS = ['id', 'role'];
const MAX_LABEL_LENGTH = 1000;
/** The parser gives each escape in a string as a piece of its own. Keeping millions of them would take much memory. */
const PIECES_PER_JOIN = 1024;

/** Builds one JSON value from its tokens. Once it is over the limit, it keeps only its `id` and `role`. */
export class BoundedValue {
  /** About the length of its JSON so far. */
  size = 0;
  /** A string value has begun and not yet ended. */
  isInString = false;
  readonly #limit: number;
  readonly #labels: Record<string, string> = {};
  #assembler: Assembler | undefined = new Assembler();
  #depth = 0;
  #key = '';
  #text = '';
  readonly #pieces: string[] = [];

  constructor(limit: number) {
    this.#limit = limit;
  }

  get value(): unknown {
    return this.#assembler ? this.#assembler.current : this.#labels;
  }

  /** Takes the next token, and tells whether the value is complete. */
  add(token: Token): boolean {
    this.#count('value' in token && typeof token.value === 'string' ? token.value.length : 1);
    switch (token.name) {
      case 'startString':
        this.isInString = true;
        this.#text = '';
        return false;
      case 'stringChunk':
        if (this.#pieces.push(token.value) === PIECES_PER_JOIN) this.#join();
        return false;
      case 'endString':
        this.isInString = false;
        this.#join();
        if (this.#depth === 1 && LABELS.includes(this.#key)) this.#labels[this.#key] = this.#text;
        this.#assembler?.stringValue(this.#text);
        return this.#depth === 0;
      case 'keyValue':
        this.#key = token.value;
        break;
      case 'startObject':
      case 'startArray':
        this.#depth++;
        break;
      case 'endObject':
      case 'endArray':
        this.#depth--;
    }
    this.#assembler?.consume(token);
    return this.#depth === 0;
  }

  /** Adds a long piece to the open string. It is not copied unless the string is read. */
  addText(text: string): void {
    this.#count(text.length);
    this.#join(text);
  }

  #count(characters: number): void {
    this.size += characters;
    if (this.size > this.#limit) this.#assembler = undefined;
  }

  #join(rest = ''): void {
    if (this.#assembler || this.#text.length < MAX_LABEL_LENGTH) this.#text += this.#pieces.join('') + rest;
    this.#pieces.length = 0;
  }
}
