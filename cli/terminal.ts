import { createInterface, type Interface } from 'node:readline';
import { AgentError } from '../core/error.ts';

/** Lines from a keyboard or a pipe, and Ctrl-C. It leaves standard input alone until a line is asked for. */
export class Terminal {
  readonly isInteractive: boolean = Boolean(process.stdin.isTTY);
  /** While this is set, Ctrl-C calls it. Otherwise Ctrl-C clears the line, or ends the input if the line is empty. */
  onInterrupt: (() => void) | undefined;
  wasInterrupted = false;
  #reader: Interface | undefined;
  readonly #lines: string[] = [];
  #wake: (() => void) | undefined;
  #isClosed = false;

  constructor() {
    process.on('SIGINT', () => this.#interrupt());
  }

  /** The next line, or nothing once the input has ended. With `fresh`, what was typed before the prompt does not count. */
  async read(prompt: string, { fresh = false } = {}): Promise<string | undefined> {
    if (this.wasInterrupted) return undefined;
    this.#reader ??= this.#open();
    if (this.isInteractive && !this.#isClosed) {
      if (fresh) this.#lines.length = 0;
      this.#reader.setPrompt(prompt);
      if (fresh) this.#clearLine();
      if (!this.#lines.length) this.#reader.prompt(true);
    }
    while (!this.#lines.length && !this.#isClosed) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
    if (this.isInteractive && !this.#lines.length) process.stderr.write('\n');
    this.#reader.setPrompt('');
    if (!this.isInteractive && this.#lines[0]?.includes('\ufffd'))
      throw new AgentError('invalid_input', 'Standard input is not UTF-8. Save or convert it as that.');
    return this.#lines.shift();
  }

  close(): void {
    this.#reader?.close();
  }

  #open(): Interface {
    const output = this.isInteractive ? process.stderr : undefined;
    return createInterface({ input: process.stdin, output, crlfDelay: Number.POSITIVE_INFINITY })
      .on('line', (line) => {
        this.#lines.push(line.replace(/^\ufeff/, ''));
        this.#wake?.();
      })
      .on('close', () => {
        this.#isClosed = true;
        this.#wake?.();
      })
      .on('SIGINT', () => this.#interrupt());
  }

  #interrupt(): void {
    if (this.onInterrupt) this.onInterrupt();
    else if (this.#reader?.line) this.#clearLine();
    else {
      this.wasInterrupted = true;
      this.#lines.length = 0;
      this.close();
    }
  }

  #clearLine(): void {
    if (!this.#reader?.line) return;
    this.#reader.write(null, { ctrl: true, name: 'e' });
    this.#reader.write(null, { ctrl: true, name: 'u' });
  }
}
