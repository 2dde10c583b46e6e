import {
  agent,
  blockWords,
  canned,
  createRunner,
  parallel,
  rule,
  run,
  sequence,
  step,
  stream,
  tokenBudget,
} from 'agentchart';
import { scriptedModel } from 'agentchart/testing';
import { describe, expect, test } from 'vitest';
import { calls, collect, counted, failure, says, sleep, textsOf, uses } from './kit.ts';

const noParis = blockWords(['Paris', '機密', 'new york', '파리'], { reply: 'Blocked.' });

describe('blockWords', () => {
  test.each([
    'Go to Paris',
    'paris?',
    'Ｐａｒｉｓ',
    'Pa\u200bris',
    'Pa\u00adris',
    'to\u200bParis',
    'PARİS',
    '𝐏𝐚𝐫𝐢𝐬',
    '_Paris_',
    'Paris™',
    'ⓟⓐⓡⓘⓢ',
    "Paris's mayor",
    'Parisに行く',
    '明日はParis',
    'これは機密情報です',
    'New\r\n York',
    '파리에 가요',
    'Paris에 가요',
    [{ text: 'Hello' }, { text: 'in Paris' }],
  ])('blocks %j with no model call', async (message) => {
    expect(await run(says('a', { beforeModel: noParis }), message)).toMatchObject({
      status: 'blocked',
      text: 'Blocked.',
      endedBy: { agent: 'a', rule: 'blockWords' },
      usage: { modelCalls: 0, skippedModelCalls: 1 },
    });
  });

  test.each(['comparison', 'com\u00adparis\u00adon', 'Parisian', 'éparis', '해파리', 'newyork', '機会'])(
    'lets %j through',
    async (message) => {
      expect((await run(says('a', { beforeModel: noParis }), message)).status).toBe('answered');
    },
  );

  test('takes a list as it was read from a file', async () => {
    const guarded = says('a', { beforeModel: blockWords('\ufeffParis\r\nc++ \r\n\r\n'.split('\n')) });
    const statuses = await Promise.all(
      ['paris', 'I like C++!', 'hello'].map(async (text) => (await run(guarded, text)).status),
    );
    expect(statuses).toEqual(['blocked', 'blocked', 'answered']);
  });
});

