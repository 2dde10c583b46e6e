import { DatabaseSync } from 'node:sqlite';
import { agent, createRunner, memoryStore, tool } from 'agentchart';
import { sqliteStore } from 'agentchart/sqlite';
import { scriptedModel } from 'agentchart/testing';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import * as z from 'zod';

/** For the message "order 7" it pays twice, each time once a manager has approved. It answers any other message. */
function shop(paid) {
  const pay = tool({
    name: 'pay',
    description: 'Pays.',
    parameters: z.object({ order: z.string(), part: z.number() }),
    needsApproval: true,
    answeredBy: 'manager',
    deadlineMs: 86_400_000,
    execute({ order, part }, { state }) {
      paid.push(`${order} ${part}`);
      state.update('ledger', (ledger) => ({ ...ledger, [`${order} ${part}`]: 'paid '.repeat(120) }));
      return { order, part };
    },
  });
  const model = scriptedModel(({ contents }) => {
    const { text, functionResponse } = contents.at(-1).parts.at(-1);
    const { order = text, part = 0 } = functionResponse?.response ?? {};
    return order.startsWith('order') && part < 2
      ? { calls: [{ name: 'pay', args: { order, part: part + 1 } }] }
      : 'Done.';
  });
  return agent({ name: 'shop', model, tools: [pay] });
}

/** Each gives a function for stores on the same sessions. */
const STORES = {
  memoryStore() {
    const store = memoryStore();
    return () => store;
  },
  SQLite() {
    const db = new DatabaseSync(':memory:');
    return () => sqliteStore(db);
  },
};

const move = fc.record({
  kind: fc.constantFrom('order', 'order', 'chat', 'approve', 'approve', 'approve'),
  which: fc.nat(9),
  process: fc.constantFrom(0, 0, 1, 2),
});

test.each(Object.entries(STORES))('on %s, runs are parked and go on in any order, in any process', (_, make) => {
  const property = fc.asyncProperty(fc.array(move, { minLength: 15, maxLength: 25 }), async (moves) => {
    const [paid, approved, newStore] = [[], [], make()];
    const newRunner = () => createRunner(shop(paid), { store: newStore() });
    const runners = [newRunner(), newRunner()];
    let waiting = [];
    for (const [at, { kind, which, process }] of moves.entries()) {
      const runner = runners[process] ?? newRunner();
      const wait = waiting[which % waiting.length];
      if (kind === 'approve' && wait) {
        const { args } = (await runner.getSession('s')).pending.find(({ id }) => id === wait.id);
        const { pending } = await runner.resume('s', { [wait.id]: { approved: true } });
        approved.push(`${args.order} ${args.part}`);
        waiting = [...waiting.filter((one) => one !== wait), ...pending];
      } else {
        const { pending } = await runner.run(kind === 'order' ? `order ${at}` : 'Hello', { sessionId: 's' });
        waiting.push(...pending);
      }
      const ids = waiting.map(({ id }) => id);
      const { pending, state, status } = await runner.getSession('s');
      expect([pending.map(({ id }) => id), status]).toEqual([ids, ids.length ? 'paused' : 'idle']);
      expect([paid, Object.keys(state.ledger ?? {})]).toEqual([approved, approved]);
      expect((await runner.listPending()).pending.map(({ id }) => id)).toEqual(ids.toSorted());
      expect(await newStore().listWaits({ dueBy: Date.now() * 2, limit: 100 })).toHaveLength(ids.length);
    }
    await newRunner().abandon('s');
    expect([(await newStore().read('s')).journal, await newStore().listWaits({ limit: 1 })]).toEqual([[], []]);
  });
  return fc.assert(property, { seed: 19, numRuns: 6 });
});

test('the journal does not keep the turns that pass while a run waits', async () => {
  const store = memoryStore();
  const runner = createRunner(shop([]), { store });
  const journalSize = async () => (await store.read('s')).journal.join('').length;
  await runner.run('order 1', { sessionId: 's' });
  const alone = await journalSize();
  for (let turn = 0; turn < 40; turn++) await runner.run('Hello', { sessionId: 's' });
  expect(await journalSize()).toBeLessThan(3 * alone);
});

test('parking a run and going on with it do not write a large value of the state again', async () => {
  const store = memoryStore();
  let written = 0;
  function write(change) {
    written += JSON.stringify(change).length;
    return store.write(change);
  }
  const state = { document: 'x'.repeat(1e6) };
  await createRunner(shop([]), { store }).createSession({ sessionId: 's', state });
  const runner = createRunner(shop([]), { store: { ...store, write } });
  let result = await runner.run('order 1', { sessionId: 's' });
  while (result.status === 'paused') {
    await runner.run('Hello', { sessionId: 's' });
    result = await runner.resume('s', { [result.pending[0].id]: { approved: true } });
  }
  expect([result.text, result.state.document === state.document]).toEqual(['Done.', true]);
  expect(written).toBeLessThan(1e5);
});
