import { resolve } from 'node:path';
import type { Outline } from 'agentchart/inspect';
import type { Report, SavingsReport } from 'agentchart/testing';
import { AgentError } from '../../core/error.ts';
import { loadEnv } from '../env.ts';
import { type Loaded, load, preload } from '../load.ts';
import { realNow } from './clock.ts';
import { faultOf as plainFaultOf } from './fault.ts';
import type { KeepRequest } from './keep/index.ts';
import { onLoadedFiles } from './loaded-files.ts';
import { currentChat, type Player, playerOf } from './player.ts';
import type { ChatInfo, Fault, Kept, RunEvent, UserAction } from './protocol.ts';

// The program that runs one version of a user's module, apart from the server. It is started before it is needed,
// with the module's path and its data folder, and runs none of the user's code until `load`.

/** What the server can ask of the process. */
export type Methods = typeof methods;

/** What the server sends. */
export interface ChildRequest {
  id: number;
  method: keyof Methods;
  args: unknown[];
}

/** What the process sends: the answer to a request, a file that it loads, or something that happened. */
export type ChildReply =
  { id: number; value?: unknown; fault?: Fault } | { file: string } | { chat?: string; runEvent: RunEvent; at: number };

const [file = '', folder = ''] = process.argv.slice(2);
/** The folder that the module's path is relative to. The user's code may change the working folder. */
const home = process.cwd();
const libraryFiles = new Set<string>();
let hasBegun = false;
const findJsonFiles = onLoadedFiles((path) => (hasBegun ? send({ file: path }) : libraryFiles.add(path)));
const preloaded = preload(file).then(findJsonFiles);
const faultOf = (thrown: unknown): Fault => plainFaultOf(thrown, (path) => libraryFiles.has(path));
let opened: { loaded: Loaded; player: Player; outline: Outline } | undefined;

function report(chat: string | undefined, runEvent: RunEvent): void {
  try {
    send({ chat, runEvent, at: realNow() });
  } catch (error) {
    // A hand-written model can return what JSON cannot hold.
    if (runEvent.type === 'return') report(chat, { type: 'return', id: runEvent.id, fault: faultOf(error) });
  }
}

function send(reply: ChildReply): void {
  if (process.connected) process.send?.(reply);
}

function open(): NonNullable<typeof opened> {
  if (opened) return opened;
  throw new AgentError('invalid_definition', `${file} is not loaded.`);
}

const methods = {
  /** Runs the module, and gives its outline. */
  async load(envFile: string | null): Promise<Outline> {
    await preloaded;
    hasBegun = true;
    try {
      loadEnv(envFile ?? undefined);
      const loaded = await load(file);
      const { outline } = await loaded.library('agentchart/inspect');
      opened = { loaded, player: await playerOf(loaded, { folder, faultOf, report }), outline: outline(loaded.flow) };
      return opened.outline;
    } finally {
      findJsonFiles();
    }
  },
  play: (chat: ChatInfo, action: UserAction, skippedMs: number): Promise<RunEvent> =>
    open().player.play(chat, action, skippedMs).finally(findJsonFiles),
  stop: (chat: string): void => open().player.stop(chat),
  fork: (from: string, to: string, turns: number): Promise<void> => open().player.fork(from, to, turns),
  /** Gives the bytes as base64. */
  async file(chat: string, name: string, version: number): Promise<string> {
    const { restore, runner } = open().player;
    await restore(chat);
    const loaded = await runner.loadFile(chat, name, { version });
    if (loaded) return loaded.bytes.toBase64();
    throw new AgentError('invalid_input', `The conversation no longer has the file "${name}".`);
  },
  async verify(): Promise<Report> {
    const { flow, options, exports, library } = open().loaded;
    const { verify } = await library('agentchart/testing');
    return await verify({ flow, options }, exports.properties);
  },
  /** Reads only these conversations, whatever else the module's store holds. */
  async savings(chats: string[]): Promise<SavingsReport> {
    const { loaded, player } = open();
    const { findSavings } = await loaded.library('agentchart/testing');
    const sessions = [];
    for (const chat of chats) {
      await player.restore(chat);
      sessions.push(await player.runner.getSession(chat));
    }
    return await findSavings(
      sessions.filter((session) => session !== undefined),
      { flow: loaded.flow },
    );
  },
  async keep(request: KeepRequest): Promise<Kept> {
    const { loaded, outline } = open();
    return await (await import('./keep/index.ts')).keep(
      { ...loaded, file: process.cwd() === home ? file : resolve(home, file), outline },
      request,
    );
  },
};

process.on('message', async ({ id, method, args }: ChildRequest) => {
  try {
    send({ id, value: await Reflect.apply(methods[method], undefined, args) });
  } catch (error) {
    send({ id, fault: faultOf(error) });
  }
});
for (const event of ['uncaughtException', 'unhandledRejection']) {
  process.on(event, (error: unknown) => {
    console.error(error);
    report(currentChat.getStore(), { type: 'stray', fault: faultOf(error) });
  });
}
process.on('disconnect', () => process.exit());
