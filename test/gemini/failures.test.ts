import { getEventListeners } from 'node:events';
import { GoogleGenAI } from '@google/genai';
import { describe, expect, test } from 'vitest';
import { gemini } from '../../models/gemini/index.ts';
import { eventually } from '../eventually.ts';
import { chunk, event, type Reply } from './server.ts';
import { ask, modes, serve, streaming, transports } from './setup.ts';

const half = event(chunk([{ text: 'Half' }]));
const exhausted = { error: { code: 429, message: 'Slow down.', details: [{ retryDelay: '2s' }] } };
const again = { code: 'model_error', retryable: true };

async function failure(reply: Reply, call: Parameters<typeof ask>[2] = streaming, transport = {}) {
  const server = await serve([reply, 'A second request.']);
  const error = await ask(gemini('m', { ...server.options, ...transport }), {}, call).catch((thrown) => thrown);
  expect(server.requests).toHaveLength(1);
  return error;
}

describe.each(modes.flatMap(([mode, call]) => transports.map(([name, transport]) => [mode, name, call, transport])))(
  'a %s call with %s',
  (_, __, call, transport) => {
    const modelAt = ({ options }) => gemini('m', { ...options, ...transport });

    test('is retryable after a passing HTTP error only', async () => {
      for (const status of [400, 401, 403, 404, 408, 429, 500, 502, 503, 504, 529]) {
        expect(await failure({ status, message: 'No.' }, call, transport)).toMatchObject({
          code: 'model_error',
          message: `m answered ${status}: No.`,
          status,
          retryable: status >= 408,
        });
      }
    });

    test("carries the server's delay", async () => {
      expect(await failure({ status: 429, retryDelay: '34.4s' }, call, transport)).toMatchObject({
        retryAfterMs: 34_400,
      });
    });

    test('is retryable after a reset, a cut body or a gateway page', async () => {
      expect(await failure({ raw: (response) => response.destroy() }, call, transport)).toMatchObject(again);
      expect(
        await failure({ raw: (response) => response.write(half, () => response.destroy()) }, call, transport),
      ).toMatchObject(again);
      expect(await failure({ raw: (response) => response.end('data: {"candi') }, call, transport)).toMatchObject(again);
      expect(
        await failure({ raw: (response) => response.writeHead(502).end('<html>') }, call, transport),
      ).toMatchObject(again);
    });

    test("is not retried by a user's client or config", async () => {
      const server = await serve([{ status: 503 }, 'A second request.']);
      const httpOptions = { baseUrl: server.options.baseUrl, retryOptions: { attempts: 3, initialDelay: 0.001 } };
      const client = new GoogleGenAI({ apiKey: server.options.apiKey, vertexai: false, httpOptions });
      await expect(ask(gemini('m', { client }), { config: { httpOptions } }, call)).rejects.toMatchObject({
        status: 503,
      });
      expect(server.requests).toHaveLength(1);
    });

    test("is retryable after the SDK's own timeout", async () => {
      const server = await serve([{ raw() {} }]);
      const config = { httpOptions: { timeout: 20 } };
      await expect(ask(modelAt(server), { config }, call)).rejects.toMatchObject(again);
    });

    test('that is cancelled rejects with the reason and closes its connection', async () => {
      const controller = new AbortController();
      const reason = new Error('Stop.');
      const server = await serve([{ raw: (response) => response.write(half, () => controller.abort(reason)) }]);
      await expect(ask(modelAt(server), {}, { ...call, signal: controller.signal })).rejects.toBe(reason);
      await eventually(() => expect(server.unfinished()).toBe(0));
    });

    test('that was cancelled beforehand sends nothing', async () => {
      const server = await serve([]);
      await expect(ask(modelAt(server), {}, { ...call, signal: AbortSignal.abort('no') })).rejects.toBe('no');
      expect(server.requests).toEqual([]);
    });

    test('leaves no listener on the signal', async () => {
      const { signal } = new AbortController();
      const model = modelAt(await serve(['Fine.', { status: 500 }]));
      await ask(model, {}, { ...call, signal });
      await expect(ask(model, {}, { ...call, signal })).rejects.toThrow();
      expect(getEventListeners(signal, 'abort')).toEqual([]);
    });
  },
);

test('a stream that ends without a finish reason is retryable, even an empty one', async () => {
  expect(await failure({ chunks: [chunk([{ text: 'Half' }])] })).toMatchObject(again);
  expect(await failure({ chunks: [] })).toMatchObject(again);
});

test.each([
  ['framed', event(exhausted)],
  ['bare', JSON.stringify(exhausted, null, 2)],
  ['bare, before a blank line', `${JSON.stringify(exhausted, null, 2)}\n\n`],
])('a mid-stream error keeps its status and delay, even after a STOP: %s', async (_, error) => {
  const body = event(chunk([{ text: 'Half' }], { finishReason: 'STOP' })) + error;
  expect(await failure({ raw: (response) => response.end(body) })).toMatchObject({
    ...again,
    status: 429,
    retryAfterMs: 2000,
  });
});

test.each(transports)('a stream that is abandoned at an error is closed, with %s', async (_, transport) => {
  const server = await serve([{ raw: (response) => response.write(half + event(exhausted)) }]);
  await expect(ask(gemini('m', { ...server.options, ...transport }), {}, streaming)).rejects.toThrow('Slow down.');
  await eventually(() => expect(server.unfinished()).toBe(0));
});
