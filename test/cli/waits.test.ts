import { expect, test } from 'vitest';
import { temporaryFile } from '../stores/temporary-file.ts';
import { agentchart, fixture } from './command.ts';

const shop = 'examples/long-order/runner.ts';

test('an order is taken through its waits by commands, while the customer chats', { timeout: 240_000 }, async () => {
  const env = { ORDERS_DB: temporaryFile() };
  const command = (name, ...args) => agentchart([name, shop, ...args], '', env);
  const fieldsOf = ({ stdout }) => stdout.trim().split('\t');

  const chat = await agentchart(['run', shop, '--session', 's'], 'Order a desk\ny\n', env);
  expect(chat).toEqual({ status: 0, stdout: 'Your order is under way.\n', stderr: 'Waiting for manager.\n' });

  const [session, approval, what] = fieldsOf(await command('inbox', '--for', 'manager'));
  expect([session, what]).toEqual(['s', expect.stringContaining('cashier wants to call charge {"amount":400} (due ')]);
  expect(await command('answer', 's', approval, 'maybe')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('takes y, or n'),
  });
  const [, job] = fieldsOf(await command('answer', 's', approval, 'y', '--by', 'manager-7'));
  const [, event, awaited] = fieldsOf(await command('answer', 's', job, '{"receipt":"r-1"}'));
  expect(awaited).toContain('order waits for delivered');
  expect((await command('answer', 's', event, 'delivered')).stderr).toContain('Use agentchart send');
  expect(JSON.parse((await command('send', 's', 'delivered', '--json')).stdout)).toMatchObject({
    pending: [{ events: ['returned'] }],
  });

  const later = `--import=data:text/javascript,Date.now=()=>${Date.now() + 15 * 86_400_000}`;
  expect(await agentchart(['wake', shop], '', { ...env, NODE_OPTIONS: later })).toEqual({
    status: 0,
    stdout: 's\tanswered\tThe order is complete.\n',
    stderr: 'Effect: settle\n',
  });
});

test('a module with no store is refused', { timeout: 60_000 }, async () => {
  const { status, stderr } = await agentchart(['wake', fixture('japanese')]);
  expect([status, stderr]).toEqual([1, expect.stringContaining('Export a runner with a store')]);
});
