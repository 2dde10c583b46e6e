import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';
import { serve } from './setup.ts';

const program = `
  import { agent, gemini, run } from './index.ts';
  const options = JSON.parse(process.argv[2]);
  for (const vertex of [undefined, { project: 'p', location: 'global' }]) {
    const turn = run(agent({ name: 'helper', model: gemini('m', { ...options, vertex }) }), 'Hi');
    console.log(await turn.then(({ text }) => text, ({ message }) => message));
  }`;

async function bundled(contents, platform) {
  const folder = mkdtempSync(join(tmpdir(), 'agentchart-bundle-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const outfile = join(folder, 'app.mjs');
  const stdin = { contents, resolveDir: process.cwd() };
  await build({ stdin, outfile, bundle: true, format: 'esm', platform });
  return outfile;
}

test('an ES module bundle for Node calls Gemini, and names the remedy for Vertex AI', { timeout: 60_000 }, async () => {
  const outfile = await bundled(program, 'node');
  const { options } = await serve(['Fine.']);
  const { stdout } = await promisify(execFile)(process.execPath, [outfile, JSON.stringify(options)]);
  expect(stdout.trim().split('\n')).toEqual(['Fine.', expect.stringContaining('--external:@google/genai')]);
});

test("a bundle for browsers has none of Node's modules, and calls Gemini with the global fetch", async () => {
  const contents = `
    import { agent, gemini, run } from './index.ts';
    const real = fetch;
    globalThis.fetch = (url, init) => (console.log(init.redirect), real(url, init));
    console.log((await run(agent({ name: 'helper', model: gemini('m', JSON.parse(process.argv[2])) }), 'Hi')).text);`;
  const outfile = await bundled(contents, 'browser');
  const { options } = await serve(['Fine.']);
  const { stdout } = await promisify(execFile)(process.execPath, [outfile, JSON.stringify(options)]);
  expect(stdout).toBe('manual\nFine.\n');
});
