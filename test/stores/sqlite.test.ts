import { sqliteStore } from 'agentchart/sqlite';
import Libsql from 'libsql';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { append, said, sqlBehaviour } from './sql-behaviour.ts';
import { temporaryFile } from './temporary-file.ts';

const drivers = [
  ['libsql', Libsql],
  ['node:sqlite', process.getBuiltinModule('node:sqlite')?.DatabaseSync],
];

for (const [name, Database] of drivers) {
  describe.skipIf(!Database)(name, () => {
    function create() {
      const file = temporaryFile();
      const connect = () => {
        const db = new Database(file);
        onTestFinished(() => void db.close());
        return db;
      };
      return { connect, open: () => sqliteStore(connect()), sql: (text) => connect().exec(text) };
    }

    sqlBehaviour(create);

    test('a write waits for another connection without stopping the event loop', async () => {
      const { connect, open } = create();
      const [store, other] = [open(), connect()];
      await append(store, 'a', ['one']);
      other.exec('BEGIN IMMEDIATE');
      setTimeout(() => other.exec('COMMIT'), 30);
      await append(store, 'a', ['two']);
      expect((await store.read('a')).history).toHaveLength(2);
    });

    test('a lock that is never released fails the write', async () => {
      const { connect, open } = create();
      const store = open();
      await append(store, 'a', ['one']);
      connect().exec('BEGIN IMMEDIATE');
      vi.useFakeTimers();
      onTestFinished(() => void vi.useRealTimers());
      const failure = store.delete('a').catch((error) => error);
      await vi.advanceTimersByTimeAsync(20);
      await vi.setSystemTime(Date.now() + 30_000);
      await vi.advanceTimersByTimeAsync(20);
      expect(await failure).toMatchObject({ code: 'store_failed', message: expect.stringContaining('locked') });
    });

    test('commits are synced to disk, whatever the handle was set to', async () => {
      const db = create().connect();
      db.exec('PRAGMA synchronous = OFF');
      await append(sqliteStore(db), 'a', ['one']);
      expect(db.prepare('PRAGMA synchronous').all()[0].synchronous).toBe(2);
      expect(db.prepare('PRAGMA journal_mode').all()[0].journal_mode).toBe('wal');
    });

    test("a write fails rather than join the application's open transaction", async () => {
      const db = create().connect();
      const store = sqliteStore(db);
      await append(store, 'a', ['one']);
      db.exec('BEGIN; CREATE TABLE mine (n)');
      await expect(append(store, 'a', ['two'])).rejects.toThrow('within a transaction');
      db.exec('COMMIT');
      expect(db.prepare('SELECT * FROM mine').all()).toEqual([]);
    });

    test.each([
      ['messages', { messages: [said('x'.repeat(100_000))] }],
      ['data', { data: `"${'x'.repeat(100_000)}"` }],
      ['shared state', { shared: { keys: ['app:x'], apply: () => ({ 'app:x': 'x'.repeat(100_000) }) } }],
    ])('a full database refuses %s whole, and works again when there is room', async (_, big) => {
      const db = create().connect();
      const store = sqliteStore(db);
      await append(store, 'a', ['one']);
      db.exec('PRAGMA max_page_count = 1');
      await expect(append(store, 'a', ['two'], big)).rejects.toThrow('full');
      expect(await store.read('a')).toMatchObject({ data: '{}', history: [said('one')] });
      db.exec('PRAGMA max_page_count = 10000');
      await append(store, 'a', ['two'], big);
      expect((await store.read('a')).history).toHaveLength(2);
    });
  });
}

test('a path in place of a database is refused', () => {
  expect(() => sqliteStore('sessions.db')).toThrow('takes an open database');
});
