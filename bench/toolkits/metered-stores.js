// Stores that show `add` all the text that they are given to write.
import { DatabaseSync } from 'node:sqlite';
import { memoryStore } from 'agentchart';
import { postgresStore } from 'agentchart/postgres';
import { sqliteStore } from 'agentchart/sqlite';

export function meteredMemory({ add }) {
  const store = memoryStore();
  function write(change) {
    add(JSON.stringify(change));
    return store.write(change);
  }
  return { ...store, write };
}

/** It counts every value that is given to a statement. */
export function meteredSqlite({ add, database = ':memory:' }) {
  const db = new DatabaseSync(database);
  function prepare(sql) {
    const statement = db.prepare(sql);
    const metered =
      (method) =>
      (...values) => {
        add(values.join(''));
        return statement[method](...values);
      };
    return { all: metered('all'), run: metered('run') };
  }
  return sqliteStore({ exec: (sql) => db.exec(sql), prepare });
}

let pool;
let addToLatest;

/** It counts as `meteredSqlite` does. All stores of a process share the first one's pool, and only the latest counts. */
export async function meteredPostgres({ add, database }) {
  const { Client, Pool } = await import('pg');
  class MeteredClient extends Client {
    query(config, ...rest) {
      addToLatest(config.values.join(''));
      return super.query(config, ...rest);
    }
  }
  addToLatest = add;
  pool ??= new Pool({ connectionString: database, Client: MeteredClient });
  return postgresStore(pool);
}
