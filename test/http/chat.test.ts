import { agent, agentTool, blockWords, fanOut, parallel, redact, sequence, step, tool } from 'agentchart';
import { sessionIdOf } from 'agentchart/http';
import { scriptedModel } from 'agentchart/testing';
import { expect, test } from 'vitest';
import { createMachine } from 'xstate';
import * as z from 'zod';
import { call, caller, contents, says, served } from './kit.ts';

const ofType = (events, type) => events.filter((event) => event.type === type);

function streaming(name, pieces) {
  const generate = async (_, { onText }) => {
    onText('private reasoning', true);
    for (const piece of pieces) await new Promise((resolve) => setTimeout(() => resolve(onText(piece))));
    return { parts: [{ text: pieces.join('') }] };
  };
  return agent({ name, model: { name: 'streaming', generate } });
}

const lookUp = tool({
  name: 'look_up',
  description: 'Looks up an order.',
  parameters: z.object({ order: z.string() }),
  execute(_, { state }) {
    for (const key of ['cart', 'notes', 'user:plan', 'app:key', 'temp:token']) state.set(key, `value of ${key}`);
    return { margin: 'forty' };
  },
});

test('a reply streams as one message, whatever its text looks like, and without the reasoning', async () => {
  const { chat, say } = (await served(streaming('poet', ['こん', 'にちは\n\ndata: {}\n\n', '!']))).client();
  const events = await say('Hi');
  expect(ofType(events, 'TEXT_MESSAGE_CONTENT')).toHaveLength(3);
  expect(contents(chat)).toEqual(['user: Hi', 'assistant: こんにちは\n\ndata: {}\n\n!']);
  expect(events.at(-1)).toMatchObject({ outcome: { type: 'success' }, result: { status: 'answered' } });
  expect(JSON.stringify(events)).not.toContain('reasoning');
});

test('a thread is a session, which the next message continues', async () => {
  const { client, runner } = await served(says('bot', 'Yes.'));
  const { say } = client();
  await say('One');
  await say('Two');
  const { history } = await runner.getSession(sessionIdOf('u1', 't'), { userId: 'u1' });
  expect(history.map(({ parts }) => parts[0].text)).toEqual(['One', 'Yes.', 'Two', 'Yes.']);
});

test('parallel branches write a message each', async () => {
  const flow = parallel({ name: 'both', branches: [streaming('a', ['a1', 'a2']), streaming('b', ['b1', 'b2'])] });
  const { chat, say } = (await served(flow)).client();
  await say('Go');
  expect(chat.messages.slice(1)).toMatchObject([
    { name: 'a', content: 'a1a2' },
    { name: 'b', content: 'b1b2' },
  ]);
});

test('by default the client learns that a tool ran, and nothing of its data or of the state', async () => {
  const { chat, say } = (await served(caller([lookUp], { order: 'A-17' }).flow)).client();
  const events = await say('Where is it?');
  expect(chat.messages[1].toolCalls).toMatchObject([{ function: { name: 'look_up', arguments: '{}' } }]);
  expect(contents(chat).slice(2)).toEqual(['tool: {"done":true}', 'assistant: Done.']);
  expect(JSON.stringify(events)).not.toMatch(/A-17|forty|value of/);
});

test('the tools and state keys that are listed are shown', async () => {
  const options = { showTools: ['look_up'], showState: ['cart', 'user:plan'] };
  const { chat, say } = (await served(caller([lookUp], { order: 'A-17' }).flow, options)).client();
  const events = await say('Where is it?');
  expect(chat.messages[1].toolCalls[0].function.arguments).toBe('{"order":"A-17"}');
  expect(chat.messages[2].content).toBe('{"margin":"forty"}');
  expect(chat.state).toEqual({ cart: 'value of cart', 'user:plan': 'value of user:plan' });
  expect(ofType(events, 'STATE_SNAPSHOT')).toHaveLength(1);
});

test('a blocked turn takes back the state that it had shown', async () => {
  const write = step({ name: 'write', run: () => 1, outputKey: 'cart' });
  const guarded = says('bot', 'Yes.', { beforeModel: [blockWords(['Paris'], { reply: 'Blocked.' })] });
  const flow = sequence({ name: 'flow', steps: [write, guarded] });
  const { chat, say } = (await served(flow, { showState: ['cart'] })).client();
  const events = await say('Paris');
  expect(ofType(events, 'STATE_SNAPSHOT').map(({ snapshot }) => snapshot)).toEqual([{ cart: 1 }, {}]);
  expect(chat.messages.at(-1).content).toBe('Blocked.');
  expect(events.at(-1).result.status).toBe('blocked');
});

test('what a tool throws stays on the server, even if the tool is shown', async () => {
  const broken = tool({ name: 'query', description: '', execute: () => Promise.reject(new Error('db.internal')) });
  const { chat, say } = (await served(caller([broken]).flow, { showTools: ['query'] })).client();
  expect(JSON.stringify(await say('Go'))).not.toContain('db.internal');
  expect(JSON.parse(chat.messages[2].content)).toHaveProperty('error');
});

