import { AgentError } from '../../core/error.ts';
import type { Change, Claim, SessionHead, SessionQuery, StoredWait, WaitQuery } from '../store.ts';
import type { Dialect, Statement, Steps, Value } from './dialect.ts';
import type { KnownLogs } from './log-cache.ts';
import { startOf } from './wait-cursor.ts';

/** Two names of this length, at three bytes a character, still fit one entry of a PostgreSQL index. */
const LONGEST_NAME = 400;

/** A lease that began further in the future than this was taken before the clock was set back, and counts as over. */
const CLOCK_STEP_MS = 5000;
const LONG_AGO_MS = -86_400_000;

/** The milliseconds that a session's lease has left by the database's clock, or NULL if it has none. */
function leaseLeft({ now }: Dialect): string {
  return `CASE WHEN leased_until = 0 THEN NULL WHEN leased_at > ${now} + ${CLOCK_STEP_MS} THEN ${LONG_AGO_MS}
    ELSE leased_until - ${now} END`;
}

/**
 * One statement, so one snapshot. For each log whose bookmark still holds, it has a row that says so, and only the
 * later rows of that log. With a claim it also writes, which only PostgreSQL can do in a query.
 */
export function selectSession(dialect: Dialect, id: string, known: KnownLogs, claim?: Claim): Statement {
  const withData = dialect.dataApart ? 'agentchart_data WHERE session_id = (SELECT id FROM this)' : 'this';
  const [tables, ...values]: Statement = claim
    ? claimSession(dialect, name('session id', id), claim)
    : ['this AS (SELECT * FROM agentchart_sessions WHERE id = ?)', name('session id', id)];
  const [messageRows, ...messageValues] = selectLog('messages', id, known);
  const [journalRows, ...journalValues] = selectLog('journal', id, known);
  return [
    `WITH ${tables}
    SELECT part, CAST(position AS TEXT) AS position, revision, body, lease FROM (
      SELECT 'head' AS part, position, revision, head AS body, CAST(${leaseLeft(dialect)} AS TEXT) AS lease FROM this
      UNION ALL SELECT 'data', 0, '', data, NULL FROM ${withData}
      UNION ALL SELECT 'shared', 0, '', state, NULL FROM agentchart_shared
        WHERE scope IN ('app', (SELECT 'user:' || user_id FROM this))
      UNION ALL ${messageRows} UNION ALL ${journalRows}
    ) AS parts ORDER BY parts.position`,
    ...values,
    ...messageValues,
    ...journalValues,
  ];
}

function selectLog(log: keyof KnownLogs, id: string, known: KnownLogs): Statement {
  const { position, revision } = known[log];
  const rows = `SELECT '${log}', position, revision, body, NULL FROM agentchart_${log} WHERE session_id = ?`;
  if (!position) return [rows, id];
  const bookmark = `agentchart_${log} WHERE session_id = ? AND position = ? AND revision = ?`;
  return [
    `SELECT '${log} bookmark', 0, '', '', NULL FROM ${bookmark}
    UNION ALL ${rows} AND position > COALESCE((SELECT position FROM ${bookmark}), 0)`,
    id,
    position,
    revision,
    id,
    id,
    position,
    revision,
  ];
}

/**
 * Defines `this` as the session's row after the claim, whether it won or not. It wins only on the row that the
 * statement's snapshot shows, so the history that is read beside it is complete.
 *
 * Its commit does not wait for the disk. It holds nothing but the lease, and if the server loses that, the turn's first
 * checkpoint is refused before any effect.
 */
