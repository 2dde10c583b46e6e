import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { mock } from 'node:test';
import { gzipSync } from 'node:zlib';
import { createRunner } from 'agentchart';
import { sqliteStore } from 'agentchart/sqlite';
import { dump, open, withoutLeases } from './database.ts';
import { answerAll, finish, userId } from './runs/finish.ts';
import { flows, partsWith } from './runs/flows.ts';
import { waitsFlow } from './waits-flow.ts';

// Stores the fixtures of a release, in a folder named after its version. Run it once for a release that changes a
// format: `npx tsx test/format/store-release.ts`. It refuses to replace a folder.

const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
const folder = `test/format/${version}`;
mkdirSync(folder);
mock.timers.enable({ apis: ['Date'] });

for (const [name, { build, message = 'Go', state, shared, earlier = [] }] of Object.entries(flows)) {
  mock.timers.setTime(Date.parse('2025-01-01T00:00Z'));
  const db = open();
  const store = sqliteStore(db);
  const effects = [];
  const effect = (what) => void effects.push(what);
  const checkpoints = [];
  let isKept = false;
  async function write(change) {
    const isWritten = await store.write(change);
    const started = effects.filter((one) => one.startsWith('tool '));
    if (isKept && change.journal?.length) checkpoints.push({ sql: dump(db), started });
    return isWritten;
  }
  const runner = createRunner(build(partsWith(effect), effect), { store: { ...store, write } });
  await runner.createSession({ sessionId: 'run', userId, state: { ...shared, ...state } });
  const turn = async (text) => answerAll(runner, 'run', await runner.run(text, { sessionId: 'run', userId }));
  for (const text of earlier) await turn(text);
  isKept = true;
  effects.length = 0;
  await turn(message);

  mock.timers.setTime(Date.parse('2025-01-01T01:00Z'));
  for (const one of checkpoints) one.outcome = await finish(name, sqliteStore(withoutLeases(open(one.sql))), 'run');
  writeFileSync(`${folder}/${name}.json.gz`, gzipSync(JSON.stringify(checkpoints)));
}

mock.timers.setTime(Date.parse('2025-01-01T00:00Z'));
const db = open();
const runner = createRunner(
  waitsFlow(() => {}),
  { store: sqliteStore(db) },
);
const sessions = {
  idle: ['invoice', 'Hi', 'invoice'],
  owned: ['refund', 'Any news?'],
  parked: ['refund', 'charge', 'Hi'],
  deferred: ['charge'],
  event: ['offer'],
};
for (const [sessionId, messages] of Object.entries(sessions))
  for (const [at, text] of messages.entries()) await runner.run(text, { sessionId, userId, messageId: `m${at}` });
writeFileSync(`${folder}/waits.sql`, dump(db));
