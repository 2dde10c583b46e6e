import {
  agent,
  agentTool,
  blockWords,
  canned,
  createRunner,
  finishWhen,
  router,
  run,
  sequence,
  step,
} from 'agentchart';
import { scriptedModel } from 'agentchart/testing';
import { expect, test } from 'vitest';
import { createMachine } from 'xstate';
import { calls, counted, responsesOf, says, uses } from './kit.ts';

function boss(machine, requests, options = {}) {
  const model = scriptedModel([...requests.map((request) => calls([machine.id, { request }])), 'Done.']);
  return Object.assign(agent({ name: 'boss', model, tools: [agentTool(machine)], ...options }), { model });
}

test('each call of an agent used as a tool starts with no flag set, and its flags reach the caller', async () => {
  const send = counted('send', (_, { state }) => state.set('sent', true));
  const mailer = uses('mailer', [send], { beforeModel: finishWhen('sent', { reply: 'Sent.' }) });
  await run(boss(mailer, ['Mail one', 'Mail two']), 'Mail both');
  expect(send.runs).toHaveLength(2);
  const finishing = boss(mailer, ['Mail one'], { beforeModel: finishWhen('sent', { reply: 'All sent.' }) });
  expect((await run(finishing, 'Mail')).text).toBe('All sent.');
});

const echo = createMachine({
  id: 'echo',
  context: ({ input }) => input,
  initial: 'done',
  states: { done: { type: 'final' } },
  output: ({ context }) => context.message,
});
const routes = { billing: says('billing'), other: says('other') };

test.each([
  ['a step', step({ name: 'both', run: ({ message, userText }) => `${message}/${userText}` }), 'billing/Help'],
  ['a router', router({ name: 'desk', routes, route: ({ message }) => message }), 'billing done'],
  ['canned', says('faq', { beforeModel: canned('billing', { reply: 'Canned.' }) }), 'Canned.'],
  ['a hand-written step', sequence({ name: 'inner', steps: [echo] }), 'billing'],
])('%s inside it reads the request as `message`', async (_, machine, output) => {
  const seen = [];
  const flow = boss(machine, ['billing'], { afterTool: ({ message }) => void seen.push(message) });
  await run(flow, 'Help');
  expect([responsesOf(flow.model.requests[1]), seen]).toEqual([[{ output }], ['Help']]);
});

test("a guardrail inside it reads the user's message", async () => {
  const guarded = says('guarded', { beforeModel: blockWords(['Paris']) });
  expect((await run(boss(guarded, ['A trip']), 'Paris')).status).toBe('blocked');
});

test('a callback of the owner that answers one turn leaves the sub-agent the conversation', async () => {
  const model = scriptedModel([calls(['transfer_to_agent', { agentName: 'billing' }])]);
  const beforeAgent = ({ userText }) => (userText === 'Hours?' ? '9 to 5.' : undefined);
  const runner = createRunner(agent({ name: 'desk', model, beforeAgent, subAgents: [says('billing')] }));
  const texts = [];
  for (const message of ['My invoice', 'Hours?', 'The last one'])
    texts.push((await runner.run(message, { sessionId: 's' })).text);
  expect(texts).toEqual(['billing done', '9 to 5.', 'billing done']);
});
