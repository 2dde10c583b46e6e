import { fileURLToPath } from 'node:url';
import { createRunner } from 'agentchart';
import { postgresStore } from 'agentchart/postgres';
import { sqliteStore } from 'agentchart/sqlite';
import { temporalPlugin, temporalRunner } from 'agentchart/temporal';
import { flow } from './flow.ts';

// Measures one host, in a process of its own, and prints the figures as JSON.

const [host, location, seconds] = process.argv.slice(2);
const USERS = 50;
const TURNS_PER_SESSION = 5;

const hosts = {
  memory: () => createRunner(flow),
  async sqlite() {
    const { default: Database } = await import('libsql');
    return createRunner(flow, { store: sqliteStore(new Database(location)) });
  },
  async postgres() {
    const { default: pg } = await import('pg');
    return createRunner(flow, { store: postgresStore(new pg.Pool({ connectionString: location })) });
  },
  async temporal() {
    const { Client, Connection } = await import('@temporalio/client');
    const { DefaultLogger, NativeConnection, Runtime, Worker } = await import('@temporalio/worker');
    Runtime.install({ logger: new DefaultLogger('ERROR') });
    const worker = await Worker.create({
      connection: await NativeConnection.connect({ address: location }),
      taskQueue: 'bench',
      workflowsPath: fileURLToPath(new URL('workflows.js', import.meta.url)),
      plugins: [temporalPlugin(flow)],
    });
    worker.run();
    const client = new Client({ connection: await Connection.connect({ address: location }) });
    return temporalRunner(client, { workflow: 'booker', taskQueue: 'bench' });
  },
};

const runner = await hosts[host]();

/** Every session that is begun is finished, so that first and later turns keep their proportion. */
async function load(users, ms) {
  const [start, cpu, latencies] = [performance.now(), process.cpuUsage(), []];
  const user = async () => {
    while (performance.now() - start < ms) {
      const sessionId = crypto.randomUUID();
      for (let turn = 0; turn < TURNS_PER_SESSION; turn++) {
        const sent = performance.now();
        const { text, usage } = await runner.run('A table for two', { sessionId });
        if (text !== 'Booked.' || usage.modelCalls !== 2) throw new Error(`Wrong result: ${text}`);
        latencies.push(performance.now() - sent);
      }
    }
  };
  await Promise.all(Array.from({ length: users }, user));
  const { user: own, system } = process.cpuUsage(cpu);
  return {
    perSecond: (latencies.length * 1000) / (performance.now() - start),
    cpuMs: (own + system) / 1000 / latencies.length,
    medianMs: latencies.sort((a, b) => a - b)[latencies.length >> 1],
  };
}

await load(10, seconds * 250);
const { medianMs } = await load(1, seconds * 250);
const { perSecond, cpuMs } = await load(USERS, seconds * 1000);
process.stdout.write(`\n${JSON.stringify({ perSecond, cpuMs, medianMs })}`, () => process.exit());
