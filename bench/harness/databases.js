import { randomUUID } from 'node:crypto';
import { join } from 'node:path';

let postgres;

/** A new, empty database: the path of a SQLite file in `folder`, or the URL of one on a throwaway PostgreSQL. */
export async function databaseFor(store, folder) {
  if (store === 'sqlite') return join(folder, `${randomUUID()}.db`);
  postgres ??= import('../../test/services/postgres-server.ts').then(({ startPostgres }) => startPostgres());
  return (await postgres).createDatabase();
}

export async function stopDatabases() {
  await postgres?.then(
    (server) => server.stop(),
    () => {},
  );
}
