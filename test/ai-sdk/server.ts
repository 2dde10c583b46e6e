import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import { type AiSdkOptions, aiSdk } from 'agentchart/ai-sdk';
import { onTestFinished } from 'vitest';
import { completions, messages, responses, type Said } from './dialects.ts';

type Settings = { apiKey?: string; baseURL: string };
export const apis = {
  'Anthropic Messages': { dialect: messages, create: (at: Settings) => createAnthropic(at)('claude-sonnet-4-5') },
  'OpenAI Chat Completions': { dialect: completions, create: (at: Settings) => createOpenAI(at).chat('gpt-4.1') },
  'OpenAI Responses': { dialect: responses, create: (at: Settings) => createOpenAI(at)('gpt-5') },
};
export type Api = keyof typeof apis;
export const everyApi = Object.keys(apis) as Api[];

export const sse = (events: object[]) => events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join('');

/** A real provider package, pointed at a loopback server that follows `script` and closes with the test. */
export async function provider(
  api: Api,
  script: (Said | ((response: ServerResponse) => void))[],
  options?: AiSdkOptions,
) {
  const requests: Record<string, unknown>[] = [];
  const open = new Set<ServerResponse>();
  const server = createServer(async (request, response) => {
    open.add(response);
    response.on('close', () => open.delete(response));
    const asked = (await json(request)) as Record<string, unknown>;
    const reply = script[requests.push(asked) - 1];
    if (typeof reply === 'function') return reply(response);
    const { body, events } = apis[api].dialect(reply);
    response.setHeader('content-type', asked.stream ? 'text/event-stream' : 'application/json');
    response.end(asked.stream ? sse(events) : JSON.stringify(body));
  });
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => server.close().closeAllConnections());
  const baseURL = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  return { model: aiSdk(apis[api].create({ apiKey: 'dummy', baseURL }), options), baseURL, requests, open };
}
