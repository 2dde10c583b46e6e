// Shapes that are easily quadratic. Each takes a size and a meter, prepares its flow, and gives the work to time.
import assert from 'node:assert/strict';
import { blockWords, createRunner } from 'agentchart';
import { findSavings } from 'agentchart/testing';
import { FLOWS, helper, range } from './growth-flows.js';
import { meteredMemory, meteredPostgres, meteredSqlite } from './metered-stores.js';

const STORES = { none() {}, memory: meteredMemory, sqlite: meteredSqlite, postgres: meteredPostgres };

export const flowTitles = () => Object.keys(FLOWS);

/** One of `FLOWS` on one of `STORES`. With `countsRequests`, the meter gets the requests to its model. */
export async function flow(size, meter, row) {
  const store = await STORES[row.store](meter);
  // The first use creates the tables.
  await store?.list({ limit: 1 });
  const onRequest = row.countsRequests ? (request) => meter.add(JSON.stringify(request)) : undefined;
  return () => FLOWS[row.flow](size, { store, onRequest });
}

/** The work of so many turns in one session. */
function turnsOn(runner, turns = 1, message = 'Go') {
  return async () => {
    for (const _ of range(turns)) assert.equal((await runner.run(message, { sessionId: 'chat' })).status, 'answered');
  };
}

export function marks(size) {
  const flow = helper({ beforeModel: [blockWords(['Paris'])] });
  return turnsOn(createRunner(flow), 1, `a${'\u0301\u0323'.repeat(size / 4)}`);
}

export async function untouchedValue(size, meter) {
  const runner = createRunner(helper(), { store: meteredSqlite(meter) });
  await runner.createSession({ sessionId: 'chat', state: { document: 'x'.repeat(1e6) } });
  return turnsOn(runner, size);
}

export function photos(size, meter) {
  const runner = createRunner(helper(), { store: meteredSqlite(meter) });
  return async () => {
    for (const index of range(size)) {
      const data = Buffer.alloc(2.25e6, index).toString('base64');
      const { sessionId } = await runner.run([{ inlineData: { mimeType: 'image/png', data } }]);
      await runner.run('What is it?', { sessionId });
    }
  };
}

export async function paging(size) {
  const runner = createRunner(helper());
  for (const _ of range(size)) await runner.createSession();
  return async () => {
    let [listed, after] = [0, undefined];
    do {
      const page = await runner.listSessions({ after });
      listed += page.sessions.length;
      after = page.next;
    } while (after);
    assert.equal(listed, size);
  };
}

export async function savings(size) {
  const runner = createRunner(helper());
  await turnsOn(runner, size)();
  return async () => assert.equal((await findSavings(runner)).findings[0].saving.modelCalls, size);
}
