import { fallback, parallel, run, stream } from 'agentchart';
import { scriptedModel } from 'agentchart/testing';
import { afterEach, expect, test, vi } from 'vitest';
import { collect, failure, textsOf } from '../core/kit.ts';
import { call, named, pay } from './flows.ts';

const saying = (script, options = {}) => named('guide', { model: scriptedModel(script), ...options });
const deltas = (events) => events.flatMap((event) => (event.type === 'text-delta' ? event.text : []));

afterEach(() => vi.useRealTimers());

test('chunks are streamed, and add up to the text', async () => {
  const script = () => ({ chunks: ['Hel', 'lo'], usage: { inputTokens: 3, outputTokens: 2 } });
  expect(deltas(await collect(stream(saying(script), 'Hi')))).toEqual(['Hel', 'lo']);
  expect(await run(saying(script), 'Hi')).toMatchObject({ text: 'Hello', usage: { totalTokens: 5 } });
  await expect(run(saying([{ chunks: ['a'], text: 'b' }]), 'Hi')).rejects.toThrow(/chunks of a reply are its text/);
});

test('a stream can break halfway', async () => {
  const flow = saying([{ chunks: ['Hel'], error: 'Reset', retryable: true }]);
  expect(await failure(collect(stream(flow, 'Hi')))).toMatchObject({ message: 'Reset', streamed: true });
});

test('a delay passes before each chunk', async () => {
  vi.useFakeTimers();
  const seen = [];
  const call = { signal: new AbortController().signal, onText: (text) => seen.push(text) };
  const reply = scriptedModel([{ chunks: ['a', 'b'], delayMs: 100 }]).generate({ agent: 'guide' }, call);
  await vi.advanceTimersByTimeAsync(199);
  expect(seen).toEqual(['a']);
  await vi.advanceTimersByTimeAsync(1);
  expect(await reply).toEqual({ parts: [{ text: 'ab' }] });
});

test('cancelling cuts a delay short and leaves no timer', async () => {
  vi.useFakeTimers();
  const stop = new AbortController();
  const failed = failure(run(saying([{ text: 'Late', delayMs: 60_000 }]), 'Hi', { signal: stop.signal }));
  await vi.advanceTimersByTimeAsync(10);
  stop.abort();
  expect((await failed).code).toBe('cancelled');
  expect(vi.getTimerCount()).toBe(0);
});

test('only a retryable error is retried', async () => {
  const busy = { error: 'Busy', status: 429, retryable: true, retryAfterMs: 0 };
  expect((await run(saying([busy, 'Hello']), 'Hi')).usage.modelCalls).toBe(2);
  const cause = new Error('Gone');
  expect(await failure(run(saying([{ error: cause }, 'Hello']), 'Hi'))).toMatchObject({ code: 'model_error', cause });
  expect((await failure(run(saying([{ text: 'Hel', finish: 'truncated' }]), 'Hi'))).code).toBe('truncated');
});

test('each agent can have its own replies', async () => {
  const model = scriptedModel({ b: () => 'B', a: [{ text: 'A', delayMs: 1 }] });
  const both = parallel({ name: 'both', branches: [named('a', { model }), named('b', { model })] });
  expect(textsOf((await run(both, 'Hi')).messages)).toEqual(['Hi', 'A', 'B']);
  await expect(run(named('c', { model }), 'Hi')).rejects.toThrow(/no reply for "c".*has replies for "b", "a"/);
});

test('running out says who asked and after what, and no fallback hides it', async () => {
  const options = { tools: [pay({ execute: () => 1 })], onModelError: [fallback(scriptedModel(['Spare']))] };
  await expect(run(saying([call('pay', { amount: 1 })], options), 'Hi')).rejects.toThrow(
    'The script has no reply for "guide", asked after the result of "pay". It had 1.',
  );
  await expect(
    run(
      saying(() => {}),
      'Hi',
    ),
  ).rejects.toThrow(/after "Hi". Its function returned nothing/);
});

test('requests are kept unless it is told not to', async () => {
  const models = [scriptedModel(['A', 'B']), scriptedModel(['A', 'B'], { keepRequests: false })];
  for (const model of models) {
    await run(named('guide', { model }), 'Hi');
    expect((await run(named('guide', { model }), 'Hi')).text).toBe('B');
  }
  expect(models.map(({ requests }) => requests.length)).toEqual([2, 0]);
});

test.each(['Hello', undefined, { text: 'Hello' }])('%o is refused as a script', (script) => {
  expect(() => scriptedModel(script)).toThrow(/A script is a list/);
});
