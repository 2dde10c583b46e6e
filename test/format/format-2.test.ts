import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { createRunner } from 'agentchart';
import { sqliteStore } from 'agentchart/sqlite';
import { describe, expect, test, vi } from 'vitest';
import { open, withoutLeases } from './database.ts';
import { finish, userId } from './runs/finish.ts';
import { flows } from './runs/flows.ts';
import { DAY, waitsFlow } from './waits-flow.ts';

// Release 0.2.0 stored these with store-release.ts: session format 2, SQL schema 2. Never regenerate or edit them.

const read = (name) => readFileSync(new URL(`0.2.0/${name}`, import.meta.url));
const STORED_AT = Date.parse('2025-01-01T00:00Z');

describe.each(Object.keys(flows))('%s, stored by 0.2.0', (name) => {
  const checkpoints = JSON.parse(gunzipSync(read(`${name}.json.gz`)).toString());

  test.each(checkpoints)('resumes from checkpoint %#', async ({ sql, started, outcome }) => {
    vi.setSystemTime('2025-01-01T01:00Z');
    const { history, ...rest } = await finish(name, sqliteStore(withoutLeases(open(sql))), 'run');
    const { history: expectedHistory, ...expected } = outcome;
    expect(rest.effects.filter((effect) => started.includes(effect))).toEqual([]);
    expect(rest).toEqual(expected);
    expect(history).toMatchObject(expectedHistory);
  });
});

function shop(daysLater = 1, file = 'waits.sql') {
  vi.setSystemTime(STORED_AT + daysLater * DAY);
  const effects = [];
  const store = sqliteStore(open(read(file).toString()));
  return {
    effects,
    runner: createRunner(
      waitsFlow((name) => effects.push(name)),
      { store },
    ),
  };
}

test('a finished session keeps its state, records, files and message ids', async () => {
  const { runner, effects } = shop();
  const { state, turns } = await runner.getSession('idle');
  expect(state).toEqual({
    log: ['invoice', 'invoice'],
    invoiced: true,
    notes: { invoice: 'long '.repeat(120) },
    'user:calls': 3,
  });
  expect(turns.map(({ messageId, calls }) => [messageId, calls.length])).toEqual([
    ['m0', 2],
    ['m1', 1],
    ['m2', 2],
  ]);
  expect(turns[0].sources).toEqual([{ url: 'https://example.com/terms', title: 'Terms' }]);
  const textOf = async (version) =>
    new TextDecoder().decode((await runner.loadFile('idle', '請求書.txt', { version })).bytes);
  expect([await textOf(1), await textOf(2)]).toEqual(['Invoice 1', 'Invoice 2']);
  expect((await runner.run('invoice', { sessionId: 'idle', userId, messageId: 'm2' })).text).toBe(
    'Got {"output":"invoice ok"}',
  );
  expect((await runner.forkSession('idle', { turns: 2 })).state.log).toEqual(['invoice']);
  expect(effects).toEqual([]);
});

test('an approval that a later turn has overtaken is in its inbox, and goes on', async () => {
  const { runner, effects } = shop();
  const { pending } = await runner.listPending({ answeredBy: 'manager' });
  expect(pending).toMatchObject([{ sessionId: 'owned', tool: 'refund' }]);
  expect((await runner.resume('owned', { [pending[0].id]: { approved: true } })).text).toBe(
    'Got {"output":"refund ok"}',
  );
  expect(effects).toEqual(['refund']);
});

test.each([0, 1, 5])('a parked run outlasts %i turns and a second run that is parked', async (turns) => {
  const { runner, effects } = shop();
  const as = { sessionId: 'owned', userId };
  const [job] = (await runner.run('charge', as)).pending;
  for (let turn = 0; turn < turns; turn++) await runner.run('Hi', as);
  const inbox = async () => (await runner.listPending()).pending.filter(({ sessionId }) => sessionId === 'owned');
  const waits = await inbox();
  expect(waits.map(({ tool }) => tool).sort()).toEqual(['charge', 'refund']);
  await runner.resume('owned', { [waits.find(({ tool }) => tool === 'refund').id]: { approved: true } });
  expect(await inbox()).toMatchObject([{ id: job.id }]);
  await runner.resume('owned', { [job.id]: { value: { receipt: 'r-1' } } });
  expect([effects, await inbox()]).toEqual([['charge', 'refund'], []]);
  expect(await runner.getSession('owned')).toMatchObject({ status: 'idle', pending: [] });
});

test('two runs that are parked in the journal go on', async () => {
  const { runner, effects } = shop(1, 'parked.sql');
  const [refund, charge] = (await runner.getSession('parked')).pending;
  const charged = await runner.resume('parked', { [charge.id]: { value: { receipt: 'r-1' } } });
  expect((await runner.listPending()).pending).toMatchObject([{ id: refund.id }]);
  const refunded = await runner.resume('parked', { [refund.id]: { approved: true } });
  expect([charged.text, refunded.text]).toEqual(['Got {"receipt":"r-1"}', 'Got {"output":"refund ok"}']);
  expect([refunded.state.log, effects]).toEqual([['charge', 'refund'], ['refund']]);
});

test('a job takes its result, and is not started again', async () => {
  const { runner, effects } = shop();
  const { pending } = await runner.getSession('deferred');
  const result = await runner.resume('deferred', { [pending[0].id]: { value: { receipt: 'r-1' } } });
  expect(result).toMatchObject({ text: 'Got {"receipt":"r-1"}', state: { log: ['charge'] } });
  expect(effects).toEqual([]);
});

test('a machine that waits takes its event, or its timer when that is due', async () => {
  const [early, late] = [shop(6), shop(6)];
  expect((await early.runner.wake()).results).toEqual([]);
  await early.runner.send('event', { type: 'accepted' });
  vi.setSystemTime(STORED_AT + 8 * DAY);
  expect((await late.runner.wake()).results).toMatchObject([{ sessionId: 'event', status: 'answered' }]);
  expect([early.effects, late.effects]).toEqual([['booked'], ['expired']]);
});