function claimSession(dialect: Dialect, id: string, { head, data }: Claim): Statement {
  const { columns, terms, values } = headColumns(dialect, head);
  return [
    `old AS (SELECT * FROM agentchart_sessions WHERE id = ?),
    created AS (INSERT INTO agentchart_sessions (${columns}, data, id, user_id, position) SELECT ${terms}, ?, ?, ?, 1
      WHERE NOT EXISTS (SELECT FROM old) ON CONFLICT DO NOTHING RETURNING *),
    taken AS (UPDATE agentchart_sessions SET (${columns}) = (${terms}), position = position + 1
      WHERE id = ? AND revision = (SELECT revision FROM old
        WHERE status = 'idle' AND leased_until = 0 AND user_id IS NOT DISTINCT FROM ?) RETURNING *),
    this AS (SELECT *, set_config('synchronous_commit', 'off', TRUE) FROM (TABLE created UNION ALL TABLE taken
      UNION ALL SELECT * FROM old WHERE NOT EXISTS (SELECT FROM taken)) AS either)`,
    id,
    ...values,
    JSON.stringify(data),
    id,
    ownerOf(head),
    ...values,
    id,
    ownerOf(head),
  ];
}

/** The columns that every write sets, the SQL for each, and the values that it takes. */
function headColumns({ now }: Dialect, head: SessionHead): { columns: string[]; terms: string[]; values: Value[] } {
  const leaseMs = head.leasedUntil ? head.leasedUntil - Date.now() : null;
  return {
    columns: ['status', 'leased_at', 'leased_until', 'revision', 'head'],
    terms: ['?', now, `COALESCE(${now} + ?, 0)`, '?', '?'],
    values: [head.status, leaseMs, head.revision, JSON.stringify(head)],
  };
}

function ownerOf({ userId }: SessionHead): string | null {
  return userId === undefined ? null : name('user id', userId);
}

/** The compare-and-set. It gives one row if it won. */
export function putSession(dialect: Dialect, { head, expected, data }: Change): Statement {
  const id = name('session id', head.id);
  const { columns, terms, values } = headColumns(dialect, head);
  if (data !== undefined && !dialect.dataApart) {
    columns.push('data');
    terms.push('?');
    values.push(JSON.stringify(data));
  }
  if (expected === undefined) {
    return [
      `INSERT INTO agentchart_sessions (${columns}, id, user_id, position) VALUES (${terms}, ?, ?, 1)
      ON CONFLICT DO NOTHING RETURNING id, position, revision`,
      ...values,
      id,
      ownerOf(head),
    ];
  }
  return [
    `UPDATE agentchart_sessions SET (${columns}) = (${terms}), position = position + 1
    WHERE id = ? AND revision = ? RETURNING id, position, revision`,
    ...values,
    id,
    expected,
  ];
}

/** What follows `putSession`. Each reads its row as the table `written`, and does nothing if that is empty. */
export function changeRest(dialect: Dialect, change: Change): Statement[] {
  const { data, messages, clearJournal, journal, waits, endedWaits } = change;
  const statements: Statement[] = [];
  const append = (table: string, entries: readonly unknown[]): void =>
    void statements.push([
      `INSERT INTO ${table} SELECT id, position, revision, ? FROM written`,
      JSON.stringify(entries),
    ]);
  const clear = (table: string): void =>
    void statements.push([`DELETE FROM ${table} WHERE session_id = (SELECT id FROM written)`]);
  if (data !== undefined && dialect.dataApart) {
    const upsert = 'WHERE TRUE ON CONFLICT (session_id) DO UPDATE SET data = excluded.data';
    statements.push([`INSERT INTO agentchart_data SELECT id, ? FROM written ${upsert}`, JSON.stringify(data)]);
  }
  if (messages?.length) append('agentchart_messages', messages);
  if (clearJournal) clear('agentchart_journal');
  if (journal?.length) append('agentchart_journal', journal);
  if (waits && !endedWaits) clear('agentchart_waits');
  if (waits && endedWaits?.length) statements.push(deleteWaits(dialect, endedWaits));
  if (waits?.length) statements.push(insertWaits(dialect, waits));
  return statements;
}

function deleteWaits({ elements, json }: Dialect, ids: readonly string[]): Statement {
  return [
    `DELETE FROM agentchart_waits WHERE session_id = (SELECT id FROM written)
      AND id IN (SELECT value ->> 0 FROM ${elements}(${json('?')}))`,
    JSON.stringify(ids.map((id) => [name('wait id', id)])),
  ];
}