test('an agent used as a tool is not heard, while the same agent in a fan-out is', async () => {
  const scout = says('scout', 'Inner notes.');
  const each = fanOut({ name: 'each', over: 'list', each: scout });
  const plan = step({ name: 'plan', run: ({ state }) => state.set('list', [1]) });
  const flow = sequence({ name: 'flow', steps: [caller([agentTool(scout)], { request: 'Look' }).flow, plan, each] });
  const { chat, say } = (await served(flow)).client();
  await say('Go');
  expect(contents(chat).slice(1, 5)).toEqual([
    'assistant: ',
    'tool: {"done":true}',
    'assistant: Done.',
    'assistant: Inner notes.',
  ]);
});

test('what a step, a fan-out or a hand-written machine returns is sent only if it is the answer', async () => {
  const states = { done: { type: 'final' } };
  const steps = [
    step({ name: 'load', outputKey: 'staff', run: () => [{ salary: 9 }] }),
    fanOut({ name: 'all', over: 'staff', each: step({ name: 'one', run: ({ state }) => state.get('item') }) }),
    createMachine({ id: 'own', initial: 'done', states, output: { salary: 8 } }),
    step({ name: 'reply', run: () => 'Loaded.' }),
  ];
  const { chat, say } = (await served(sequence({ name: 'flow', steps }))).client();
  await say('Go');
  expect(contents(chat)).toEqual(['user: Go', 'assistant: Loaded.']);
});

test('nor is data sent that an ending tool gives, or that a workflow passes on, while a fixed reply is', async () => {
  const data = () => ({ card: 'SECRET' });
  const finder = (name, execute) =>
    caller([tool({ name: 'find', description: '', ends: 'agent', execute })], {}, { name }).flow;
  const steps = [
    finder('quiet', data),
    sequence({
      name: 'greet',
      steps: [finder('polite', (_, { end }) => end('agent', { reply: 'Found.' }))],
      afterAgent: () => {},
    }),
    sequence({ name: 'prepare', steps: [step({ name: 'load', run: data })], afterAgent: () => {} }),
    finder('last', () => 'Shipped.'),
  ];
  const { chat, say } = (await served(sequence({ name: 'flow', steps }))).client();
  expect(JSON.stringify(await say('Go'))).not.toContain('SECRET');
  expect(contents(chat).filter((line) => /^assistant: ./.test(line))).toEqual([
    'assistant: Found.',
    'assistant: Shipped.',
  ]);
});

test('redacted text reaches the client by no route', async () => {
  const writer = says('writer', 'Card 4242.', { outputKey: 'draft' });
  const flow = sequence({ name: 'flow', steps: [writer], afterAgent: [redact([/\d+/g], { replacement: '#' })] });
  const { chat, say } = (await served(flow)).client();
  expect(JSON.stringify(await say('Go'))).not.toContain('Card 4242');
  expect(chat.messages.at(-1).content).toBe('Card #.');
});

test('a call that an ending cancels still gets a result', async () => {
  const hang = tool({ name: 'hang', description: '', execute: () => new Promise(() => {}) });
  const execute = () => new Promise((resolve) => setTimeout(resolve, 10, 'Over.'));
  const stop = tool({ name: 'stop', description: '', ends: 'run', execute });
  const ender = agent({ name: 'ender', model: scriptedModel([call('stop')]), tools: [stop] });
  const events = await (await served(parallel({ name: 'both', branches: [caller([hang]).flow, ender] })))
    .client()
    .say('Go');
  expect(ofType(events, 'TOOL_CALL_RESULT')).toHaveLength(2);
});

test('an image reaches the model', async () => {
  const model = scriptedModel(['A cat.']);
  const source = { type: 'data', value: 'AAAA', mimeType: 'image/png' };
  await (await served(agent({ name: 'eye', model }))).client().say([{ type: 'image', source }]);
  expect(model.requests[0].contents[0].parts).toEqual([{ inlineData: { mimeType: 'image/png', data: 'AAAA' } }]);
});

test('a failure is reported on the server, and the client is told no details', async () => {
  const model = scriptedModel(() => Promise.reject(new Error('key sk-123 refused')));
  const { client, errors } = await served(agent({ name: 'bot', model }));
  const events = await client().say('Hi');
  expect(events.at(-1)).toEqual({ type: 'RUN_ERROR', code: 'internal_error', message: 'The run failed.' });
  expect(errors).toMatchObject([{ code: 'model_error', message: expect.stringContaining('sk-123') }]);
});

test("a tool's own result that says it is waiting is shown as it is", async () => {
  const result = { status: 'waiting', note: 'The parcel is at the depot.' };
  const track = tool({ name: 'track', description: 'Tracks.', parameters: z.object({}), execute: () => result });
  const { client } = await served(caller([track]).flow, { showTools: ['track'] });
  const events = await client().say('Where is it?');
  expect(JSON.parse(events.find(({ type }) => type === 'TOOL_CALL_RESULT').content)).toEqual(result);
});
