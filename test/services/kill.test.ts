import { postgresStore } from 'agentchart/postgres';
import pg from 'pg';
import { afterAll, describe, onTestFinished, test } from 'vitest';
import { processBehaviour, survivesKills } from '../stores/processes.ts';
import { sqliteDatabase } from '../stores/sqlite-database.ts';
import { startPostgres } from './postgres-server.ts';

const server = await startPostgres();
afterAll(server.stop);

async function postgresDatabase() {
  const location = await server.createDatabase();
  const pool = new pg.Pool({ connectionString: location });
  onTestFinished(() => pool.end());
  return { location, store: postgresStore(pool) };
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
