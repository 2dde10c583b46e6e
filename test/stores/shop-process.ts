// A process that takes orders on one session, and dies or freezes at the place that its argument names.
import { appendFileSync, readSync, writeSync } from 'node:fs';
import { createRunner } from 'agentchart';
import { postgresStore } from 'agentchart/postgres';
import { sqliteStore } from 'agentchart/sqlite';
import { finish, ordersIn, shop } from './shop.ts';

const { location, log, sessionId, leaseMs, orders, turns, killAt, stopAt } = JSON.parse(process.argv[2]);

let places = 0;
function at(place) {
  if (killAt === ++places || killAt === place) process.kill(process.pid, 'SIGKILL');
  if (stopAt !== place) return;
  // It says so, and nothing in it runs until its input ends.
  writeSync(1, 'frozen');
  readSync(0, Buffer.alloc(1));
}

/** Makes each call a place. With `pg` that is when the query has been sent, and its answer has not come. */
function watch(object, method) {
  const original = object[method];
  object[method] = function (...args) {
    const result = original.apply(this, args);
    at('store');
    return result;
  };
}

function openStore() {
  if (location.startsWith('postgres:')) {
    const pg = require('pg');
    watch(pg.Client.prototype, 'query');
    return postgresStore(new pg.Pool({ connectionString: location, allowExitOnIdle: true }));
  }
  const Database = process.getBuiltinModule('node:sqlite')?.DatabaseSync ?? require('libsql');
  const db = new Database(location);
  watch(db, 'exec');
  // Not on `db`: preparing reads the schema, which another process may have locked.
  watch(Object.getPrototypeOf(new Database(':memory:').prepare('SELECT 1')), 'run');
  return sqliteStore(db);
}

async function main() {
  const runner = createRunner(shop(log, at), { store: openStore(), leaseMs });
  const acknowledge = async (running) => {
    const { messages } = await finish(runner, log, await running);
    appendFileSync(log, `acknowledged ${ordersIn(messages)[0]}\n`);
  };
  if (orders) {
    for (const order of orders) await acknowledge(runner.run(`order ${order}`, { sessionId }));
    return;
  }
  // Numbering goes on from what is stored, so a turn that left effects and no record would repeat them.
  const session = await runner.getSession(sessionId);
  if (session && session.status !== 'idle') await acknowledge(runner.resume(sessionId));
  const first = ordersIn(session?.history ?? []).length;
  for (let n = first; n < first + turns; n++) {
    await acknowledge(runner.run(`order ${n}${n % 2 ? '!' : ''}`, { sessionId }));
  }
}

main().catch((error) => {
  console.error(error.code, error);
  process.exitCode = 1;
});
