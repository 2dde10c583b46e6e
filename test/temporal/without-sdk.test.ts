import { agent, sequence } from 'agentchart';
import { temporalPlugin, temporalRunner } from 'agentchart/temporal';
import { scriptedModel } from 'agentchart/testing';
import { expect, test, vi } from 'vitest';
import { connected, shopProcess } from '../mcp/kit.ts';

vi.mock('@temporalio/client', () => Promise.reject(new Error('Not installed.')));
vi.mock('@temporalio/activity', () => Promise.reject(new Error('Not installed.')));

const helper = agent({ name: 'helper', model: scriptedModel([]) });
const runner = temporalRunner({}, { workflow: 'helper', taskQueue: 'main' });

test('a missing SDK is named, with what to install', async () => {
  const missing = { code: 'missing_dependency', message: expect.stringContaining('npm install @temporalio/') };
  await expect(runner.run('Hi')).rejects.toMatchObject(missing);
  await expect(temporalPlugin(helper).configureWorker({})).rejects.toMatchObject(missing);
});

test.each([
  ['an empty message', () => runner.run(' '), 'invalid_input'],
  ['a message larger than a payload', () => runner.run('長'.repeat(600_000)), 'limit_exceeded'],
  ['an empty session id', () => runner.run('Hi', { sessionId: '' }), 'invalid_input'],
  ['a misspelt option', () => runner.run('Hi', { sessionID: 'a' }), 'invalid_definition'],
  ['state that JSON would change', () => runner.run('Hi', { state: { at: new Date() } }), 'invalid_state'],
  ['an answer that JSON would change', () => runner.resume('s', { wait: { value: Number.NaN } }), 'invalid_answer'],
  ['a history without roles', () => runner.createSession({ history: [{ parts: [] }] }), 'invalid_input'],
])('%s is refused before Temporal is called', async (_, call, code) => {
  await expect(call()).rejects.toMatchObject({ code });
});

test('a runner needs its workflow and its queue', () => {
  expect(() => temporalRunner({}, { workflow: 'helper' })).toThrow('{ workflow, taskQueue }');
  expect(() => temporalRunner({})).toThrow('{ workflow, taskQueue }');
});

test('a worker cannot serve two flows of one name', () => {
  expect(() =>
    temporalPlugin(helper, sequence({ name: 'helper', steps: [agent({ name: 'other', model: scriptedModel([]) })] })),
  ).toThrow('two flows named "helper"');
});

test('a worker refuses MCP tools, which its sandbox could not build', async () => {
  const { tools } = await connected(shopProcess);
  expect(() => temporalPlugin(agent({ name: 'a', model: scriptedModel([]), tools }))).toThrow('comes from mcpTools()');
});
