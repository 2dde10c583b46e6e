import { demand } from '../../core/error.ts';
import type { Change, Store } from '../store.ts';
import { openSchema, sqlStore, writeShared } from './sql-store.ts';
import { changeLogs, putSession, type Row, type Statement, type Steps } from './statements.ts';

interface Connection {
  query(config: { text: string; values: unknown[] }): Promise<{ rows: unknown[] }>;
  on(event: 'error', listener: () => void): unknown;
  off(event: 'error', listener: () => void): unknown;
}

interface Client extends Connection {
  release(destroy?: boolean): void;
}

/** A `Pool` of `pg`. */
export interface PostgresPool extends Connection {
  readonly totalCount: number;
  readonly options?: { query_timeout?: number };
  connect(callback: (error: Error | undefined, client: Client | undefined) => void): void;
}

// The timeout frees the locks of a writer that froze or lost its network in the middle of a transaction.
const begin = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '15s'";

/** A connection that has gone silent would otherwise hold its session until TCP gives up. */
const QUERY_TIMEOUT_MS = 30_000;

const SERIALIZATION_FAILURE = '40001';

/** `pg` emits a dropped connection, which ends the process if no one listens. A query that it hits rejects as well. */
function ignore(): void {}

/** Listens in the callback: a connection can drop in the tick that the pool hands it over, before a promise settles. */
function checkOut(pool: PostgresPool): Promise<Client> {
  return new Promise((resolve, reject) =>
    pool.connect((error, client) => {
      if (!client) return reject(error);
      client.on('error', ignore);
      resolve(client);
    }),
  );
}

/** Keeps sessions in the `agentchart_` tables of the pool's current schema, created on first use. You end the pool. */
export function postgresStore(pool: PostgresPool): Store {
  demand(
    typeof pool?.totalCount === 'number',
    'postgresStore takes a pool of pg, such as new pg.Pool({ connectionString }), not a client or a URL.',
  );
  pool.off('error', ignore);
  pool.on('error', ignore);

  async function execute(connection: Connection, [sql, ...values]: Statement): Promise<Row[]> {
    let count = 0;
    const text = sql.replaceAll('?', () => `$${++count}`);
    const config = { text, values, query_timeout: pool.options?.query_timeout ?? QUERY_TIMEOUT_MS };
    return (await connection.query(config)).rows as Row[];
  }

  async function transaction<T>(steps: () => Steps<T>): Promise<T> {
    const client = await checkOut(pool);
    let broken = false;
    try {
      await execute(client, [begin]);
      const running = steps();
      let step = running.next();
      while (!step.done) step = running.next(await execute(client, step.value));
      await execute(client, ['COMMIT']);
      return step.value;
    } catch (error) {
      await execute(client, ['ROLLBACK']).catch(() => {
        broken = true;
      });
      throw error;
    } finally {
      client.off('error', ignore);
      client.release(broken);
    }
  }

  /** A statement by itself has the database's isolation, and under a stricter one may be refused for a concurrent write. */
  function query(statement: Statement): Promise<Row[]> {
    return execute(pool, statement).catch((error) => {
      if (error.code !== SERIALIZATION_FAILURE) throw error;
      return transaction(function* (): Steps<Row[]> {
        return yield statement;
      });
    });
  }

  return sqlStore({
    open: () =>
      transaction(function* () {
        yield ["SELECT pg_advisory_xact_lock(hashtext('agentchart_schema'))"];
        yield* openSchema(
          "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'agentchart_schema'",
          '"C"',
        );
      }),
    query,
    transaction,
    async write(change) {
      const statement = writeSession(change);
      if (!change.shared) return (await query(statement)).length > 0;
      return transaction(function* () {
        if ((yield statement).length === 0) return false;
        yield* writeShared(change);
        return true;
      });
    },
  });
}

/** The session and its logs in one statement, which is atomic and one round trip. */
function writeSession(change: Change): Statement {
  const statements = [putSession(change), ...changeLogs(change)];
  const tables = statements.map(([sql], index) => `${index === 0 ? 'written' : `log${index}`} AS (${sql})`);
  return [`WITH ${tables.join(', ')} SELECT 1 FROM written`, ...statements.flatMap(([, ...values]) => values)];
}