function insertWaits({ elements, json }: Dialect, waits: readonly StoredWait[]): Statement {
  const rows = waits.map((wait) => {
    const { id, answeredBy, dueAt } = wait;
    return [name('wait id', id), answeredBy && name('owner', answeredBy), dueAt, JSON.stringify(wait)];
  });
  return [
    `INSERT INTO agentchart_waits SELECT written.id, value ->> 0, position, value ->> 1,
      CAST(value ->> 2 AS DOUBLE PRECISION), value ->> 3 FROM written, ${elements}(${json('?')})`,
    JSON.stringify(rows),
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
export function selectHeads(dialect: Dialect, { userId, status, leasedBefore, after, limit }: SessionQuery): Statement {
  const left = leaseLeft(dialect);
  const filters = {
    'user_id = ?': userId && name('user id', userId),
    'status = ?': status,
    // A session with no lease has a `leasedUntil` of zero.
    [`COALESCE(${left} < ?, ${Number(leasedBefore) > 0})`]:
      leasedBefore === undefined ? undefined : leasedBefore - Date.now(),
    'id > ?': after && name('session id', after),
  };
  return page(`SELECT head AS body, CAST(${left} AS TEXT) AS lease FROM agentchart_sessions`, filters, 'id', limit);
}

/** The waits that match. Each combination of filters has an index in its order. */
export function selectWaits(query: WaitQuery): Statement {
  const { answeredBy, dueBy, limit } = query;
  const order = dueBy === undefined ? 'session_id, id' : 'due_at, session_id, id';
  const start = startOf(query)?.map((part) => (typeof part === 'string' ? name('cursor', part) : part));
  const filters = {
    'answered_by = ?': answeredBy && name('owner', answeredBy),
    'due_at <= ?': dueBy,
    [`(${order}) > (${start?.map(() => '?')})`]: start,
  };
  return page('SELECT session_id AS session, body FROM agentchart_waits', filters, order, limit);
}

/** `filters` has conditions with their values. One whose value is `undefined` is left out. */
function page(
  select: string,
  filters: Record<string, Value | Value[] | undefined>,
  order: string,
  limit: number,
): Statement {
  const given = Object.entries(filters).filter(([, value]) => value !== undefined);
  return [
    `${select} WHERE ${given.map(([test]) => test).join(' AND ') || 'TRUE'} ORDER BY ${order} LIMIT ?`,
    ...given.flatMap(([, value]) => value ?? []),
    Math.min(limit, Number.MAX_SAFE_INTEGER),
  ];
}

export function putFile(sessionId: string, key: string, bytes: Uint8Array): Statement {
  return [
    'INSERT INTO agentchart_files VALUES (?, ?, ?) ON CONFLICT (session_id, key) DO UPDATE SET bytes = excluded.bytes',
    name('session id', sessionId),
    name('file key', key),
    bytes,
  ];
}

export function selectFile(sessionId: string, key: string): Statement {
  const sql = 'SELECT bytes FROM agentchart_files WHERE session_id = ? AND key = ?';
  return [sql, name('session id', sessionId), name('file key', key)];
}

export function deleteFiles(sessionId: string): Statement {
  return ['DELETE FROM agentchart_files WHERE session_id = ?', name('session id', sessionId)];
}

/** The session's row goes first: its lock keeps writers out while the rest goes. */
export function* deleteSession({ dataApart }: Dialect, id: string): Steps<void> {
  const deleted = yield ['DELETE FROM agentchart_sessions WHERE id = ? RETURNING id', name('session id', id)];
  yield deleteFiles(id);
  if (deleted.length === 0) return;
  for (const table of ['messages', 'journal', 'waits', ...(dataApart ? ['data'] : [])])
    yield [`DELETE FROM agentchart_${table} WHERE session_id = ?`, id];
}

/** Drivers cut text at a NUL and replace a lone surrogate, which would make two names one. */
function name(kind: string, text: string): string {
  if (text.length <= LONGEST_NAME && !/[\0\p{Surrogate}]/u.test(text)) return text;
  throw new AgentError(
    'invalid_input',
    `The ${kind} ${JSON.stringify(text.slice(0, 60))} cannot be stored. Use at most ${LONGEST_NAME} characters, with no NUL or lone surrogate.`,
  );
}
