import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeEach, onTestFinished, vi } from 'vitest';
import { compileBesideSdk, here } from './sdk.ts';
import { startTemporal } from './server.ts';

/** For one test file: a Temporal server, the bundled workflows, and a worker for them on the queue `main`. */
export async function temporalKit(settings) {
  vi.stubEnv('GEMINI_API_KEY', '');
  vi.stubEnv('GOOGLE_API_KEY', '');
  const built = await compileBesideSdk(['library', 'workflows', 'shop-worker'].map((name) => join(here, `${name}.ts`)));
  const library = await import(built.pathOf('library'));
  const { Client, Connection, DefaultLogger, NativeConnection, Runtime, Worker, temporalPlugin } = library;
  const logger = new DefaultLogger('ERROR');
  Runtime.install({ logger, telemetryOptions: { logging: { filter: { core: 'ERROR' }, console: {} } } });
  const workflowBundle = await library.bundleWorkflowCode({
    workflowsPath: built.pathOf('workflows'),
    plugins: [temporalPlugin()],
    logger,
  });
  writeFileSync(built.pathOf('bundle'), workflowBundle.code);

  const server = await startTemporal(settings);
  const { address } = server;
  // The first hook to be added runs last.
  afterAll(() => server.stop().finally(built.remove));
  const connection = await NativeConnection.connect({ address });
  const client = new Client({ connection: await Connection.connect({ address }) });

  async function start(taskQueue, flows, options) {
    const plugins = [temporalPlugin(...flows)];
    const worker = await Worker.create({ connection, taskQueue, workflowBundle, plugins, ...options });
    const running = worker.run();
    return () => {
      if (worker.getState() === 'RUNNING') worker.shutdown();
      return running;
    };
  }

  const names = 'guardrail finishAfterTool endFromTool desk order medley twins napper remote hoarder puppet'.split(' ');
  const stopMain = await start(
    'main',
    names.map((name) => library[name]),
  );
  beforeEach(() => {
    library.strings.model = library.scriptedModel(library.obey);
  });
  afterAll(async () => {
    await stopMain();
    await Promise.all([connection.close(), client.connection.close()]);
  });

  const handleOf = (workflow, sessionId) => client.workflow.getHandle(`${workflow}/${sessionId}`);
  return {
    ...library,
    address,
    built,
    client,
    workflowBundle,
    handleOf,
    runnerOf: (workflow, taskQueue = 'main') => library.temporalRunner(client, { workflow, taskQueue }),
    /** Another worker, for one test. Gives the function that stops it. */
    async startWorker(...given) {
      const stop = await start(...given);
      onTestFinished(stop);
      return stop;
    },
    /** Every payload in the current run's history, as text. */
    async payloadsOf(workflow, sessionId) {
      const texts = (value) =>
        value instanceof Uint8Array
          ? Buffer.from(value).toString()
          : typeof value === 'object' && value
            ? Object.values(value).map(texts).join('')
            : '';
      return texts(await handleOf(workflow, sessionId).fetchHistory());
    },
  };
}

/** A tool or model call that lasts until its signal aborts. */
export function untilAborted() {
  const seen = { started: 0, aborted: 0 };
  const run = ({ signal }) => {
    seen.started++;
    return new Promise((_, reject) =>
      signal.addEventListener('abort', () => {
        seen.aborted++;
        reject(signal.reason);
      }),
    );
  };
  return { seen, run };
}

export const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 100 });

export const approveAll = ({ pending }) => Object.fromEntries(pending.map(({ id }) => [id, { approved: true }]));
