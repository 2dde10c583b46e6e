import type { ServerResponse } from 'node:http';
import type { StatelyInspectionEvent } from '@statelyai/inspect';
import type { InspectionEvent } from 'xstate';
import { demandOptions } from '../core/definition.ts';
import { demand, missing } from '../core/error.ts';
import { bounded } from './inspector-bounds.ts';
import { named, withoutData } from './inspector-events.ts';
import { send, serveLoopback } from './loopback.ts';

/** What is sent, and to which page. */
export interface InspectorOptions {
  /** Also sends context, inputs and outputs, which hold messages, state and tool results. Default: only the charts. */
  data?: boolean;
  /** The inspector's page, which receives all that is sent. Default `https://stately.ai/inspect`. */
  page?: string;
}

/** Pass it as `inspect` to `createRunner`, `run` or `createActor`. */
export interface Inspector {
  next(event: InspectionEvent): void;
  close(): Promise<void>;
}

const STATELY = 'https://stately.ai/inspect';
/** The package's default of 10 cuts a chart off at its transitions. */
const DEPTH = 100;
/** How many events a page that opens late is given. */
const REPLAYED = 10_000;
/** How many characters of those events the server keeps. */
const REPLAYED_SIZE = 100_000_000;

/** In a browser: shows runs in the Stately inspector, in a new window or in `iframe`. */
export async function openInspector(
  options: InspectorOptions & { iframe?: { contentWindow: unknown } } = {},
): Promise<Inspector> {
  demandOptions(options, ['data', 'page', 'iframe'], 'openInspector');
  demand(typeof window !== 'undefined', 'openInspector needs a browser. In Node, use serveInspector.');
  // The signature cannot name this type, because it has to compile in a project without the DOM's types.
  const iframe = options.iframe as HTMLIFrameElement | undefined;
  const { createBrowserInspector } = await library();
  const inspector = createBrowserInspector({
    url: pageOf(options).href,
    iframe,
    serializationDepthLimit: DEPTH,
    maxDeferredEvents: REPLAYED,
    serialize: (event) => JSON.parse(serialised(event, options)),
  });
  // The package waits for the frame's `load`, and loses all events so far if the page connects before that.
  if (iframe) inspector.adapter.targetWindow = iframe.contentWindow;
  return { next: (event) => inspector.inspect.next?.(bounded(event, options)), close: async () => inspector.stop() };
}

/**
 * In Node: serves a page on 127.0.0.1 that shows runs in the Stately inspector, and prints its address. Nothing leaves
 * the process until that page is opened. The server keeps the process alive until `close`.
 */
export async function serveInspector(
  options: InspectorOptions & { port?: number } = {},
): Promise<Inspector & { url: string }> {
  demandOptions(options, ['data', 'page', 'port'], 'serveInspector');
  const page = pageOf(options);
  const { createInspector } = await library();
  const past: string[] = [];
  let size = 0;
  const listeners = new Set<ServerResponse>();
  const publish = (event: StatelyInspectionEvent): void => {
    const message = `data: ${serialised(event, options)}\n\n`;
    past.push(message);
    size += message.length;
    while (past.length > REPLAYED || size > REPLAYED_SIZE) size -= past.shift()?.length ?? 0;
    for (const listener of listeners) listener.write(message);
  };
  const { inspect } = createInspector({ send: publish }, { serializationDepthLimit: DEPTH });

  const { url, close } = await serveLoopback(options.port ?? 0, `frame-src ${page.origin}`, (route, _, response) => {
    if (route === '') return send(response, 200, 'text/html', BRIDGE_PAGE);
    if (route === 'bridge.js') return send(response, 200, 'text/javascript', bridgeScript(page));
    if (route !== 'events') return send(response, 404, 'text/plain', 'Not found.');
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write(`:\n\n${past.join('')}`);
    listeners.add(response.on('close', () => listeners.delete(response)));
  });
  const sent = options.data ? 'charts, messages and state' : 'charts and state names';
  console.error(`Inspector: ${url}\nOpening it passes ${sent} to the page at ${page.origin}.`);
  return { url, close, next: (event) => inspect.next?.(bounded(event, options)) };
}

function library(): Promise<typeof import('@statelyai/inspect')> {
  return import('@statelyai/inspect').catch(missing('@statelyai/inspect', 'The Stately inspector'));
}

function pageOf({ page = STATELY }: InspectorOptions): URL {
  demand(
    /^https?:\/\//i.test(page) && URL.canParse(page),
    `The inspector's page must be an http(s) address, not "${page}".`,
  );
  return new URL(page);
}

function serialised(event: StatelyInspectionEvent, { data }: InspectorOptions): string {
  const readable = named(event);
  return JSON.stringify(data ? readable : withoutData(readable));
}

const BRIDGE_PAGE =
  '<!doctype html><html lang="en"><title>agentchart inspector</title><iframe title="Stately inspector"></iframe><script type="module" src="bridge.js"></script>';

function bridgeScript({ href, origin }: URL): string {
  return `const frame = document.querySelector('iframe');
const origin = ${JSON.stringify(origin)};
let events;
frame.style.cssText = 'position:fixed;inset:0;width:100%;height:100%;border:0';
addEventListener('message', (message) => {
  if (message.source !== frame.contentWindow || message.origin !== origin) return;
  if (message.data?.type !== '@statelyai.connected') return;
  events?.close();
  events = new EventSource('events');
  events.onmessage = ({ data }) => frame.contentWindow.postMessage(JSON.parse(data), origin);
});
frame.src = ${JSON.stringify(href)};`;
}
