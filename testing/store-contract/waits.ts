import type { Store, StoredWait, WaitQuery } from '../../sessions/store.ts';
import { awkward, change, has, numbers, type Rules, same, save } from './checks.ts';

type WithWaits = Store & Required<Pick<Store, 'listWaits'>>;

/** The rules for a store that has `listWaits`. */
export const waitRules: Rules<WithWaits> = {
  async 'waits are listed as they were written, with their session'(store) {
    const full = { id: 'x', answeredBy: "the '店長'", dueAt: 1_800_000_000_001, body: JSON.stringify(awkward) };
    await save(store, 'a', { waits: [full, wait('y')] });
    const [first, second] = await store.listWaits({ answeredBy: undefined, limit: 10 });
    has(first, { ...full, sessionId: 'a' }, 'the first wait');
    has(second, { id: 'y', sessionId: 'a', answeredBy: undefined, dueAt: undefined }, 'the second wait');
    same(await listed(store, { answeredBy: full.answeredBy }), ['a/x'], 'the waits of its owner');
  },

  async 'a write replaces the waits of its own session, and only if it has some'(store) {
    await save(store, 'b', { waits: [wait('x')] });
    await save(store, 'a', { waits: [wait('x', 'ann', 1), wait('y')] });
    await save(store, 'a', { data: '1', clearJournal: true });
    same(await listed(store), ['a/x', 'a/y', 'b/x'], 'the waits after a write with none');
    await save(store, 'a', { waits: [wait('z'), wait('x', 'bo')] });
    same(await listed(store), ['a/x', 'a/z', 'b/x'], 'the waits after they were replaced');
    same(await listed(store, { answeredBy: 'ann' }), [], 'the waits of the old owner');
    same(await listed(store, { dueBy: 5 }), [], 'the waits that were due');
    await save(store, 'a', { waits: [] });
    same(await listed(store), ['b/x'], 'the waits after an empty list');
  },

  async 'a write with endedWaits replaces only those'(store) {
    await save(store, 'b', { waits: [wait('x')] });
    await save(store, 'a', { waits: [wait('x', 'ann', 1), wait('y', 'ann'), wait('z')] });
    await save(store, 'a', { waits: [wait('w'), wait('x', 'bo')], endedWaits: ['x', 'z', 'unknown'] });
    same(await listed(store), ['a/w', 'a/x', 'a/y', 'b/x'], 'the waits after some were replaced');
    same(await listed(store, { answeredBy: 'ann' }), ['a/y'], 'the waits of the old owner');
    same(await listed(store, { dueBy: 5 }), [], 'the waits that were due');
    await save(store, 'a', { waits: [wait('v')], endedWaits: [] });
    await save(store, 'a', { waits: [], endedWaits: ['x'] });
    same(await listed(store), ['a/v', 'a/w', 'a/y', 'b/x'], 'the waits after one was added and one ended');
  },

  async 'a write that is refused or fails leaves the waits as they were'(store) {
    await save(store, 'a', { waits: [wait('x')] });
    for (const expected of ['another', undefined]) await store.write(change('a', expected, { waits: [wait('y')] }));
    const apply = (): never => {
      throw new Error('No.');
    };
    await save(store, 'a', { waits: [wait('z')], shared: { keys: ['app:x'], apply } }).catch(() => {});
    same(await listed(store), ['a/x'], 'the waits');
  },

  async 'listWaits filters by owner and due time, and gives what is due earliest first'(store) {
    await save(store, 'b', { waits: [wait('y', 'ann', 10), wait('x', 'bo', 10), wait('z', 'Ann', 0)] });
    await save(store, 'a', { waits: [wait('x', 'ann', 100), wait('y', 'ann'), wait('z', undefined, 9)] });
    same(await listed(store, { answeredBy: 'ann' }), ['a/x', 'a/y', 'b/y'], 'by owner');
    same(await listed(store, { answeredBy: '' }), [], 'by an empty owner');
    same(await listed(store, { dueBy: 10 }), ['b/z', 'a/z', 'b/x', 'b/y'], 'by time');
    same(await listed(store, { dueBy: 0 }), ['b/z'], 'by time zero');
    same(await listed(store, { answeredBy: 'ann', dueBy: 100 }), ['b/y', 'a/x'], 'by owner and time');
  },

  async 'pages of waits give each wait once, even if those already listed go away'(store) {
    for (const filters of [{}, { answeredBy: 'ann' }, { dueBy: 5 }, { answeredBy: 'ann', dueBy: 5 }]) {
      const sessions = new Map(['a', 'B', 'a-2'].map((id) => [id, numbers(3).map((n) => wait(`${n}`, 'ann', n % 2))]));
      for (const [id, waits] of sessions) await save(store, id, { waits });
      const all = await listed(store, filters);
      const paged: string[] = [];
      let after: string | undefined;
      for (const _ of numbers(6)) {
        for (const { sessionId, id, cursor } of await store.listWaits({ ...filters, after, limit: 2 })) {
          paged.push(`${sessionId}/${id}`);
          after = cursor;
          const waits = sessions.get(sessionId)?.filter((other) => other.id !== id) ?? [];
          sessions.set(sessionId, waits);
          if (paged.length % 4) await save(store, sessionId, { waits });
        }
      }
      same([all.length, paged], [9, all], `the pages for ${JSON.stringify(filters)}`);
    }
  },

  async 'waits go with their session'(store) {
    for (const id of ['a', 'b']) await save(store, id, { waits: [wait('x', 'ann', 1)] });
    await store.delete('a');
    await save(store, 'a');
    for (const filters of [{}, { answeredBy: 'ann' }, { dueBy: 1 }])
      same(await listed(store, filters), ['b/x'], 'waits');
  },
};

function wait(id: string, answeredBy?: string, dueAt?: number): StoredWait {
  return { id, answeredBy, dueAt, body: '{}' };
}

async function listed(store: WithWaits, query: Partial<WaitQuery> = {}): Promise<string[]> {
  return (await store.listWaits({ limit: 100, ...query })).map(({ sessionId, id }) => `${sessionId}/${id}`);
}
