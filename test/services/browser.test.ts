import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { serve } from '@hono/node-server';
import { build } from 'esbuild';
import { afterAll, expect, test } from 'vitest';
import { withChromium } from './dev-page-browser.ts';

// Bundling for the browser fails if the root entry reaches a `node:` module.
const { outputFiles, metafile } = await build({
  entryPoints: [fileURLToPath(new URL('browser-app.ts', import.meta.url))],
  outdir: 'page',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'browser',
  metafile: true,
  write: false,
});
const scripts = new Map(outputFiles.map(({ path, text }) => [`/${basename(path)}`, text]));
const html = '<!doctype html><div id="app"></div><script type="module" src="/browser-app.js"></script>';
const server = serve({
  hostname: '127.0.0.1',
  port: 0,
  fetch({ url }) {
    const script = scripts.get(new URL(url).pathname);
    return new Response(script ?? html, { headers: { 'content-type': script ? 'text/javascript' : 'text/html' } });
  },
});
afterAll(() => server.close());
const newPage = withChromium();

async function open(query) {
  const page = await newPage();
  await page.goto(`http://127.0.0.1:${server.address().port}/?${query}`);
  const called = () => page.waitForFunction(() => globalThis.call, undefined, { timeout: 10_000 });
  return {
    page,
    called,
    shows: (text) => expect.poll(() => page.textContent('output'), { timeout: 10_000 }).toBe(text),
    reply: (part) => called().then(() => page.evaluate((part) => globalThis.reply(part), part)),
  };
}

const ADD = { functionCall: { name: 'add', args: { a: 2, b: 3 } } };

test.each(['', '&strict'])('React follows a flow from agent to agent, to its answer%s', async (mode) => {
  const { page, shows, reply, called } = await open(`message=Add${mode}`);
  await shows('in adder');
  await reply(ADD);
  await reply({ text: 'Added.' });
  await shows('in teller');
  await called();
  expect(await page.evaluate(() => globalThis.call.request.instruction)).toBe('The sum is 5.');
  await reply({ text: '五です' });
  await shows('answered: 五です (3)');
});

test('a guardrail blocks with no model call', async () => {
  await (await open('message=Paris')).shows('blocked: Blocked. (0)');
});

test('unmounting the component aborts the model call', async () => {
  const { page, called } = await open('message=Add');
  await called();
  await page.click('button');
  await expect.poll(() => page.evaluate(() => globalThis.call.signal.aborted)).toBe(true);
});

test('a runner pauses for approval and resumes', async () => {
  const { page, reply } = await open('');
  const finishing = page.evaluate(async () => {
    const { sessionId, pending } = await globalThis.runner.run('Add');
    return globalThis.runner.resume(sessionId, { [pending[0].id]: { approved: true } });
  });
  await reply(ADD);
  await reply({ text: 'Added.' });
  expect(await finishing).toMatchObject({ text: 'Added.', state: { sum: 5 } });
});

test('the root entry brings in no optional peer', () => {
  const inputs = Object.keys(metafile.inputs);
  expect(inputs).toContain('machines/agent/agent.ts');
  expect(inputs.filter((path) => /@opentelemetry|@modelcontextprotocol|@ag-ui|@ai-sdk|@temporalio/.test(path))).toEqual(
    [],
  );
});
