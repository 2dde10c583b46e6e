import { createRunner, run } from 'agentchart';
import { given } from 'agentchart/testing';
import 'agentchart/vitest';
import { expect, test } from 'vitest';
import desk from '../../examples/support-desk.ts';

const billing = given(desk, 'I was charged twice').reply({
  calls: [{ name: 'transfer_to_agent', args: { agentName: 'billing' } }],
});
const refund = (amount) => billing.reply({ calls: [{ name: 'refund', args: { amount } }] });
const writing = billing.reply('Explained.').reply('A rule.', { agent: 'policy' }).reply('Nothing.');
const review = (approved) => JSON.stringify({ approved, advice: '' });

test('a password stops the whole desk', () => {
  const blocked = given(desk, 'My password is 1234');
  expect(blocked).toBeIn('desk.blocked');
  expect(blocked).not.toHaveVisited('triage');
});

test('a refund runs only once it is approved', () => {
  const asked = refund(40);
  expect(asked).toBeWaitingFor({ kind: 'approval', name: 'refund', args: { amount: 40 } });
  expect(asked.approve()).toHaveCalledTool('refund', { amount: 40 });
  expect(asked.deny()).not.toHaveCalledTool('refund');
});

test('a refund over the limit goes back to the model, not to a person', () => {
  expect(refund(501)).toHaveFired('invalidArguments');
  expect(refund(501)).toBeIn('billing.callingModel');
});

test('a card number is taken out of the draft before the critic sees it', () => {
  const instruction = expect.not.stringContaining('4111');
  expect(writing.reply('Card 4111 1111 1111 1111.')).toBeWaitingFor({ agent: 'critic', request: { instruction } });
});

test("the critic's approval ends the rewriting", () => {
  expect(writing.reply('Draft.').reply(review(false))).toBeIn('writer');
  expect(writing.reply('Draft.').reply(review(true))).toBeIn('mailer');
});

test('a fault is answered and mailed without a pause', async () => {
  const result = await run(desk, 'The app crashes');
  expect(result).toHaveVisited('technical', 'research', 'critic', 'writer', 'mailer.finished');
  expect(result).toHaveMadeModelCalls(9);
});

test.each([
  [true, 40],
  [false, 0],
])('a real run pauses, and with approved: %s refunds %i', async (approved, refunded) => {
  const runner = createRunner(desk);
  const paused = await runner.run('I was charged twice');
  expect(paused).toBeWaitingFor({ kind: 'approval', agent: 'billing' });
  const result = await runner.resume(paused.sessionId, { [paused.pending[0].id]: { approved } });
  expect(result).toHaveEndedBy({ agent: 'mailer', rule: 'finishWhen sent' });
  expect(result.state.refunded).toBe(refunded);
});
