import { buffer } from 'node:stream/consumers';
import type { Answer, Flow, Pending, Result, Runner, StreamEvent } from 'agentchart';
import { definitionsIn } from '../core/definition.ts';
import { AgentError } from '../core/error.ts';
import { isOwned, takesDecision } from '../core/outcome.ts';
import type { AgentOptions } from '../machines/agent/options.ts';
import { answerOf, awaitedBy, detailsOf, questionOf } from './answer.ts';
import { decoded } from './env.ts';
import { EXIT, failureOf, reportFailure } from './exit.ts';
import { load } from './load.ts';
import { printable, printableJson } from './printable.ts';
import { printerFor } from './printer.ts';
import { Terminal } from './terminal.ts';

interface RunFlags {
  json?: boolean;
  session?: string;
  user?: string;
  state?: Record<string, unknown>;
  inspect?: boolean;
  inspectData?: boolean;
}

interface Chat {
  runner: Runner<Flow>;
  terminal: Terminal;
  flags: RunFlags;
  sessionId: string;
}

/** `agentchart run`. Gives the exit status. */
export async function run(file: string, words: string[], flags: RunFlags): Promise<number> {
  // Node has nothing left to do, and would leave without a word.
  process.once('beforeExit', () => {
    const error = new AgentError('stalled', 'The flow waits for something that can no longer happen.');
    process.exitCode = fail(error, flags);
  });
  try {
    const runner = await runnerFor(file, flags);
    const message = words.join(' ') === '-' ? decoded(await buffer(process.stdin)).trim() : words.join(' ');
    const chat = { runner, terminal: new Terminal(), flags, sessionId: flags.session ?? crypto.randomUUID() };
    const status = words.length ? await turn(chat, message, EXIT.paused) : await converse(chat);
    if (flags.inspect && words.length && chat.terminal.isInteractive)
      await chat.terminal.read('Press Enter to close the inspector. ', { fresh: true });
    chat.terminal.close();
    return status;
  } catch (error) {
    return fail(error, flags);
  }
}

async function runnerFor(file: string, { inspect, inspectData }: RunFlags): Promise<Runner<Flow>> {
  const { flow, options, library } = await load(file);
  const { createRunner } = await library('agentchart');
  if (!inspect) return createRunner(flow, options);
  const inspector = await (await library('agentchart/inspect')).serveInspector({ data: inspectData });
  return createRunner(flow, { ...options, observers: [...(options.observers ?? []), () => ({ inspect: inspector })] });
}

/** A person goes on after a failed turn. A pipe stops at it, because its later lines count on that turn. */
async function converse(chat: Chat): Promise<number> {
  const { runner, terminal, flags, sessionId } = chat;
  if (terminal.isInteractive) process.stderr.write('Ctrl-C cancels a turn. Ctrl-D leaves.\n');
  const session = await runner.getSession(sessionId, { userId: flags.user });
  const isUnfinished = session?.status === 'interrupted' || session?.pending.some((wait) => !isOwned(wait));
  let status: number = isUnfinished ? await turn(chat, undefined, EXIT.ok) : EXIT.ok;
  while (terminal.isInteractive || status === EXIT.ok) {
    const line = await terminal.read('> ');
    if (line === undefined) break;
    if (line.trim()) status = await turn(chat, line, EXIT.ok);
  }
  if (terminal.isInteractive) return status === EXIT.paused ? status : EXIT.ok;
  return terminal.wasInterrupted ? EXIT.cancelled : status;
}

/**
 * Plays a message, or else the session's unfinished run, through the user's own waits. `ifWaiting` is the exit status
 * if it is then left waiting for someone else.
 */
async function turn(chat: Chat, message: string | undefined, ifWaiting: number): Promise<number> {
  const { runner, flags, sessionId } = chat;
  const { user: userId, state } = flags;
  const resume = (answers: Record<string, Answer>): Promise<Result> =>
    play(chat, (signal) => runner.resumeStream(sessionId, answers, { userId, signal }));
  try {
    let result = await (message === undefined
      ? resume({})
      : play(chat, (signal) => runner.stream(message, { sessionId, userId, state, signal })));
    if (message !== undefined) flags.state = undefined;
    const nextWait = (): Pending | undefined => result.pending.find((wait) => !isOwned(wait));
    for (let pending = nextWait(); pending; pending = nextWait()) {
      const answer = await ask(chat.terminal, pending);
      if (!answer) return giveUp(chat);
      result = await resume({ [pending.id]: answer }).catch((error: AgentError) => {
        if (error.code !== 'invalid_answer' || !chat.terminal.isInteractive) throw error;
        reportFailure(error);
        return result;
      });
    }
    if (!result.pending.length) return EXIT.ok;
    const awaited = new Set(result.pending.map(awaitedBy));
    process.stderr.write(`Waiting for ${printable([...awaited].join(' and '))}.\n`);
    return ifWaiting;
  } catch (error) {
    return fail(error, flags);
  }
}

async function play(
  { runner, terminal, flags }: Chat,
  start: (signal: AbortSignal) => AsyncIterable<StreamEvent>,
): Promise<Result> {
  const controller = new AbortController();
  const printer = printerFor(flags);
  let result: Result | undefined;
  terminal.onInterrupt = () => (controller.signal.aborted ? process.exit(EXIT.cancelled) : controller.abort());
  try {
    for await (const event of start(controller.signal)) {
      printer.event(
        event.type === 'tool-call' && isOwnedTool(runner.flow, event.tool) ? { ...event, args: {} } : event,
      );
      if (event.type === 'result') result = event.result;
    }
    return result as Result;
  } finally {
    terminal.onInterrupt = undefined;
    printer.end();
  }
}

/** Whether the calls of a tool are for someone other than the user to look at. */
function isOwnedTool(flow: Flow, name: string): boolean {
  const tools = definitionsIn(flow).flatMap(({ options }) => (options as AgentOptions).tools ?? []);
  return tools.some((tool) => tool.name === name && tool.answeredBy !== undefined);
}

/** Nothing if the input ends first, or a pipe gives neither a yes nor a no. */
async function ask(terminal: Terminal, pending: Pending): Promise<Answer | undefined> {
  process.stderr.write(`${printable([questionOf(pending), detailsOf(pending)].filter(Boolean).join(' '))}\n`);
  for (;;) {
    const line = await terminal.read(promptFor(pending), { fresh: true });
    const answer = line === undefined ? undefined : answerOf(pending, line);
    if (answer || line === undefined || !terminal.isInteractive) return answer;
  }
}

function promptFor(wait: Pending): string {
  if (wait.kind === 'interrupted') return 'Run it again? (y, n) ';
  return takesDecision(wait) ? 'Approve? (y, or n and a reason) ' : '? ';
}

function giveUp({ runner, sessionId, flags }: Chat): number {
  const user = flags.user === undefined ? '' : ` --user ${flags.user}`;
  const advice = runner.options.store
    ? ` To answer later, run this with --session ${sessionId}${user} and no message.`
    : '';
  process.stderr.write(`The run is paused: it got no answer.${printable(advice)}\n`);
  return EXIT.paused;
}

function fail(error: unknown, { json }: RunFlags): number {
  if (json) process.stdout.write(`${printableJson({ status: 'failed', error: failureOf(error) })}\n`);
  return reportFailure(error);
}
