import { agent, createRunner, tool } from 'agentchart';
import { scriptedModel } from 'agentchart/testing';
import { expect, test, vi } from 'vitest';
import { sqliteDatabase } from './sqlite-database.ts';

test('a full database rejects the run before the next effect, and the run goes on when there is room', async () => {
  const { db, store } = sqliteDatabase();
  const execute = vi.fn(() => 'sent');
  const call = { calls: [{ name: 'send', args: { body: 'x'.repeat(100_000) } }] };
  const model = scriptedModel([call, call, 'Sent.']);
  const tools = [tool({ name: 'send', description: 'Sends.', execute })];
  const runner = createRunner(agent({ name: 'mailer', model, tools }), { store });
  await runner.createSession({ sessionId: 's' });

  db.exec('PRAGMA max_page_count = 20');
  await expect(runner.run('Send it', { sessionId: 's' })).rejects.toMatchObject({
    code: 'store_failed',
    message: expect.stringContaining('full'),
  });
  expect(model.requests).toHaveLength(1);
  expect(execute).not.toHaveBeenCalled();

  db.exec('PRAGMA max_page_count = 10000');
  expect((await runner.resume('s')).text).toBe('Sent.');
  expect(execute).toHaveBeenCalledOnce();
});
