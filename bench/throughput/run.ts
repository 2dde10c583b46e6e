import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs, promisify } from 'node:util';
import { startPostgres } from '../../test/services/postgres-server.ts';
import { compileBesideSdk } from '../../test/services/temporal/sdk.ts';
import { startTemporal } from '../../test/services/temporal/server.ts';

// Turns a second in memory, on SQLite, on PostgreSQL and on Temporal. docs/scaling.md gives the method.

const { values } = parseArgs({ options: { seconds: { type: 'string', default: '4' }, write: { type: 'boolean' } } });
if (!(Number(values.seconds) > 0)) throw new Error(`--seconds takes a number above zero, not "${values.seconds}".`);
const pathTo = (file) => fileURLToPath(new URL(file, import.meta.url));

/** Each gives where its data is, and how to clear it away. */
const hosts = {
  Memory: () => ({ location: '', stop() {} }),
  SQLite() {
    const folder = mkdtempSync(join(tmpdir(), 'agentchart-throughput-'));
    return { location: join(folder, 'sessions.db'), stop: () => rmSync(folder, { recursive: true }) };
  },
  async Postgres() {
    const { createDatabase, stop } = await startPostgres();
    return { location: await createDatabase(), stop };
  },
  async Temporal() {
    const { address, stop } = await startTemporal();
    return { location: address, stop };
  },
};

const figure = (value) => value.toLocaleString('en', { maximumSignificantDigits: 2 });
const lines = [];
const print = (line) => console.log(lines[lines.push(line) - 1]);

const built = await compileBesideSdk([pathTo('measure.ts'), pathTo('workflows.ts')]);
const machine = `${availableParallelism()} cores of ${cpus()[0].model.trim()}`;
print(`Node ${process.versions.node} on ${machine}, with a load average of ${figure(loadavg()[0])} at the start.\n`);
print('| Host | Turns a second | One turn alone, ms | Node CPU per turn, ms |\n|---|--:|--:|--:|');
try {
  for (const [name, start] of Object.entries(hosts)) {
    const { location, stop } = await start();
    const args = [built.pathOf('measure'), name.toLowerCase(), location, values.seconds];
    const { stdout } = await promisify(execFile)(process.execPath, args).finally(stop);
    const { perSecond, medianMs, cpuMs } = JSON.parse(stdout.split('\n').at(-1));
    print(`| ${[name, ...[perSecond, medianMs, cpuMs].map(figure)].join(' | ')} |`);
  }
} finally {
  built.remove();
}

if (values.write) {
  const page = pathTo('../../docs/scaling.md');
  const figures = /(?<=<!-- throughput -->\n).*(?=<!-- \/throughput -->)/s;
  writeFileSync(page, readFileSync(page, 'utf8').replace(figures, `${lines.join('\n')}\n`));
}
