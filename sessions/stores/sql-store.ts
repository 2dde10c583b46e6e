import type { Change, SessionHead, Store } from '../store.ts';
import type { Dialect, Row, Statement, Steps } from './dialect.ts';
import { extended, LogCache } from './log-cache.ts';
import { applyShared, type Scopes, scopeOf } from './shared-state.ts';
import {
  deleteFiles,
  deleteSession,
  lockScope,
  putFile,
  selectFile,
  selectHeads,
  selectSession,
  selectWaits,
} from './statements.ts';
import { listedWait } from './wait-cursor.ts';

/** How to run statements on one kind of database. */
export interface Driver {
  /** Runs `openSchema`, one process at a time. */
  open(): Promise<unknown>;
  /** `isRoutine` marks a statement that every turn runs, and whose best plan does not depend on its values. */
  query(statement: Statement, isRoutine?: boolean): Promise<Row[]>;
  /** May run `steps` again after a rollback. */
  transaction<T>(steps: () => Steps<T>): Promise<T>;
  write: Store['write'];
}

/** A store on SQL tables, which it creates or brings up to date on first use. */
export function sqlStore(dialect: Dialect, driver: Driver): Required<Store> {
  const logs = new LogCache();
  let opening: Promise<unknown> | undefined;

  function opened(): Promise<unknown> {
    opening ??= driver.open().catch((error) => {
      opening = undefined;
      throw error;
    });
    return opening;
  }

  async function query(statement: () => Statement): Promise<Row[]> {
    await opened();
    return driver.query(statement());
  }

  return {
    async read(id, claim) {
      await opened();
      const known = logs.get(id);
      const rows = await driver.query(selectSession(dialect, id, known, dialect.claims ? claim : undefined), true);
      const part = (name: string): Row[] => rows.filter((row) => row.part === name);
      const [head] = part('head').map(headOf);
      if (!head) {
        logs.delete(id);
        return undefined;
      }
      const current = extended(known, rows);
      logs.set(id, current);
      return {
        ...head,
        data: part('data').map(parse)[0],
        history: current.messages.items,
        journal: current.journal.items.slice(),
        shared: Object.fromEntries(part('shared').map(parse).flatMap(Object.entries)),
      };
    },

    async write(change) {
      await opened();
      if (change.clearJournal) logs.dropJournal(change.head.id);
      return driver.write(change);
    },

    list: async (filters) => (await query(() => selectHeads(dialect, filters))).map(headOf),

    listWaits: async (filters) =>
      (await query(() => selectWaits(filters))).map((row) => listedWait(row.session, parse(row))),

    async delete(id) {
      await opened();
      await driver.transaction(() => deleteSession(dialect, id));
      logs.delete(id);
    },

    files: {
      put: async (sessionId, key, bytes) => void (await query(() => putFile(sessionId, key, bytes))),
      async get(sessionId, key) {
        const [row] = await query(() => selectFile(sessionId, key));
        return row && new Uint8Array(row.bytes);
      },
      delete: async (sessionId) => void (await query(() => deleteFiles(sessionId))),
    },
  };
}

/** Applies `change.shared`. Every writer locks its session, then `app`, then its user, so none can deadlock. */
export function* writeShared({ head, shared }: Change): Steps<void> {
  if (!shared) return;
  const scopes = [...new Set(shared.keys.map(scopeOf))].sort();
  const names = { app: 'app', user: `user:${head.userId}` };
  const before: Partial<Scopes> = {};
  for (const scope of scopes) [before[scope]] = (yield lockScope(names[scope])).map(parse);
  const after = applyShared(before, shared);
  for (const scope of scopes) {
    yield ['UPDATE agentchart_shared SET state = ? WHERE scope = ?', JSON.stringify(after[scope]), names[scope]];
  }
}

/** The database's clock says how long the lease has left, and the caller gets its end by its own clock. */
function headOf(row: Row): SessionHead {
  return { ...parse(row), leasedUntil: row.lease === null ? 0 : Date.now() + Math.floor(Number(row.lease)) };
}

function parse(row: Row): ReturnType<typeof JSON.parse> {
  return JSON.parse(row.body);
}
