import fs, { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { blockWords, fallback, gemini, parallel, run, stream } from 'agentchart';
import { recordModel, replayModel, scriptedModel } from 'agentchart/testing';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { collect, failure, textsOf } from '../core/kit.ts';
import { serve } from '../gemini/setup.ts';
import { call, named, pay } from './flows.ts';

let file: string;
beforeEach(() => {
  const folder = mkdtempSync(join(tmpdir(), 'agentchart-'));
  file = join(folder, 'recordings', 'clerk.json');
  return () => rmSync(folder, { recursive: true });
});
afterEach(() => vi.unstubAllEnvs());

const clerk = (model, options = {}) =>
  named('clerk', { model, instruction: 'Be brief.\nBe kind.', tools: [pay({ execute: () => 'ok' })], ...options });
const recording = (script, options?) => recordModel(scriptedModel(script), file, options);
const saved = () => readFileSync(file, 'utf8');

async function onGemini(script) {
  const server = await serve(script);
  return { server, model: recordModel(gemini('gemini-flash-latest', server.options), file) };
}

test("Gemini's replies replay to the same result, and the file holds no key or address", async () => {
  const { server, model } = await onGemini([call('pay', { amount: 5 }), 'It is paid.']);
  const live = await run(clerk(model), 'Pay');
  const replay = replayModel(pathToFileURL(file));
  expect(replay.unused).toHaveLength(2);
  expect(await run(clerk(replay), 'Pay')).toEqual(live);
  expect([replay.unused.length, server.requests.length]).toEqual([0, 2]);
  expect(saved()).not.toMatch(/dummy-key|127\.0\.0\.1/);
});

test('a stream replays chunk by chunk, and serves a plain run too', async () => {
  const { model } = await onGemini(['It is paid.']);
  const withoutName = (events) => events.filter(({ type }) => type !== 'model-call');
  const live = await collect(stream(clerk(model), 'Pay'));
  expect(live.filter(({ type }) => type === 'text-delta')).toHaveLength(3);
  expect(withoutName(await collect(stream(clerk(replayModel(file)), 'Pay')))).toEqual(withoutName(live));
  expect((await run(clerk(replayModel(file)), 'Pay')).text).toBe('It is paid.');
});

test('errors replay, and a recorded retry does not wait again', async () => {
  const { model } = await onGemini([{ status: 429, retryDelay: '0.02s' }, { status: 404 }]);
  const live = await failure(run(clerk(model), 'Pay'));
  const waits = [];
  const observers = [() => ({ event: (event) => event.type === 'retry' && waits.push(event.inMs) })];
  expect((await failure(run(clerk(replayModel(file)), 'Pay', { observers }))).toJSON()).toEqual(live.toJSON());
  expect(waits).toEqual([0]);
});

test('a timeout and a cancelled branch replay as they happened', async () => {
  const flow = (model) =>
    parallel({
      name: 'both',
      branches: [
        named('slow', { model }),
        clerk(model, { timeoutMs: 20, retry: { delayMs: 1 }, tools: [pay({ execute: () => 'Paid.', ends: 'run' })] }),
      ],
    });
  const late = { text: 'Late', delayMs: 60_000 };
  await run(flow(recording({ slow: [late], clerk: [late, call('pay', { amount: 1 })] })), 'Pay');
  expect(await run(flow(replayModel(file)), 'Pay')).toMatchObject({ text: 'Paid.', usage: { modelCalls: 3 } });
});

test('branches may ask in any order, and call ids may differ', async () => {
  const tools = [pay({ execute: (_, { callId }) => ({ receipt: callId }) })];
  const flow = (model, names) =>
    parallel({ name: 'both', branches: names.map((name) => named(name, { model, tools })) });
  await run(
    flow(recording({ a: [call('pay', { amount: 1 }), 'A'], b: [call('pay', { amount: 2 }), 'B'] }), ['a', 'b']),
    'Go',
  );
  const { messages } = await run(flow(replayModel(file), ['b', 'a']), 'Go');
  expect(textsOf(messages).filter(Boolean)).toEqual(['Go', 'B', 'A']);
});

test('a changed request shows its difference, and no fallback hides it', async () => {
  await run(clerk(recording(['Hello'])), 'Hi');
  const changed = { instruction: 'Be brief.\nBe blunt.', onModelError: [fallback(scriptedModel(['Spare']))] };
  const error = await failure(run(clerk(replayModel(file), changed), 'Hi!'));
  expect(error.message.replace(file, 'clerk.json')).toMatchInlineSnapshot(`
    "The recording clerk.json does not have this request of "clerk". It differs from the nearest (- recorded, + now):
      contents[0].parts[0].text
        - "Hi"
        + "Hi!"
      instruction
        - "Be brief.\\nBe kind."
        + "Be brief.\\nBe blunt."
    If the change is meant, record it again."
  `);
});

test('a change deep in a long text is shown where it is', async () => {
  const around = (word) => `${'x'.repeat(5000)} ${word} ${'y'.repeat(5000)}`;
  await run(clerk(recording(['Hello'])), around('old'));
  const { message } = await failure(run(clerk(replayModel(file)), around('new')));
  expect(message).toMatch(/- …x+ old y+…\n {4}\+ …x+ new y+…/);
  expect(message.length).toBeLessThan(700);
});

test('one call too many and an unknown agent are named', async () => {
  await run(clerk(recording(['Hello'])), 'Hi');
  const model = replayModel(file);
  await run(clerk(model), 'Hi');
  await expect(run(clerk(model), 'Hi')).rejects.toThrow(/more often than it was recorded/);
  await expect(run(named('guide', { model }), 'Hi')).rejects.toThrow(/no call by "guide". It has calls by "clerk"/);
});

test('models that share a file add to it', async () => {
  await Promise.all([run(clerk(recording(['One'])), '1'), run(clerk(recording(['Two'])), '2')]);
  expect((await run(clerk(replayModel(file)), '2')).text).toBe('Two');
  expect((await run(clerk(replayModel(file)), '1')).text).toBe('One');
});

test('a file saved with CRLF and a BOM replays, as does a prompt with them', async () => {
  await run(clerk(recording(['こんにちは'])), 'Hi');
  writeFileSync(file, `\uFEFF${saved().replaceAll('\n', '\r\n')}`);
  const flow = clerk(replayModel(file), { instruction: '\uFEFFBe brief.\r\nBe kind.' });
  expect((await run(flow, 'Hi')).text).toBe('こんにちは');
});

test('secrets stay out of the file, and the replay needs none of them', async () => {
  const flow = (model, tag) =>
    clerk(model, {
      instruction: `Use from-the-environment-${tag} and AIza${tag.repeat(35)} for ACC-${tag}.`,
      config: { httpOptions: { headers: { 'x-gateway': `header-${tag}` } } },
      tools: [pay({ execute: () => ({ accessToken: `issued-${tag}-token`, note: `Got issued-${tag}-token` }) })],
    });
  vi.stubEnv('SHOP_API_KEY', 'from-the-environment-Q');
  const script = [call('pay', { amount: 1 }), { chunks: ['It is from-the-', 'environment-Q.'] }];
  await collect(stream(flow(recording(script, { secrets: [/ACC-\w+/, undefined] }), 'Q'), 'Pay'));
  expect(saved()).not.toMatch(/Q|from-the/);
  vi.unstubAllEnvs();
  expect((await run(flow(replayModel(file), 'Z'), 'Pay')).text).toBe('It is [secret].');
});

test.each([
  ['JSON text', JSON.stringify({ user: 'a', accessToken: 'Q"Q' }, null, 2)],
  ['a list of cookies', { headers: { 'set-cookie': ['Q'], 'x-session': 'Q', 'content-length': 2 } }],
  ['no secret, under the name of one', { headers: ['name', 'age'], table: { headers: true } }],
])('a result with %s is safe in the file, and replays', async (_, result) => {
  const flow = (model) => clerk(model, { tools: [pay({ execute: () => result })] });
  await run(flow(recording([call('pay', { amount: 1 }), 'Paid.'])), 'Pay');
  expect(saved()).not.toContain('Q');
  expect((await run(flow(replayModel(file)), 'Pay')).text).toBe('Paid.');
});

test('a slow branch that ends the run is as slow in the replay', async () => {
  const execute = vi.fn(() => 'ok');
  const guard = (model) => named('guard', { model, afterModel: [blockWords(['unsafe'])] });
  const flow = (model) =>
    parallel({ name: 'both', branches: [guard(model), clerk(model, { tools: [pay({ execute, idempotent: true })] })] });
  const paying = call('pay', { amount: 1 });
  const script = { guard: [{ text: 'unsafe', delayMs: 300 }], clerk: [paying, paying, paying, 'Paid.'] };
  await run(flow(recording(script)), 'Pay');
  execute.mockClear();
  expect(await run(flow(replayModel(file)), 'Pay')).toMatchObject({ status: 'blocked', usage: { modelCalls: 5 } });
  expect(execute).toHaveBeenCalledTimes(3);
});

test('recording without a key writes nothing', async () => {
  const { options } = await serve([]);
  const model = recordModel(gemini('gemini-flash-latest', { baseUrl: options.baseUrl }), file);
  expect((await failure(run(clerk(model), 'Hi'))).code).toBe('missing_key');
  expect(existsSync(file)).toBe(false);
});

test('a missing, broken or foreign file is refused by name', async () => {
  expect(() => replayModel(file)).toThrow(/clerk.json cannot be read.*Record it with/);
  await run(clerk(recording(['Hello'])), 'Hi');
  writeFileSync(file, saved().slice(0, 50));
  expect(() => replayModel(file)).toThrow(/cannot be read/);
  writeFileSync(file, 'null');
  expect(() => replayModel(file)).toThrow(/is not an "agentchart recording 2"/);
});

/** The bytes that reach the disk while `work` runs. */
async function bytesWritten(work) {
  let bytes = 0;
  // Every synchronous way to write a Buffer goes through this function.
  const { writeSync } = fs;
  const spy = vi.spyOn(fs, 'writeSync').mockImplementation((...args) => {
    const written = writeSync(...args);
    bytes += written;
    return written;
  });
  await work().finally(() => spy.mockRestore());
  return bytes;
}

const shapes = {
  async 'separate runs'(model, count) {
    for (let at = 0; at < count; at++) await run(clerk(model), `Question ${at}`);
  },
  'one loop of tool calls': (model, count) =>
    run(clerk(model, { maxRounds: count }), 'Pay', { limits: { modelCalls: count + 1 } }),
  async 'runs with a new secret each'(model, count) {
    for (let at = 0; at < count; at++) await run(clerk(model), JSON.stringify({ password: `hunter-${at}-hunter` }));
  },
};

test.each(Object.keys(shapes))('ten times the calls write at most 15 times the bytes: %s', async (shape) => {
  const script = ({ contents }) => (shape.includes('loop') ? call('pay', { amount: contents.length }) : 'Hello');
  const bytes = [];
  for (const count of [10, 100]) {
    file = `${file}.json`;
    bytes.push(await bytesWritten(() => shapes[shape](recording(script), count)));
    const replay = replayModel(file);
    expect(replay.unused.length).toBeGreaterThanOrEqual(count);
    await shapes[shape](replay, count);
    expect(replay.unused).toEqual([]);
  }
  expect(bytes[1]).toBeGreaterThanOrEqual(Buffer.byteLength(saved()));
  expect(bytes[1]).toBeLessThan(15 * bytes[0]);
});

test('the file is JSON after every call, and a write that is cut off anywhere loses only its own call', async () => {
  const model = recording(['One', 'Twö']);
  await run(clerk(model), '1');
  const first = saved();
  await run(clerk(model), '2');
  const second = saved();
  expect([first, second].map((text) => JSON.parse(text).calls.length)).toEqual([1, 2]);
  for (let length = first.lastIndexOf('\n  ]'); length < second.length; length++) {
    writeFileSync(file, second.slice(0, length));
    expect(replayModel(file).unused).toHaveLength(length < second.lastIndexOf('\n  ]') ? 1 : 2);
  }
});

test('a file that is removed while it is recorded gets all its calls back', async () => {
  const model = recording(['One', 'Two']);
  await run(clerk(model), '1');
  rmSync(file);
  await run(clerk(model), '2');
  expect(replayModel(file).unused).toHaveLength(2);
});

test('a secret leaves the earlier calls too, once a later one shows what it is', async () => {
  const flow = (model) => clerk(model, { tools: [pay({ execute: () => ({ password: 'Quite-private' }) })] });
  await run(flow(recording([call('pay', { amount: 1 }), 'Paid.'])), 'Pay with Quite-private');
  expect(saved()).not.toContain('Quite');
  expect((await run(flow(replayModel(file)), 'Pay with Quite-private')).text).toBe('Paid.');
});

test('equal requests that overlapped get their replies in the order in which they were made', async () => {
  const both = (model) => Promise.all([1, 2].map(async () => (await run(clerk(model), 'Hi')).text));
  expect(await both(recording([{ text: 'Slow', delayMs: 30 }, 'Quick']))).toEqual(['Slow', 'Quick']);
  expect(await both(replayModel(file))).toEqual(['Slow', 'Quick']);
});

test('a file from which a continued call has been deleted is refused', async () => {
  await run(clerk(recording([call('pay', { amount: 1 }), 'Paid.'])), 'Pay');
  const { format, calls } = JSON.parse(saved());
  writeFileSync(file, JSON.stringify({ format, calls: calls.slice(1) }));
  expect(() => replayModel(file)).toThrow(/lacks a call that another continues/);
});

test('a recording of 0.1.0 replays', async () => {
  const old = new URL('../savings/recording-0.1.0.json', import.meta.url);
  const { calls } = JSON.parse(readFileSync(old, 'utf8'));
  const model = replayModel(old);
  for (const { request, response } of calls)
    expect(await model.generate(request, { signal: new AbortController().signal })).toEqual(response);
  expect([calls.length > 1, model.unused]).toEqual([true, []]);
});
