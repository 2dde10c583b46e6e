import { fileURLToPath } from 'node:url';
import { Client, Connection } from '@temporalio/client';
import { NativeConnection, Worker } from '@temporalio/worker';
import { temporalPlugin, temporalRunner } from 'agentchart/temporal';
import supportDesk from '../support-desk.ts';

// A worker and a client in one process. See docs/temporal.md for how to run it.

const address = process.env.TEMPORAL_ADDRESS ?? '127.0.0.1:7233';
const taskQueue = 'support';

const worker = await Worker.create({
  connection: await NativeConnection.connect({ address }),
  taskQueue,
  workflowsPath: fileURLToPath(new URL('workflows.ts', import.meta.url)),
  plugins: [temporalPlugin(supportDesk)],
});

const client = new Client({ connection: await Connection.connect({ address }) });
const runner = temporalRunner<typeof supportDesk>(client, { workflow: 'desk', taskQueue });

await worker.runUntil(async () => {
  let result = await runner.run('I was charged twice');
  while (result.status === 'paused') {
    console.log('Approving', result.pending);
    const approvals = Object.fromEntries(result.pending.map(({ id }) => [id, { approved: true }] as const));
    result = await runner.resume(result.sessionId, approvals);
  }
  console.log(result.text);
});
