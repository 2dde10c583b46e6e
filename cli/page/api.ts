import type { FileRef } from 'agentchart';
import type { Fault, Update } from '../dev/protocol.ts';
import type { COMMANDS, Workspace } from '../dev/workspace.ts';

const RETRY_MS = 500;
const tabs = new BroadcastChannel('agentchart');

/** Why the page has no server: it is not running, or it runs at another address. */
export type Outage = 'stopped' | 'moved';

/** Asks the server to do something with a module. Rejects with a `Fault`. */
export async function command<Name extends (typeof COMMANDS)[number]>(
  module: string,
  name: Name,
  body: Parameters<Workspace[Name]>[0],
  signal?: AbortSignal,
): Promise<Awaited<ReturnType<Workspace[Name]>>> {
  const address = `${name}?${new URLSearchParams({ module })}`;
  const response = await fetch(address, { method: 'POST', body: JSON.stringify(body ?? {}), signal }).catch(() => {
    throw { code: 'error', message: 'agentchart dev does not answer. Start it again.' } satisfies Fault;
  });
  if (response.status === 403) throw { code: 'error', message: await response.text() } satisfies Fault;
  if (!response.ok) throw await response.json();
  return await response.json();
}

/** Where the bytes of a conversation's file are served. */
export function addressOfFile(module: string, chat: string, { name, version }: FileRef): string {
  return `file?${new URLSearchParams({ module, chat, name, version: `${version}` })}`;
}

/** The paths of the modules that are being served. The server does not start without one. */
export type Modules = [string, ...string[]];

export async function fetchModules(): Promise<Modules> {
  return await (await fetch('modules')).json();
}

interface Listener {
  /** `isFirst` marks an update that has everything, as after each new connection. */
  update(update: Update, isFirst: boolean): void;
  lost(outage: Outage): void;
}

/** Follows a module and one of its conversations, over restarts of the server too. Gives the function that stops it. */
export function follow(module: string, chat: string, listener: Listener): () => void {
  const stopped = new AbortController();
  let source: EventSource | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;
  const connect = (): void => {
    let isFirst = true;
    const own = new EventSource(`events?${new URLSearchParams({ module, chat })}`);
    source = own;
    if (!document.hidden) tabs.postMessage('connected');
    own.onmessage = ({ data }) => {
      listener.update(JSON.parse(data), isFirst);
      isFirst = false;
    };
    own.onerror = () => {
      // A browser gives up by itself only when it was answered with a refusal.
      listener.lost(own.readyState === EventSource.CLOSED && isFirst ? 'moved' : 'stopped');
      own.close();
      timer = setTimeout(connect, RETRY_MS);
    };
  };
  const disconnect = (): void => {
    clearTimeout(timer);
    source?.close();
    source = undefined;
  };
  // A browser opens only six connections to one server, so a hidden tab gives its own up to a tab that is in use.
  const { signal } = stopped;
  tabs.addEventListener('message', () => document.hidden && disconnect(), { signal });
  document.addEventListener('visibilitychange', () => !document.hidden && !source && connect(), { signal });
  connect();
  return () => {
    stopped.abort();
    disconnect();
  };
}
