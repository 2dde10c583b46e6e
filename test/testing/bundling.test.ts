import { runInNewContext } from 'node:vm';
import { build } from 'esbuild';
import { expect, test } from 'vitest';

test('the kit bundles for a browser, and steps a flow where there is no process', async () => {
  const contents = `
    import { agent } from 'agentchart';
    import * as kit from 'agentchart/testing';
    globalThis.kit = kit;
    globalThis.text = kit.given(agent({ name: 'guide', model: kit.scriptedModel([]) }), 'Hi').reply('Hello').result.text;`;
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: process.cwd() },
    bundle: true,
    write: false,
    platform: 'browser',
    external: ['@google/genai'],
  });
  const page = { console, clearTimeout };
  runInNewContext(outputFiles[0].text, page);
  expect(page).toMatchObject({ text: 'Hello' });
});
