import { agent, ask, createRunner, fanOut, memoryStore, run, sequence, step } from 'agentchart';
import { scriptedModel } from 'agentchart/testing';
import { expect, test } from 'vitest';
import { setup, spawnChild } from 'xstate';
import * as z from 'zod';
import { calls, counted, failure, says, sleep, textsOf, uses } from './kit.ts';

const final = { type: 'final' };
const mine = (actors, config) => setup({ actors }).createMachine({ id: 'mine', ...config });
const region = (invoke, more = {}) => ({
  initial: 'working',
  states: { working: { invoke: { ...invoke, onDone: 'done' } }, done: final, ...more },
});
const hangs = counted('hang', () => new Promise(() => {}));

test('agents in parallel regions have their own prompts and state, and do not see each other', async () => {
  const slow = counted('slow', (_, { state }) => sleep(state.get('lang') === 'de' ? 10 : 0));
  const translator = uses('translator', [slow], { instruction: '{lang}' });
  const to = (lang) => region({ src: 'translator', input: { message: `To ${lang}`, state: { lang } } });
  await run(mine({ translator }, { type: 'parallel', states: { fr: to('fr'), de: to('de') } }), 'Hi');
  const seen = translator.model.requests.map(({ instruction, contents }) =>
    [instruction, ...textsOf(contents).filter(Boolean)].join(),
  );
  expect(seen).toEqual(['fr,Hi,To fr', 'de,Hi,To de', 'fr,Hi,To fr', 'de,Hi,To de']);
});

test('the work of an agent that is stopped lands before that of the next state', async () => {
  const begin = counted('begin', (_, { state }) => state.set('status', 'working'));
  const giveUp = step({
    name: 'giveUp',
    run: ({ state }) => state.set('status', `was ${state.get('status')}`) ?? 'Sorry.',
  });
  const states = {
    working: { invoke: { src: 'a' }, after: { 10: 'late' } },
    late: { invoke: { src: 'giveUp', onDone: 'done' } },
    done: final,
  };
  const result = await run(mine({ a: uses('a', [begin, hangs]), giveUp }, { initial: 'working', states }), 'Go');
  expect([result.state, result.messages.map(({ author }) => author)]).toEqual([
    { status: 'was working' },
    [undefined, 'a', 'a', 'giveUp'],
  ]);
});

test('the agents of a machine whose guard has thrown stop', async () => {
  const pay = counted('pay', () => sleep(2));
  const a = agent({ name: 'a', model: scriptedModel(() => calls('pay')), tools: [pay] });
  const guard = () => JSON.parse('');
  const inner = mine(
    { a },
    { id: 'inner', initial: 'w', states: { w: { invoke: { src: 'a' }, after: { 1: { guard } } } } },
  );
  const states = {
    w: { invoke: { src: 'inner', onError: 'resting' } },
    resting: { after: { 60: 'done' } },
    done: final,
  };
  await run(mine({ inner }, { initial: 'w', states }), 'Go');
  expect(pay.runs.length).toBeLessThan(3);
});

test('a machine that retries for ever cannot catch the limit on steps', async () => {
  const retrying = mine(
    { a: says('a') },
    { initial: 'w', states: { w: { invoke: { src: 'a', onError: { target: 'w', reenter: true } } } } },
  );
  expect((await failure(run(retrying, 'Go', { limits: { modelCalls: 0, steps: 50 } }))).code).toBe('limit_exceeded');
});

test('catching the failure of a guardrail does not let the text into the next turn', async () => {
  const a = says('a', { beforeModel: ({ userText }) => (userText === 'bad' ? JSON.parse('') : undefined) });
  const runner = createRunner(mine({ a }, region({ src: 'a', onError: 'done' })));
  for (const message of ['bad', 'good']) await runner.run(message, { sessionId: 's' });
  expect(textsOf(a.model.requests[0].contents)).toEqual(['good']);
});

test('a child with no id is refused before a saved run has any effect', async () => {
  const a = says('a');
  const error = await failure(
    createRunner(mine({ a }, { entry: spawnChild('a') }), { store: memoryStore() }).run('Go'),
  );
  expect([error.message, a.model.requests]).toEqual([expect.stringContaining('Give spawnChild an `id`'), []]);
});

test('data with a field named `ends` is an answer, not an ending', async () => {
  const hours = mine({}, { initial: 'done', states: { done: final }, output: { starts: '09:00', ends: '10:00' } });
  expect(textsOf((await run(sequence({ name: 's', steps: [hours, says('b')] }), 'Go')).messages)).toEqual([
    'Go',
    '{"starts":"09:00","ends":"10:00"}',
    'b done',
  ]);
});

test('an output that ends `agent` stops only the machine that gave it', async () => {
  const closed = mine({}, { initial: 'done', states: { done: final }, output: { text: 'Closed.', ends: 'agent' } });
  expect(await run(sequence({ name: 's', steps: [closed, says('b')] }), 'Go')).toMatchObject({ text: 'b done' });
  expect(await run(closed, 'Go')).toMatchObject({ status: 'finished', text: 'Closed.' });
});

const inTurn = (...invokes) => ({
  initial: 's0',
  states: Object.fromEntries(
    [...invokes.map((invoke, at) => ({ invoke: { ...invoke, onDone: `s${at + 1}` } })), final].map((state, at) => [
      `s${at}`,
      state,
    ]),
  ),
});

test("with no output of its own, it gives its last agent's as data", async () => {
  const counter = agent({
    name: 'counter',
    model: scriptedModel(['{"n":1}']),
    outputSchema: z.object({ n: z.number() }),
  });
  expect((await run(mine({ counter }, inTurn({ src: 'counter' })), 'Go')).output).toEqual({ n: 1 });
  const all = fanOut({ name: 'all', over: 'items', each: says('a') });
  const { output } = await run(mine({ all }, inTurn({ src: 'all' })), 'Go', { state: { items: [1, 2] } });
  expect(output).toEqual(['a done', 'a done']);
});

test("a prompt is asked again once answered, and the user's message again after a prompt", async () => {
  const [a, b] = [says('a'), says('b')];
  const next = { src: 'a', input: { message: 'Next' } };
  await run(mine({ a, b }, inTurn(next, next, { src: 'b', input: { message: 'Go' } })), 'Go');
  expect(textsOf(a.model.requests[1].contents)).toEqual(['Go', 'Next', 'a done', 'Next']);
  expect(textsOf(b.model.requests[0].contents).at(-1)).toBe('Go');
});

test('deadlines that follow one another all pass during a pause', async () => {
  const refund = counted('refund', undefined, { needsApproval: true });
  const waiting = {
    invoke: { src: 'a', onDone: 'done' },
    initial: 'first',
    states: { first: { after: { 30: 'reminded' } }, reminded: { after: { 30: '#mine.done' } } },
  };
  const runner = createRunner(
    mine({ a: uses('a', [refund]) }, { initial: 'waiting', states: { waiting, done: final } }),
  );
  const { sessionId, pending } = await runner.run('Go');
  await sleep(70);
  await runner.resume(sessionId, { [pending[0].id]: { approved: true } });
  expect(refund.runs).toEqual([]);
});

test("a short timer in another region is not a wait's deadline", async () => {
  const b = says('b');
  const later = { ...region({ src: 'b' }, { resting: { after: { 10: 'working' } } }), initial: 'resting' };
  const result = await run(
    mine(
      { q: ask({ name: 'q', question: '?' }), b },
      { type: 'parallel', states: { asking: region({ src: 'q' }), later } },
    ),
    'Go',
  );
  expect([result.status, b.model.requests.length]).toEqual(['paused', 1]);
});
