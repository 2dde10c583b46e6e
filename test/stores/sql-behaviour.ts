import { randomUUID } from 'node:crypto';
import { storeContract } from 'agentchart/testing';
import { expect, test } from 'vitest';

export const said = (text) => ({ role: 'user', parts: [{ text }] });

/** Appends messages to a session, and creates it if need be. */
export async function append(store, id, texts, rest = {}) {
  const expected = (await store.read(id))?.revision;
  const head = { id, revision: randomUUID(), updatedAt: 1, status: 'idle', leasedUntil: 0 };
  expect(await store.write({ head, expected, data: '{}', messages: texts.map(said), ...rest })).toBe(true);
}

/** What the SQL stores have in common. `create` makes a database: `open()` is a new connection's store, `sql` runs SQL. */
export function sqlBehaviour(create) {
  for (const { name, run } of storeContract(async () => (await create()).open())) test(name, run);

  test('connections that start at once all find the tables', async () => {
    const { open } = await create();
    await Promise.all(['a', 'b', 'c', 'd', 'e', 'f'].map((id) => append(open(), id, [id])));
    expect(await open().list({ limit: Number.POSITIVE_INFINITY })).toHaveLength(6);
  });

  test('tables of a newer version are refused, and a failed start is tried again', async () => {
    const { open, sql } = await create();
    await append(open(), 'a', ['one']);
    await sql('UPDATE agentchart_schema SET version = 2');
    const store = open();
    await expect(store.delete('a')).rejects.toMatchObject({
      code: 'unknown_format',
      message: expect.stringContaining('version 2'),
    });
    await sql('UPDATE agentchart_schema SET version = 1');
    expect((await store.read('a')).history).toEqual([said('one')]);
  });

  test('a read fetches only the messages that it has not seen', async () => {
    const { open, sql } = await create();
    const [reader, writer] = [open(), open()];
    await append(writer, 'a', ['one']);
    const { history } = await reader.read('a');
    await append(writer, 'a', ['two']);
    await sql("UPDATE agentchart_messages SET body = 'unreadable' WHERE position = 1");
    expect((await reader.read('a')).history).toBe(history);
    expect(history).toEqual([said('one'), said('two')]);
  });

  test('reads at once add each new message once', async () => {
    const store = (await create()).open();
    await append(store, 'a', ['one']);
    await append(store, 'a', ['two']);
    for (const { history } of await Promise.all([1, 2, 3].map(() => store.read('a')))) {
      expect(history).toEqual([said('one'), said('two')]);
    }
  });

  test('a session that another connection deleted and made again has only its new history', async () => {
    const { open } = await create();
    const [reader, writer] = [open(), open()];
    await append(writer, 'a', ['old']);
    const before = await reader.read('a');
    await writer.delete('a');
    await append(writer, 'a', ['new']);
    await append(writer, 'a', ['newer']);
    expect((await reader.read('a')).history).toEqual([said('new'), said('newer')]);
    expect(before.history).toEqual([said('old')]);
  });

  test('a database put back to an earlier backup is read as it now is', async () => {
    const { open, sql } = await create();
    const store = open();
    await append(store, 'a', ['one']);
    await append(store, 'a', ['lost']);
    await store.read('a');
    await sql('DELETE FROM agentchart_messages WHERE position = 2; UPDATE agentchart_sessions SET position = 1');
    await append(open(), 'a', ['two']);
    expect((await store.read('a')).history).toEqual([said('one'), said('two')]);
  });

  test('ids of 400 characters work, and longer ones are refused', async () => {
    const store = (await create()).open();
    const wide = (step) =>
      String.fromCharCode(...Array.from({ length: 400 }, (_, n) => 0x4e00 + ((n * step) % 20_000)));
    const head = { id: wide(7919), userId: wide(6007), revision: 'r', updatedAt: 1, status: 'idle', leasedUntil: 0 };
    await append(store, head.id, ['one'], { head });
    expect(await store.list({ userId: head.userId, limit: 1 })).toEqual([head]);
    await expect(store.read('x'.repeat(401))).rejects.toMatchObject({ code: 'invalid_input' });
  });
}
