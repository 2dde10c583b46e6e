import { postgresStore } from 'agentchart/postgres';
import pg from 'pg';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { processBehaviour, survivesKills } from '../stores/processes.ts';
import { sqliteDatabase } from '../stores/sqlite-database.ts';
import { startPostgres } from './postgres-server.ts';

const server = await startPostgres();
afterAll(server.stop);

async function postgresDatabase() {
  const location = await server.createDatabase();
  const pool = new pg.Pool({ connectionString: location });
  onTestFinished(() => pool.end());
  const backends = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'shop'";
  return {
    location: `${location}?application_name=shop`,
    store: postgresStore(pool),
    drained: () => expect.poll(async () => (await pool.query(backends)).rows, { timeout: 30_000 }).toEqual([]),
  };
}

describe('processes on PostgreSQL', () => processBehaviour(postgresDatabase));

describe.each([
  ['SQLite', sqliteDatabase],
  ['PostgreSQL', postgresDatabase],
])('%s', (_, create) => {
  test.each([2, 3, 4, 5])(
    '25 kills lose no acknowledged turn and repeat no effect (seed %i)',
    (seed) => survivesKills(create, 25, seed),
    180_000,
  );
});
