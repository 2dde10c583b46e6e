import type { Answer, Flow, Pending, Result, Runner } from 'agentchart';
import { AgentError, demand, listed } from '../core/error.ts';
import { takesDecision } from '../core/outcome.ts';
import { answerOf, detailsOf, questionOf } from './answer.ts';
import { EXIT, failureOf, reportFailure } from './exit.ts';
import { load } from './load.ts';
import { printable, printableJson } from './printable.ts';

// The commands for work that waits. They are trusted code: they see, and may answer, any wait of any session.

interface Flags {
  json?: boolean;
  by?: string;
}

/** `agentchart inbox`. Like the other commands here, it gives the exit status. */
export function inbox(file: string, { for: owner, json }: Flags & { for?: string }): Promise<number> {
  return withRunner(file, { json }, async (runner) => {
    const filter = owner === undefined ? {} : { answeredBy: owner };
    let after: string | undefined;
    do {
      const { pending, next } = await runner.listPending({ ...filter, after });
      for (const wait of pending) print(json ? printableJson(wait) : lineOf(wait.sessionId, wait));
      after = next;
    } while (after !== undefined);
    return EXIT.ok;
  });
}

/** `agentchart answer`. */
export function answer(
  file: string,
  sessionId: string,
  id: string,
  words: string[],
  flags: Flags & { failed?: boolean },
): Promise<number> {
  return withRunner(file, flags, async (runner) => {
    const session = await runner.getSession(sessionId);
    if (!session) throw new AgentError('session_not_found', `There is no session "${sessionId}".`);
    const wait = session.pending.find((one) => one.id === id);
    if (!wait) {
      const ids = listed(session.pending.map((one) => one.id));
      throw new AgentError('not_pending', `Session "${sessionId}" does not wait for "${id}". It waits for: ${ids}.`);
    }
    if (!('schema' in wait || takesDecision(wait))) {
      const command = 'events' in wait ? 'send' : 'wake';
      throw new AgentError('invalid_answer', `The wait "${id}" takes no answer. Use agentchart ${command}.`);
    }
    const typed = words.join(' ');
    const given: Answer | undefined = flags.failed ? { approved: false, reason: typed } : answerOf(wait, typed);
    if (!given) throw new AgentError('invalid_answer', `The wait "${id}" takes y, or n and a reason.`);
    printResult(await runner.resume(sessionId, { [id]: given }, { by: flags.by }), flags);
    return EXIT.ok;
  });
}

/** `agentchart send`. */
export function send(file: string, sessionId: string, type: string, fields: object, flags: Flags): Promise<number> {
  return withRunner(file, flags, async (runner) => {
    printResult(await runner.send(sessionId, { ...fields, type }, { by: flags.by }), flags);
    return EXIT.ok;
  });
}

/** `agentchart wake`. */
export function wake(file: string, flags: Flags): Promise<number> {
  return withRunner(file, flags, async (runner) => {
    const { results, errors } = await runner.wake();
    for (const result of results) printResult(result, flags);
    for (const { sessionId, error } of errors) {
      if (flags.json) print(printableJson({ status: 'failed', sessionId, error: failureOf(error) }));
      process.stderr.write(`error: ${printable(`${sessionId}: ${error.message}`)}\n`);
    }
    return errors.length ? EXIT.failed : EXIT.ok;
  });
}

async function withRunner(
  file: string,
  { json }: Flags,
  work: (runner: Runner<Flow>) => Promise<number>,
): Promise<number> {
  try {
    const { flow, options, library } = await load(file);
    demand(options.store, `${file} keeps no sessions. Export a runner with a store: createRunner(flow, { store }).`);
    return await work((await library('agentchart')).createRunner(flow, options));
  } catch (error) {
    return reportFailure(error, { json });
  }
}

function printResult(result: Result, { json }: Flags): void {
  const { sessionId, status, text, pending } = result;
  if (json) print(printableJson(result));
  else if (status === 'paused') for (const wait of pending) print(lineOf(sessionId, wait));
  else print(row([sessionId, status, text]));
}

function lineOf(sessionId: string, wait: Pending): string {
  const due = wait.dueAt === undefined ? '' : `(due ${new Date(wait.dueAt).toISOString()})`;
  return row([sessionId, wait.id, [questionOf(wait), detailsOf(wait), due].filter(Boolean).join(' ')]);
}

/** Fields with tabs between them. A line break in a user's text must not pass for another row. */
function row(fields: readonly string[]): string {
  return fields.map((field) => printable(field.replace(/\s+/g, ' '))).join('\t');
}

function print(line: string): void {
  process.stdout.write(`${line}\n`);
}
