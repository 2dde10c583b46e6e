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
  #isOpened = false;
  #isClosed = false;

  constructor() {
    process.on('SIGINT', () => this.#interrupt());
  }

  /** The next line, or nothing once the input has ended. With `fresh`, what was typed before the prompt does not count. */
  async read(prompt: string, { fresh = false } = {}): Promise<string | undefined> {
    if (this.wasInterrupted) return undefined;
    if (!this.#isOpened) this.isInteractive ? this.#openKeyboard() : this.#openPipe();
    this.#isOpened = true;
    if (this.#reader && !this.#isClosed) {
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
    this.#reader?.setPrompt('');
    if (!this.isInteractive && this.#lines[0]?.includes('\ufffd'))
      throw new AgentError('invalid_input', 'Standard input is not UTF-8. Save or convert it as that.');
    return this.#lines.shift();
  }

  close(): void {
    this.#reader?.close();
    if (this.#isOpened) process.stdin.pause();
    this.#end();
  }

  #openKeyboard(): void {
    this.#reader = createInterface({
      input: process.stdin,
      output: process.stderr,
      crlfDelay: Number.POSITIVE_INFINITY,
    })
      .on('line', (line) => this.#add(line))
      .on('close', () => this.#end())
      .on('SIGINT', () => this.#interrupt());
  }

  /** This does not use readline, which also ends a line at U+2028 and U+2029. */
  #openPipe(): void {
    let rest = '';
    let endedInReturn = false;
    process.stdin
      .setEncoding('utf8')
      .on('data', (chunk: string) => {
        const lines = (endedInReturn ? chunk.replace(/^\n/, '') : chunk).split(/\r\n?|\n/);
        endedInReturn = chunk.endsWith('\r');
        lines[0] = rest + lines[0];
        rest = lines.pop() ?? '';
        for (const line of lines) this.#add(line);
      })
      .on('end', () => {
        if (rest) this.#add(rest);
        this.#end();
      });
    if (process.stdin.readableEnded) this.#end();
  }

  #add(line: string): void {
    this.#lines.push(line.replace(/^\ufeff/, ''));
    this.#wake?.();
  }

  #end(): void {
    this.#isClosed = true;
    this.#wake?.();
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
