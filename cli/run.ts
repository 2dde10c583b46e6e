import { buffer } from 'node:stream/consumers';
import type { Answer, Flow, Pending, Result, Runner, StreamEvent } from 'agentchart';
import { AgentError } from '../core/error.ts';
import { isOwned, takesDecision } from '../core/outcome.ts';
import { ownedNamesIn } from '../inspect/anatomy.ts';
import { answerOf, awaitedBy, detailsOf, questionOf } from './answer.ts';
import { decoded } from './env.ts';
import { EXIT, reportFailure } from './exit.ts';
import { load } from './load.ts';
import { printable } from './printable.ts';
import { printerFor } from './printer.ts';
import { resultOf } from './result-of.ts';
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
  // If a flow waits for something that nothing will deliver, Node's event loop empties and it would exit silently.
  process.once('beforeExit', () => {
    const error = new AgentError('stalled', 'The flow waits for something that can no longer happen.');
    process.exitCode = reportFailure(error, flags);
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
    return reportFailure(error, flags);
  }
}

async function runnerFor(file: string, { inspect, inspectData }: RunFlags): Promise<Runner<Flow>> {
  const { flow, options, library } = await load(file);
  const { createRunner } = await library('agentchart');
  if (!inspect) return createRunner(flow, options);
  const inspector = await (await library('agentchart/inspect')).serveInspector({ data: inspectData });
  return createRunner(flow, { ...options, observers: [...(options.observers ?? []), () => ({ inspect: inspector })] });
}

/** Takes each line as a message. A failed turn stops piped input, whose later lines count on it, but not a person. */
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
 * Runs a message, or else the session's unfinished run, and asks the user to answer each wait that is theirs.
 * `ifWaiting` is the exit status if the run is then left waiting for someone else.
 */
async function turn(chat: Chat, message: string | undefined, ifWaiting: number): Promise<number> {
  const { runner, flags, sessionId } = chat;
  const { user: userId, state } = flags;
  const resume = (answers: Record<string, Answer>): Promise<Result> =>
    runAndPrint(chat, (signal) => runner.resumeStream(sessionId, answers, { userId, signal }));
  try {
    let result = await (message === undefined
      ? resume({})
      : runAndPrint(chat, (signal) => runner.stream(message, { sessionId, userId, state, signal })));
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
    return reportFailure(error, flags);
  }
}

/** Runs the flow until it ends or pauses, printing as it goes. Ctrl-C cancels it, and a second Ctrl-C exits. */
async function runAndPrint(
  { runner, terminal, flags }: Chat,
  start: (signal: AbortSignal) => AsyncIterable<StreamEvent>,
): Promise<Result> {
  const controller = new AbortController();
  const printer = printerFor(flags, ownedNamesIn(runner.flow));
  terminal.onInterrupt = () => (controller.signal.aborted ? process.exit(EXIT.cancelled) : controller.abort());
  try {
    return await resultOf(start(controller.signal), printer.event);
  } finally {
    terminal.onInterrupt = undefined;
    printer.end();
  }
}

/** Asks until it gets an answer. It gives nothing if the input ends first, or if a pipe gives neither a yes nor a no. */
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
