import { memoryStore } from 'agentchart';
import { storeContract } from 'agentchart/testing';
import { expect, test } from 'vitest';

for (const { name, run } of storeContract(memoryStore)) test(name, run);

test.each([
  [
    'ignores the revision',
    (store) => ({ write: async (c) => store.write({ ...c, expected: (await store.read(c.head.id))?.revision }) }),
  ],
  ['never clears the journal', (store) => ({ write: (c) => store.write({ ...c, clearJournal: false }) })],
  ['forgets a filter', (store) => ({ list: (query) => store.list({ ...query, userId: undefined }) })],
  ['folds the case of ids', (store) => ({ read: (id) => store.read(id.toLowerCase()) })],
  ['does not delete', () => ({ delete: async () => {} })],
])('the contract fails a store that %s', async (_, fault) => {
  const cases = storeContract(() => {
    const store = memoryStore();
    return { ...store, ...fault(store) };
  });
  await expect(Promise.all(cases.map(({ run }) => run()))).rejects.toThrow(/Expected|did not find/);
});
