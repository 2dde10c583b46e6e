import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { createRunner } from 'agentchart';
import { serveInspector } from 'agentchart/inspect';
import { build } from 'esbuild';
import type { Frame, Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import mail from '../../examples/finish-after-tool.ts';
import { at, start } from '../cli/command.ts';
import { withChromium } from './dev-page-browser.ts';

// Stately's hosted page is stood in for by a local one, built on the package's own receiver.
const SCRIPTS = {
  receiver: `import { createBrowserReceiver } from '@statelyai/inspect';
    window.received = [];
    createBrowserReceiver().subscribe((event) => received.push(event));`,
  app: `import { createRunner } from 'agentchart';
    import { openInspector } from 'agentchart/inspect';
    import mail from './examples/finish-after-tool.ts';
    const inspect = await openInspector({ page: location.origin + '/receiver', iframe: document.querySelector('iframe') });
    await createRunner(mail, { inspect }).run('SECRET');`,
};

const newPage = withChromium();
const pages = new Map<string, string>();
const server = createServer(({ url = '' }, response) => {
  // An image that never arrives holds back the page's `load`, so the receiver always connects before it.
  if (url === '/slow.png') return;
  const isScript = url.endsWith('.js');
  response.setHeader('content-type', isScript ? 'text/javascript' : 'text/html');
  response.end(
    isScript ? pages.get(url) : `<iframe></iframe><img src="/slow.png"><script type="module" src="${url}.js"></script>`,
  );
});
let origin: string;
beforeAll(async () => {
  for (const [name, contents] of Object.entries(SCRIPTS)) {
    const { outputFiles } = await build({
      stdin: { contents, resolveDir: at('') },
      bundle: true,
      format: 'esm',
      write: false,
    });
    pages.set(`/${name}.js`, outputFiles[0]?.text ?? '');
  }
  await once(server.listen(0, '127.0.0.1'), 'listening');
  origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
});
afterAll(() => void server.close());

async function expectMailFlow(page: Page) {
  const received = async () =>
    (await page
      .frames()[1]
      ?.evaluate(() => globalThis.received)
      .catch(() => [])) ?? [];
  // Events are converted when the browser is idle, after the run, so even the first ones may show a final state.
  await expect.poll(received, { timeout: 20_000 }).toContainEqual(
    expect.objectContaining({
      type: '@xstate.snapshot',
      event: expect.objectContaining({ type: 'xstate.done.actor.mailer' }),
      snapshot: expect.objectContaining({ value: 'finished' }),
    }),
  );
  const events = await received();
  expect(events.map(({ name }) => name)).toEqual(expect.arrayContaining(['mail', 'writer', 'mailer']));
  expect(events.find(({ name }) => name === 'mailer').definition).toContain('"guard":"finishWhen is_finish"');
  expect(JSON.stringify(events)).not.toContain('SECRET');
}

test('a run in a browser reaches the inspector', async () => {
  const page = await newPage();
  await page.goto(`${origin}/app`, { waitUntil: 'commit' });
  await expectMailFlow(page);
});

test('a run in Node reaches the inspector through the bridge, which does not give it the token', async () => {
  const inspect = await serveInspector({ page: `${origin}/receiver` });
  onTestFinished(inspect.close);
  const page = await newPage();
  await page.goto(inspect.url, { waitUntil: 'commit' });
  await createRunner(mail, { inspect }).run('SECRET');
  await expectMailFlow(page);
  expect(await (page.frames()[1] as Frame).evaluate(() => document.referrer)).toBe('');
});

test('--inspect serves the bridge for a chat', async () => {
  const { child, printed } = start(['run', 'examples/guardrail.ts', '--inspect']);
  onTestFinished(() => void child.kill());
  const url = await printed('stderr', /http\S+(?=\n)/);
  child.stdin.write('Paris\n');
  let text = '';
  for await (const chunk of (await fetch(`${url}events`)).body.pipeThrough(new TextDecoderStream())) {
    text += chunk;
    if (text.includes('"value":"blocked"')) break;
  }
  expect(text).toContain('"name":"travel"');
});
