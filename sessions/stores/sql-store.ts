import QuickLRU from 'quick-lru';
import { AgentError } from '../../core/error.ts';
import { frozen } from '../../core/json.ts';
import type { Message } from '../../core/message.ts';
import type { Change, Store } from '../store.ts';
import { applyShared, type Scopes, scopeOf } from './shared-state.ts';
import {
  type Bookmark,
  createTables,
  deleteSession,
  lockScope,
  type Row,
  type Statement,
  type Steps,
  schemaVersion,
  selectHeads,
  selectSession,
} from './statements.ts';

/** What differs between databases. */
export interface Dialect {
  /** Runs `openSchema`, one process at a time. */
  open(): Promise<void>;
  query(statement: Statement): Promise<Row[]>;
  /** May run `steps` again after a rollback. */
  transaction<T>(steps: () => Steps<T>): Promise<T>;
  write: Store['write'];
}

/** The first `length` messages of `history` are the session's, up to the bookmark. */
interface KnownHistory extends Bookmark {
  history: Message[];
  length: number;
}

/** A store on SQL tables, which it creates on first use. */
export function sqlStore(dialect: Dialect): Store {
  const histories = new QuickLRU<string, KnownHistory>({ maxSize: 250 });
  let opening: Promise<void> | undefined;

  function opened(): Promise<void> {
    opening ??= dialect.open().catch((error) => {
      opening = undefined;
      throw error;
    });
    return opening;
  }

  return {
    async read(id) {
      await opened();
      const known = histories.get(id) ?? noHistory();
      const rows = await dialect.query(selectSession(id, known));
      const part = (name: string): Row[] => rows.filter((row) => row.part === name);
      const [head] = part('head').map(parse);
      if (!head) {
        histories.delete(id);
        return undefined;
      }
      const current = extend(part('bookmark').length > 0 ? known : noHistory(), part('messages'));
      histories.set(id, current);
      return {
        ...head,
        data: part('data').map(parse)[0],
        history: current.history,
        journal: part('journal').flatMap(parse),
        shared: Object.fromEntries(part('shared').map(parse).flatMap(Object.entries)),
      };
    },

    async write(change) {
      await opened();
      return dialect.write(change);
    },

    async list(query) {
      await opened();
      return (await dialect.query(selectHeads(query))).map(parse);
    },

    async delete(id) {
      await opened();
      await dialect.transaction(() => deleteSession(id));
      histories.delete(id);
    },
  };
}

/** Creates the tables unless `findSchema` gives a row, and refuses tables of another version. */
export function* openSchema(findSchema: string, bytewiseCollation: string): Steps<void> {
  if ((yield [findSchema]).length === 0) for (const statement of createTables(bytewiseCollation)) yield statement;
  const [row] = yield ['SELECT CAST(version AS TEXT) AS body FROM agentchart_schema'];
  if (row?.body === String(schemaVersion)) return;
  throw new AgentError(
    'unknown_format',
    `This database's agentchart tables have version ${row?.body}, and this release reads version ${schemaVersion}. Upgrade agentchart.`,
  );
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

function noHistory(): KnownHistory {
  return { history: [], length: 0, position: 0, revision: '' };
}

function extend(known: KnownHistory, rows: Row[]): KnownHistory {
  // A read that overlapped this one may have grown the array already, and to another point.
  const history = known.history.length === known.length ? known.history : known.history.slice(0, known.length);
  for (const row of rows) for (const message of parse(row)) history.push(frozen(message));
  const { position, revision } = rows.at(-1) ?? known;
  return { history, length: history.length, position: Number(position), revision };
}

function parse(row: Row): ReturnType<typeof JSON.parse> {
  return JSON.parse(row.body);
}
