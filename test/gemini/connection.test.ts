import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { once } from 'node:events';
import http from 'node:http';
import { inspect } from 'node:util';
import { GoogleGenAI } from '@google/genai';
import { expect, onTestFinished, test, vi } from 'vitest';
import { gemini } from '../../models/gemini/index.ts';
import { chunk, event } from './server.ts';
import { ask, modes, serve, streaming, transports } from './setup.ts';

test('the environment switches neither the backend nor the API version', async () => {
  vi.stubEnv('GOOGLE_GENAI_USE_VERTEXAI', 'true');
  vi.stubEnv('GOOGLE_GENAI_USE_ENTERPRISE', 'true');
  vi.stubEnv('GOOGLE_GENAI_API_VERSION', 'v1alpha');
  const server = await serve(['Fine.']);
  await ask(gemini('gemini-flash-latest', server.options));
  expect(server.requests).toMatchObject([
    {
      url: '/v1beta/models/gemini-flash-latest:generateContent',
      headers: { 'x-goog-api-key': server.options.apiKey },
    },
  ]);
});

test('the address may come from the environment', async () => {
  const server = await serve(['Fine.']);
  vi.stubEnv('GOOGLE_GEMINI_BASE_URL', server.options.baseUrl);
  // If the variable were ignored, the request must still not leave this machine.
  const guard = vi.fn((url, init) => (url.startsWith(server.options.baseUrl) ? fetch(url, init) : Promise.reject()));
  await ask(gemini('m', { apiKey: server.options.apiKey, fetch: guard }));
  expect(guard).toHaveBeenCalledOnce();
  expect(server.requests).toHaveLength(1);
});

test('a missing key fails the call, not the definition, and a key set later is used', async () => {
  vi.stubEnv('GOOGLE_API_KEY', ' ');
  vi.stubEnv('GEMINI_API_KEY', undefined);
  const server = await serve(['Fine.']);
  const model = gemini('m', { baseUrl: server.options.baseUrl });
  const error = await ask(model).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: 'missing_key', message: expect.stringContaining('GEMINI_API_KEY') });
  expect(error.retryable).toBeUndefined();
  expect(server.requests).toEqual([]);

  vi.stubEnv('GEMINI_API_KEY', 'dummy-pasted\r\n');
  await ask(model);
  expect(server.requests[0].headers['x-goog-api-key']).toBe('dummy-pasted');
});

test('a key that cannot be a header is refused without being shown', async () => {
  const { options } = await serve([]);
  const error = await ask(gemini('m', { ...options, apiKey: 'dummy\nsecret' })).catch((thrown) => thrown);
  expect(error.code).toBe('missing_key');
  expect(inspect(error)).not.toContain('secret');
});

test('the key is in neither the model nor an error that quotes it', async () => {
  const server = await serve(({ headers }) => ({
    status: 400,
    message: `Bad key ${headers['x-goog-api-key']}.`,
    details: [{ reason: 'API_KEY_INVALID' }],
  }));
  const { apiKey, baseUrl } = server.options;
  const client = new GoogleGenAI({ apiKey, vertexai: false, httpOptions: { baseUrl } });
  for (const model of [gemini('m', server.options), gemini('m', { client })]) {
    const error = await ask(model).catch((thrown) => thrown);
    expect(error.message).toMatch(/Bad key \[key\].*GEMINI_API_KEY/);
    expect(inspect([model, error], { depth: null, showHidden: true }) + JSON.stringify(model)).not.toContain(apiKey);
  }
});

test.each(modes)('a redirect is not followed with the key, %s', async (_, call) => {
  const elsewhere = await serve(['Fine.']);
  const server = await serve(({ url }) => ({
    raw: (response) => response.writeHead(307, { location: elsewhere.options.baseUrl + url }).end(),
  }));
  for (const [, transport] of transports) {
    const error = await ask(gemini('m', { ...server.options, ...transport }), {}, call).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: 'model_error', retryable: false, message: expect.stringMatching(/redirect/) });
  }
  expect(elsewhere.requests).toEqual([]);
});

