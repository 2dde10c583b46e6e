import type { IncomingMessage, ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import type { Flow, Runner } from 'agentchart';
import type { Outline } from 'agentchart/inspect';
import { AgentError } from '../../core/error.ts';
import { type FileType, send, serveLoopback } from '../../inspect/loopback.ts';
import { failureOf } from '../exit.ts';
import { load } from '../load.ts';
import { modulesIn } from './modules.ts';
import { pageFiles } from './page-files.ts';
import type { Entry, TurnRequest } from './protocol.ts';
import { recorder } from './recorder.ts';

interface Opened {
  runner: Runner<Flow>;
  outline: Outline;
  /** Where each session's turn in progress is reported. */
  reports: Map<string, (entry: Entry) => void>;
}

/** `agentchart dev`. A module is loaded when the page first shows it. */
export async function dev(paths: string[], port = 0): Promise<void> {
  const modules = modulesIn(paths);
  const files = await pageFiles();
  const opened = new Map<string, Promise<Opened>>();

  async function answer(route: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const name = route || 'index.html';
    const file = files.get(name);
    if (file !== undefined) return send(response, 200, name.split('.').at(-1) as FileType, file);
    if (route === 'modules') return send(response, 200, 'json', JSON.stringify(modules));
    if (request.method !== 'POST' || (route !== 'outline' && route !== 'turn'))
      return send(response, 404, 'txt', 'Not found.');
    const body = (await json(request)) as TurnRequest;
    if (!modules.includes(body.module)) throw new AgentError('invalid_input', 'This module is not being served.');
    const opening = opened.get(body.module) ?? open(body.module);
    opened.set(body.module, opening);
    // A module that does not load is tried again, once it has been put right.
    opening.catch(() => opened.delete(body.module));
    if (route === 'turn') await playTurn(await opening, body, response);
    else send(response, 200, 'json', JSON.stringify((await opening).outline));
  }

  const { url } = await serveLoopback(port, "img-src 'self' data:", (route, request, response) => {
    answer(route, request, response).catch((error) => send(response, 400, 'txt', failureOf(error).message));
  });
  process.stdout.write(`Open ${url}\n${modules.length} module${modules.length > 1 ? 's' : ''}. Ctrl-C stops.\n`);
}

async function open(file: string): Promise<Opened> {
  const { flow, options, library } = await load(file);
  const { createRunner } = await library('agentchart');
  const { onMoves, outline } = await library('agentchart/inspect');
  const reports: Opened['reports'] = new Map();
  const runner = createRunner(flow, {
    ...options,
    observers: [
      ...(options.observers ?? []),
      ({ sessionId }) => recorder(onMoves, (entry) => reports.get(sessionId)?.(entry)),
    ],
  });
  return { runner, outline: outline(flow), reports };
}

/** Streams a turn as lines of JSON. Closing the connection cancels it. */
async function playTurn({ runner, reports }: Opened, body: TurnRequest, response: ServerResponse): Promise<void> {
  const { sessionId } = body;
  const controller = new AbortController();
  const { signal } = controller;
  const report = (entry: Entry): void => void response.write(`${JSON.stringify(entry)}\n`);
  response.on('close', () => controller.abort()).writeHead(200, { 'content-type': 'application/x-ndjson' });
  reports.set(sessionId, report);
  try {
    const events =
      'answers' in body
        ? runner.resumeStream(sessionId, body.answers, { signal })
        : runner.stream(body.message, { sessionId, signal });
    for await (const event of events) if (event.type === 'result') report(event);
  } catch (error) {
    report({ type: 'failure', ...failureOf(error) });
  }
  if (reports.get(sessionId) === report) reports.delete(sessionId);
  response.end();
}