describe('a guardrail', () => {
  test('on the first agent stops the whole sequence', async () => {
    const flow = sequence({ name: 's', steps: [says('a', { beforeModel: noParis }), says('b')] });
    expect((await run(flow, 'Paris')).usage.modelCalls).toBe(0);
  });

  test("on a later agent still reads the user's message", async () => {
    const flow = sequence({ name: 's', steps: [says('a'), says('b', { beforeModel: noParis })] });
    expect(await run(flow, 'Paris')).toMatchObject({ status: 'blocked', usage: { modelCalls: 1 } });
  });

  test('in one branch stops its siblings before they call a model', async () => {
    const free = says('free');
    const result = await run(parallel({ name: 'p', branches: [free, says('b', { beforeModel: noParis })] }), 'Paris');
    expect([result.status, result.usage.modelCalls, free.model.requests.length]).toEqual(['blocked', 0, 0]);
  });

  test("in a workflow's beforeAgent protects all of it", async () => {
    expect(
      (await run(sequence({ name: 's', steps: [says('a')], beforeAgent: noParis }), 'Paris')).usage.modelCalls,
    ).toBe(0);
  });

  test('leaves the turn in the log, marked, but out of later requests, and drops its writes', async () => {
    const a = says('a', { beforeModel: noParis });
    const note = step({ name: 'note', run: ({ state, userText }) => state.set('last', userText) });
    const runner = createRunner(sequence({ name: 's', steps: [note, a] }));
    expect((await runner.run('Paris', { sessionId: 's' })).state).toEqual({});
    expect((await runner.run('hello', { sessionId: 's' })).status).toBe('answered');
    expect(textsOf(a.model.requests[0].contents)).toEqual(['hello']);
    const { history } = await runner.getSession('s');
    expect(history.map(({ blocked }) => blocked)).toEqual([true, true, undefined, undefined]);
  });

  test('that is slow and async lets nothing out before it has decided', async () => {
    const send = counted('send');
    const moderate = async ({ block }) => sleep(20).then(() => block('No.'));
    const a = uses('a', [send], { beforeModel: moderate });
    const events = await collect(stream(a, 'Hi'));
    expect(events.filter(({ type }) => type === 'text-delta')).toMatchObject([{ text: 'No.' }]);
    expect(events.at(-1).result).toMatchObject({ status: 'blocked', endedBy: { rule: 'moderate' } });
    expect([a.model.requests.length, send.runs.length]).toEqual([0, 0]);
  });

  const outage = new Error('moderation is down');
  const failsOn = ({ userText }) => {
    if (userText === 'bad') throw outage;
  };
  test.each([
    ['function', async (context) => failsOn(context)],
    ['rule', rule({ name: 'check', when: failsOn })],
  ])('%s that throws fails the run, and the text never reaches its model', async (_, check) => {
    const b = says('b', { beforeModel: check });
    const runner = createRunner(sequence({ name: 's', steps: [says('a'), b] }));
    expect(await failure(runner.run('bad', { sessionId: 's' }))).toMatchObject({
      code: 'callback_failed',
      cause: outage,
    });
    await runner.run('good', { sessionId: 's' });
    expect(JSON.stringify(b.model.requests)).not.toContain('bad');
  });

  test('that a failed turn never reached still keeps the text from its model', async () => {
    const b = says('b', { beforeModel: noParis });
    const a = agent({ name: 'a', model: scriptedModel([{ error: 'down' }, 'Fine']) });
    const runner = createRunner(sequence({ name: 's', steps: [a, b] }));
    await failure(runner.run('Paris', { sessionId: 's' }));
    await runner.run('hello', { sessionId: 's' });
    expect(JSON.stringify(b.model.requests)).not.toContain('Paris');
  });

  test('wins over an ending earlier in its batch', async () => {
    const beforeTool = rule({ name: 'no', when: ({ tool }) => tool === 'wipe', blocks: true, reply: 'No.' });
    const result = await run(
      uses('a', [counted('send', undefined, { ends: 'run' }), counted('wipe')], { beforeTool }),
      'Go',
    );
    expect([result.status, result.text]).toEqual(['blocked', 'No.']);
  });

  test('cannot be slipped past by cancelling while it checks', async () => {
    const controller = new AbortController();
    const b = says('b', { beforeModel: ({ userText }) => (userText === 'bad' ? controller.abort() : undefined) });
    const runner = createRunner(sequence({ name: 's', steps: [uses('a', [counted('t')]), b] }));
    await failure(runner.run('bad', { sessionId: 's', signal: controller.signal }));
    await runner.run('good', { sessionId: 's' });
    expect(JSON.stringify(b.model.requests)).not.toContain('bad');
  });
});

describe('other rules', () => {
  test('run in the order declared, and read state', async () => {
    const closed = rule({ name: 'closed', when: ({ state }) => state.closed === true, reply: 'We are closed.' });
    const result = await run(says('a', { beforeModel: [closed, noParis] }), 'Paris', { state: { closed: true } });
    expect(result).toMatchObject({ status: 'finished', text: 'We are closed.' });
  });

  test('an async condition is refused, not taken for true', async () => {
    const error = await failure(run(says('a', { beforeModel: rule({ name: 'r', when: async () => false }) }), 'Hi'));
    expect(error.message).toMatch(/Rule "r".*async/);
  });

  test('canned answers a message however it is typed, every time', async () => {
    const a = says('a', {
      beforeModel: [canned('thank you', { reply: 'Welcome.' }), canned(/^hours/gi, { reply: '9 to 5.' })],
    });
    const texts = [];
    for (const message of [' Ｔhank  you! ', 'hours?', 'Hours?', 'thank you, but'])
      texts.push((await run(a, message)).text);
    expect(texts).toEqual(['Welcome.', '9 to 5.', '9 to 5.', 'a done']);
  });

  test('tokenBudget ends the run once the tokens are used', async () => {
    const generate = async () => ({
      parts: [{ functionCall: calls('t').calls[0] }],
      usage: { inputTokens: 30, outputTokens: 10 },
    });
    const a = agent({
      name: 'a',
      model: { name: 'm', generate },
      tools: [counted('t')],
      beforeModel: tokenBudget(100),
    });
    expect(await run(a, 'Go')).toMatchObject({ status: 'finished', usage: { modelCalls: 3, totalTokens: 120 } });
  });
});