test.each(modes)("the idle timeout of Node's agent does not cut a slow reply, %s", async (_, call) => {
  const { globalAgent } = http;
  http.globalAgent = new http.Agent({ keepAlive: true, timeout: 5 });
  onTestFinished(() => {
    http.globalAgent = globalAgent;
  });
  const used = vi.spyOn(http.globalAgent, 'createConnection');
  const reply = chunk([{ text: 'Fine.' }], { finishReason: 'STOP' });
  const body = call.onText ? event(reply) : JSON.stringify(reply);
  const server = await serve([{ raw: (response) => setTimeout(() => response.end(body), 100) }]);
  expect(await ask(gemini('m', server.options), {}, call)).toMatchObject({ parts: [{ text: 'Fine.' }] });
  expect(used).toHaveBeenCalledOnce();
});

test("requests follow Node's proxy settings", async () => {
  const server = await serve(['Direct.']);
  const proxied = [];
  const proxy = http.createServer((request, response) => {
    proxied.push(request.url);
    response.writeHead(502, { connection: 'close' }).end();
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  onTestFinished(http.setGlobalProxyFromEnv({ HTTP_PROXY: `http://127.0.0.1:${proxy.address().port}` }));
  await expect(ask(gemini('m', server.options))).rejects.toMatchObject({ status: 502 });
  expect(proxied).toEqual([`${server.options.baseUrl}/v1beta/models/m:generateContent`]);
  expect(server.requests).toEqual([]);
});

test('each request has its own config, headers and endpoint, also when one of them was used before', async () => {
  const server = await serve(() => 'Fine.');
  const model = gemini('m', server.options);
  const asked = ['a', 'b', 'a'].flatMap((word) => modes.map(([mode, call]) => ({ word, mode, call })));
  for (const { word, call } of asked)
    await ask(model, { instruction: word, config: { httpOptions: { headers: { 'x-team': word } } } }, call);
  expect(server.requests).toMatchObject(
    asked.map(({ word, mode }) => ({
      streamed: mode === 'streamed',
      headers: { 'x-team': word },
      body: { systemInstruction: { parts: [{ text: word }] } },
    })),
  );
});

test('a call that is cancelled while it connects sends nothing', async () => {
  const server = await serve(() => 'Fine.');
  const model = gemini('m', server.options);
  const controller = new AbortController();
  const cancel = () => queueMicrotask(() => controller.abort('no'));
  subscribe('net.client.socket', cancel);
  onTestFinished(() => unsubscribe('net.client.socket', cancel));
  await expect(ask(model, {}, { signal: controller.signal })).rejects.toBe('no');
  await ask(model);
  expect(server.requests).toHaveLength(1);
});

test('Vertex AI is used when it is chosen', async () => {
  const server = await serve(['Fine.']);
  const model = gemini('m', { ...server.options, vertex: { project: 'p', location: 'global' } });
  await ask(model, { tools: [{ name: 'now', description: 'The time.' }], config: { tools: [{ googleSearch: {} }] } });
  expect(model.provider).toBe('gcp.vertex_ai');
  expect(server.requests[0].url).toBe(
    '/v1beta1/projects/p/locations/global/publishers/google/models/m:generateContent',
  );
});

test("a user's client keeps its API version and its fetch", async () => {
  const server = await serve(['Fine.']);
  const { apiKey, baseUrl } = server.options;
  const own = vi.fn(fetch);
  const httpOptions = { baseUrl, apiVersion: 'v1alpha', fetch: own };
  await ask(gemini('m', { client: new GoogleGenAI({ apiKey, vertexai: false, httpOptions }) }), {}, streaming);
  expect(server.requests[0].url).toMatch(/^\/v1alpha\//);
  expect(own).toHaveBeenCalledOnce();
});

test.each([
  ['model id', () => gemini(' ')],
  ['http(s) URL', () => gemini('m', { baseUrl: 'localhost:8080' })],
  ['`project`', () => gemini('m', { vertex: { project: '', location: 'global' } })],
  ['`output`', () => gemini('m', { price: { input: 0.3 } })],
  ['`maxInFlight`', () => gemini('m', { maxInFlight: 1.5 })],
  ['`fetch`', () => gemini('m', { fetch: 'https://example.com' })],
  ['no option "apikey"', () => gemini('m', { apikey: 'dummy' })],
  ['either `client`', () => gemini('m', { client: {} as never, apiKey: 'dummy' })],
])('a mistake in the options is refused at once: %s', (message, build) => {
  expect(build).toThrow(message);
});
