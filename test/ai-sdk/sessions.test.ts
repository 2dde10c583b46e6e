import { agent, createRunner, gemini, type Model, memoryStore, run, tool } from 'agentchart';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { modes, serve } from '../gemini/setup.ts';
import { everyApi, provider } from './server.ts';

const now = tool({ name: 'now', description: 'Gets the time.', execute: () => 'noon' });
const call = (id: string, input = '{}') => ({ id, name: 'now', input });

test.each(modes)('a %s session with tool calls moves between providers and back', async (mode) => {
  const google = await serve([{ calls: [{ name: 'now' }] }, 'From Gemini.', 'Gemini again.']);
  const claude = await provider('Anthropic Messages', [
    { thought: 'Claude muses.', call: call('toolu_A') },
    { text: 'From Claude.' },
    { text: 'Claude again.' },
  ]);
  const gpt = await provider('OpenAI Responses', [
    { thought: 'GPT muses.', call: call('call_B') },
    { text: 'From GPT.' },
  ]);
  const flash = gemini('gemini-flash-latest', google.options);
  const store = memoryStore();

  async function turn(model: Model) {
    const runner = createRunner(agent({ name: 'clock', model, tools: [now] }), { store });
    if (mode === 'whole') await runner.run('Time?', { sessionId: 's' });
    else for await (const _ of runner.stream('Time?', { sessionId: 's' }));
  }
  for (const model of [flash, claude.model, gpt.model, flash, claude.model]) await turn(model);

  const [toGemini, toClaude, toGpt] = [google.requests[2].body, claude.requests[2], gpt.requests[1]].map((body) =>
    JSON.stringify(body),
  );
  expect(google.refusals).toEqual([]);
  expect(toGemini).toMatch(/From Gemini.*toolu_A.*From Claude.*call_B.*From GPT/);
  expect(toGemini).not.toMatch(/muses|sealed|origin/);
  expect(toClaude).toMatch(/From Gemini.*Claude muses.*From Claude.*From GPT.*Gemini again/);
  expect(toClaude).not.toMatch(/GPT muses|thoughtSignature/);
  expect(toGpt).toMatch(/From Gemini.*From Claude.*GPT muses/);
  expect(toGpt).not.toContain('Claude muses');
  const ids = (pattern: RegExp) => Array.from(toClaude.matchAll(pattern), ([, id]) => id);
  expect(ids(/"tool_use","id":"(.*?)"/g)).toEqual(['g1-0', 'toolu_A', 'call_B']);
  expect(ids(/"tool_use_id":"(.*?)"/g)).toEqual(['g1-0', 'toolu_A', 'call_B']);
});

test.each(everyApi)('%s gets past a rate limit and broken arguments to structured output', async (api) => {
  const { model } = await provider(api, [
    (response) => response.writeHead(429, { 'retry-after-ms': '1' }).end(),
    { call: call('a', '{"') },
    { call: call('b') },
    { text: '{"hour":12}' },
  ]);
  const clock = agent({
    name: 'clock',
    model,
    tools: [now],
    retry: { delayMs: 1 },
    outputSchema: z.object({ hour: z.number() }),
  });
  expect((await run(clock, 'Time?')).output).toEqual({ hour: 12 });
});

test('calls that a server numbers from zero in each reply get ids of their own', async () => {
  const local = await provider('OpenAI Responses', [
    { call: call('call_0') },
    { call: call('call_0') },
    { text: 'Noon.' },
  ]);
  const { messages } = await run(agent({ name: 'clock', model: local.model, tools: [now] }), 'Time?');
  expect(new Set(messages.flatMap(({ parts }) => parts[0].functionCall?.id ?? [])).size).toBe(2);
});
