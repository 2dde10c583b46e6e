import { AgentError } from '../../core/error.ts';
import type { Change, SessionQuery } from '../store.ts';

/** SQL that SQLite and PostgreSQL both accept, with a `?` for each value. */
export type Statement = readonly [sql: string, ...values: (string | number | null)[]];

/** The columns that statements read back. All are text, the one type that every driver returns alike. */
export type Row = Readonly<Record<'part' | 'position' | 'revision' | 'body', string>>;

/** Yields statements and gets their rows, so that a synchronous driver and an asynchronous one can both run it. */
export type Steps<T> = Generator<Statement, T, Row[]>;

/** Where a history ended when it was last read: the last write that appended to it. */
export interface Bookmark {
  position: number;
  revision: string;
}

/** The layout of the tables. What the runner keeps in them has a version of its own. */
export const schemaVersion = 1;

/** Two names of this length, at three bytes a character, still fit one entry of a PostgreSQL index. */
const longestName = 400;

/**
 * Creates the tables. `position` counts a session's writes, and each row of the two logs is what one write appended.
 * All but the indexed names is JSON text, which escapes the characters that databases cannot hold.
 */
export function createTables(bytewise: string): Statement[] {
  const log = `(session_id TEXT COLLATE ${bytewise} NOT NULL, position INTEGER NOT NULL, revision TEXT NOT NULL,
    body TEXT NOT NULL, PRIMARY KEY (session_id, position))`;
  return [
    `CREATE TABLE agentchart_sessions (id TEXT COLLATE ${bytewise} NOT NULL PRIMARY KEY, user_id TEXT,
      status TEXT NOT NULL, leased_until DOUBLE PRECISION NOT NULL, revision TEXT NOT NULL, position INTEGER NOT NULL,
      head TEXT NOT NULL, data TEXT NOT NULL)`,
    'CREATE INDEX agentchart_sessions_by_user ON agentchart_sessions (user_id, id)',
    'CREATE INDEX agentchart_sessions_by_status ON agentchart_sessions (status, id)',
    `CREATE TABLE agentchart_messages ${log}`,
    `CREATE TABLE agentchart_journal ${log}`,
    'CREATE TABLE agentchart_shared (scope TEXT NOT NULL PRIMARY KEY, state TEXT NOT NULL)',
    'CREATE TABLE agentchart_schema (version INTEGER NOT NULL)',
    `INSERT INTO agentchart_schema VALUES (${schemaVersion})`,
  ].map((sql) => [sql]);
}

/** One statement, so one snapshot. It has a `bookmark` row, and only the later messages, if the bookmark still holds. */
export function selectSession(id: string, { position, revision }: Bookmark): Statement {
  return [
    `SELECT part, CAST(position AS TEXT) AS position, revision, body FROM (
      WITH this AS (SELECT * FROM agentchart_sessions WHERE id = ?),
        bookmark AS (SELECT position FROM agentchart_messages WHERE session_id = ? AND position = ? AND revision = ?)
      SELECT 'head' AS part, position, revision, head AS body FROM this
      UNION ALL SELECT 'data', 0, '', data FROM this
      UNION ALL SELECT 'bookmark', 0, '', '' FROM bookmark
      UNION ALL SELECT 'shared', 0, '', state FROM agentchart_shared
        WHERE scope IN ('app', (SELECT 'user:' || user_id FROM this))
      UNION ALL SELECT 'journal', position, revision, body FROM agentchart_journal WHERE session_id = ?
      UNION ALL SELECT 'messages', position, revision, body FROM agentchart_messages
        WHERE session_id = ? AND position > COALESCE((SELECT position FROM bookmark), 0)
    ) AS parts ORDER BY parts.position`,
    name('session', id),
    id,
    position,
    revision,
    id,
    id,
  ];
}

/** The compare-and-set. It gives one row if it won. */
export function putSession({ head, expected, data }: Change): Statement {
  const id = name('session', head.id);
  const values = [head.status, head.leasedUntil, head.revision, JSON.stringify(head), JSON.stringify(data) ?? null];
  if (expected === undefined) {
    return [
      `INSERT INTO agentchart_sessions (status, leased_until, revision, head, data, id, user_id, position)
      VALUES (?, ?, ?, ?, ?, ?, ?, 1) ON CONFLICT DO NOTHING RETURNING id, position, revision`,
      ...values,
      id,
      head.userId === undefined ? null : name('user', head.userId),
    ];
  }
  return [
    `UPDATE agentchart_sessions SET status = ?, leased_until = ?, revision = ?, head = ?, data = COALESCE(?, data),
      position = position + 1 WHERE id = ? AND revision = ? RETURNING id, position, revision`,
    ...values,
    id,
    expected,
  ];
}

/** What follows `putSession`. Each reads its row as the table `written`, and does nothing if that is empty. */
export function changeLogs({ messages, clearJournal, journal }: Change): Statement[] {
  const append = (table: string, entries: readonly unknown[] | undefined): Statement[] =>
    entries?.length
      ? [[`INSERT INTO ${table} SELECT id, position, revision, ? FROM written`, JSON.stringify(entries)]]
      : [];
  const clear: Statement = ['DELETE FROM agentchart_journal WHERE session_id = (SELECT id FROM written)'];
  return [
    ...append('agentchart_messages', messages),
    ...(clearJournal ? [clear] : []),
    ...append('agentchart_journal', journal),
  ];
}

/** Gives the state of one scope, and locks it even if it is new. */
export function lockScope(scope: string): Statement {
  return [
    `INSERT INTO agentchart_shared VALUES (?, '{}')
    ON CONFLICT (scope) DO UPDATE SET state = agentchart_shared.state RETURNING state AS body`,
    scope,
  ];
}

/** The heads that match, by id. */
export function selectHeads({ userId, status, leasedBefore, after, limit }: SessionQuery): Statement {
  const filters = Object.entries({
    'user_id = ?': userId && name('user', userId),
    'status = ?': status,
    'leased_until < ?': leasedBefore,
    'id > ?': after && name('session', after),
  }).filter((filter): filter is [string, string | number] => filter[1] !== undefined);
  const where = filters.map(([test]) => test).join(' AND ') || 'TRUE';
  return [
    `SELECT head AS body FROM agentchart_sessions WHERE ${where} ORDER BY id LIMIT ?`,
    ...filters.map(([, value]) => value),
    Math.min(limit, Number.MAX_SAFE_INTEGER),
  ];
}

/** The session's row goes first: its lock keeps writers out while the logs go. */
export function* deleteSession(id: string): Steps<void> {
  if ((yield ['DELETE FROM agentchart_sessions WHERE id = ? RETURNING id', name('session', id)]).length === 0) return;
  yield ['DELETE FROM agentchart_messages WHERE session_id = ?', id];
  yield ['DELETE FROM agentchart_journal WHERE session_id = ?', id];
}

/** Drivers cut text at a NUL and replace a lone surrogate, which would make two names one. */
function name(kind: 'session' | 'user', text: string): string {
  if (text.length <= longestName && !/[\0\p{Surrogate}]/u.test(text)) return text;
  throw new AgentError(
    'invalid_input',
    `The ${kind} id ${JSON.stringify(text.slice(0, 60))} cannot be stored. Use at most ${longestName} characters, with no NUL or lone surrogate.`,
  );
}
