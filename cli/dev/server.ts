import type { IncomingMessage, ServerResponse } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { lookup } from 'mrmime';
import { AgentError } from '../../core/error.ts';
import { send, serveLoopback } from '../../inspect/loopback.ts';
import { folderFor } from './data-folder.ts';
import { appendLines, readLines } from './json-lines.ts';
import { type Environment, faultIn } from './live-module.ts';
import { modulesIn } from './modules.ts';
import { pageFiles } from './page-files.ts';
import type { Update } from './protocol.ts';
import { Watcher } from './watch.ts';
import { COMMANDS, Workspace } from './workspace.ts';

interface Options {
  port?: number;
  /** The folder that conversations are kept in. */
  data: string;
  environment: Environment;
}

const POLICY = "img-src 'self' data:";
const MAX_BODY_BYTES = 32 * 2 ** 20;

/** `agentchart dev`. A module is loaded when a page first shows it. */
export async function dev(paths: string[], { port, data, environment }: Options): Promise<void> {
  let modules = modulesIn(paths);
  const files = await pageFiles();
  const workspaces = new Map<string, Workspace>();
  const pages = new Set<(update: Update) => void>();

  function findModules(): void {
    try {
      // A module that is open stays listed, even while an edit has left it without a default export.
      modules = [...new Set([...modulesIn(paths), ...workspaces.keys()])];
    } catch {
      return;
    }
    for (const tell of pages) tell({ modules });
  }

  function workspaceOf(module: string | null): Workspace {
    if (module === null || !modules.includes(module))
      throw new AgentError('invalid_input', 'This module is not being served.');
    const open = (): Workspace => new Workspace(module, folderFor(data, 'chats', [module]), environment);
    return workspaces.getOrInsertComputed(module, open);
  }

  async function answer(route: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const name = route || 'index.html';
    const file = files.get(name);
    if (file !== undefined) return send(response, 200, lookup(name) ?? 'text/plain', file);
    if (route === 'modules') {
      findModules();
      return send(response, 200, 'application/json', JSON.stringify(modules));
    }
    const query = new URL(request.url ?? '', 'http://127.0.0.1').searchParams;
    const closed = new AbortController();
    response.on('close', () => closed.abort());
    if (route === 'events') {
      const tell = (update: Update): void => {
        if (!response.headersSent) response.writeHead(200, { 'content-type': 'text/event-stream' });
        response.write(`data: ${JSON.stringify(update)}\n\n`);
      };
      workspaceOf(query.get('module')).show({ chat: query.get('chat') ?? '', send: tell }, modules, closed.signal);
      pages.add(tell);
      return void response.on('close', () => pages.delete(tell));
    }
    if (route === 'file') {
      const { module = null, chat = '', name = '', version } = Object.fromEntries(query);
      const bytes = await workspaceOf(module).file(chat, name, Number(version));
      // Whatever a tool or model has made is only ever downloaded, or read as a picture. It never runs as a page.
      const headers = { 'content-type': 'application/octet-stream', 'content-disposition': 'attachment' };
      return void response.writeHead(200, headers).end(bytes);
    }
    const command = COMMANDS.find((one) => one === route);
    if (!command || request.method !== 'POST') return send(response, 404, 'text/plain', 'Not found.');
    if (!(Number(request.headers['content-length']) <= MAX_BODY_BYTES))
      throw new AgentError('limit_exceeded', `The page can send at most ${MAX_BODY_BYTES / 2 ** 20} MB at once.`);
    const value = await workspaceOf(query.get('module'))[command]((await json(request)) as never, closed.signal);
    send(response, 200, 'application/json', JSON.stringify(value ?? null));
  }

  const url = await listen(join(folderFor(data, 'address', paths), 'urls'), port, (route, request, response) => {
    answer(route, request, response).catch((error) => {
      if (response.headersSent) response.end();
      else send(response, 400, 'application/json', JSON.stringify(faultIn(error)));
    });
  });
  const watcher = new Watcher(findModules);
  for (const path of paths) watcher.add(path);
  // An exit, unlike death by a signal, ends the modules' processes too.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit());
  process.stdout.write(`Open ${url}\n${modules.length} module${modules.length > 1 ? 's' : ''}. Ctrl-C stops.\n`);
}

/** Listens at the address that `file` has from last time, if it can, so that an open page finds the server again. */
async function listen(
  file: string,
  port: number | undefined,
  handle: Parameters<typeof serveLoopback>[2],
): Promise<string> {
  const last = readLines<{ port: number; token: string }>(file).at(-1);
  if (last && (port === undefined || port === last.port)) {
    const again = await serveLoopback(last.port, POLICY, handle, last.token).catch(() => undefined);
    if (again) return again.url;
  }
  const { url } = await serveLoopback(port ?? 0, POLICY, handle);
  const address = new URL(url);
  appendLines(file, [{ port: Number(address.port), token: address.pathname.slice(1, -1) }]);
  return url;
}
