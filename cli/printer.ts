import { styleText } from 'node:util';
import type { Result, StreamEvent, TurnEvent } from 'agentchart';
import { printable, printableJson } from './printable.ts';
import { summaryOf } from './summary.ts';

interface Printer {
  event(event: StreamEvent): void;
  /** After the last event, also of a turn that failed. */
  end(): void;
}

/** Streams to a terminal. To a pipe it gives only the answer, or the result as JSON. */
export function printerFor({ json }: { json?: boolean }): Printer {
  if (!json && process.stdout.isTTY) return livePrinter();
  const print = (result: Result): void => {
    if (json) process.stdout.write(`${printableJson(result)}\n`);
    else if (result.status !== 'paused') process.stdout.write(`${printable(result.text)}\n`);
  };
  return { event: (event) => event.type === 'result' && print(event.result), end() {} };
}

/** One agent speaks at a time: what a parallel branch says meanwhile waits until the speaker has finished. */
function livePrinter(): Printer {
  let speaker: string | undefined;
  let waiting: TurnEvent[] = [];
  let said = '';
  const style = (format: 'dim' | 'bold', text: string): string =>
    process.stdout.hasColors() ? styleText(format, text) : text;
  const write = (text: string): boolean => process.stdout.write(text);
  const note = (text: string): boolean => write(`${style('dim', `  ${printable(text)}`)}\n`);

  function release(line?: string): void {
    if (speaker !== undefined && !said.endsWith('\n')) write('\n');
    if (line) note(line);
    speaker = undefined;
    const held = waiting;
    waiting = [];
    for (const event of held) show(event);
  }

  function show(event: TurnEvent): void {
    if (speaker !== undefined && event.path !== speaker) {
      waiting.push(event);
    } else if (event.type === 'text-delta') {
      if (speaker === undefined) write(style('bold', `${printable(event.agent)}: `));
      said = speaker === undefined ? event.text : said + event.text;
      speaker = event.path;
      write(printable(event.text));
    } else if (event.type !== 'thought-delta' && event.type !== 'state') {
      release(noteOf(event));
    }
  }

  function end(): void {
    while (speaker !== undefined) release();
  }

  return {
    end,
    event(event) {
      if (event.type !== 'result') return show(event);
      end();
      const { result } = event;
      if (result.status === 'paused') return;
      if (result.text !== said) write(`${printable(result.text)}\n`);
      note(summaryOf(result));
    },
  };
}

function noteOf(event: TurnEvent): string | undefined {
  if (event.type === 'tool-call') return `→ ${event.tool} ${shortened(event.args)}`;
  if (event.type === 'tool-result') return `← ${event.tool} ${shortened(event.response)}`;
  if (event.type === 'retry') return `${event.error}; trying again in ${event.inMs} ms`;
  return undefined;
}

function shortened(value: unknown): string {
  return JSON.stringify(value).replace(/^(.{160}).+/su, '$1…');
}
