import { styleText } from 'node:util';
import type { Result, StreamEvent, TurnEvent } from 'agentchart';
import { printable, printableJson } from './printable.ts';

interface Printer {
  event(event: StreamEvent): void;
  /** Finishes the output. Call it also when the turn has failed. */
  end(): void;
}

/**
 * Streams to a terminal. To a pipe it gives only the answer, or the result as JSON. The arguments of the tools named in
 * `owned` are for someone other than the user, and are left out.
 */
export function printerFor({ json }: { json?: boolean }, owned: readonly string[]): Printer {
  if (!json && process.stdout.isTTY) return livePrinter(owned);
  const print = (result: Result): void => {
    if (json) process.stdout.write(`${printableJson(result)}\n`);
    else if (result.status !== 'paused') process.stdout.write(`${printable(result.text)}\n`);
  };
  return { event: (event) => event.type === 'result' && print(event.result), end() {} };
}

/** One agent speaks at a time: what a parallel branch says meanwhile waits until the speaker has finished. */
function livePrinter(owned: readonly string[]): Printer {
  let speaker: string | undefined;
  let waiting: TurnEvent[] = [];
  let said = '';
  const write = (text: string): boolean => process.stdout.write(text);
  const note = (text: string): boolean => write(`${styleText('dim', `  ${printable(text)}`)}\n`);

  function endLine(line?: string): void {
    if (speaker !== undefined && !said.endsWith('\n')) write('\n');
    if (line) note(line);
    speaker = undefined;
  }

  /** Ends the speaker's turn, and shows what the others have said meanwhile. */
  function release(line?: string): void {
    endLine(line);
    const held = waiting;
    waiting = [];
    for (const event of held) show(event);
  }

  function show(event: TurnEvent): void {
    if (speaker !== undefined && event.path !== speaker) {
      waiting.push(event);
    } else if (event.type === 'text-delta') {
      if (event.replaces) endLine('A guardrail has withdrawn that reply.');
      if (speaker === undefined) write(styleText('bold', `${printable(event.agent)}: `));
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
      if (event.type === 'tool-call' && owned.includes(event.tool)) return show({ ...event, args: {} });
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

/** How a turn ended and what it cost: `finished by finishWhen sent · 2 model calls, 1 saved`. */
function summaryOf({ status, endedBy, usage }: Result): string {
  const { modelCalls, skippedModelCalls, totalTokens } = usage;
  const by = endedBy?.rule ?? endedBy?.tool;
  const calls = `${modelCalls} model call${modelCalls === 1 ? '' : 's'}${skippedModelCalls ? `, ${skippedModelCalls} saved` : ''}`;
  return [by ? `${status} by ${by}` : status, calls, totalTokens && `${totalTokens} tokens`]
    .filter(Boolean)
    .join(' · ');
}
