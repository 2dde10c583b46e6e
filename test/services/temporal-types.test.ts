import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { here, installSdk } from './temporal/sdk.ts';

test("the host, its example and its page's snippets type-check against Temporal's SDK", () => {
  installSdk();
  const folder = join(here, 'dist/docs');
  mkdirSync(folder, { recursive: true });
  onTestFinished(() => rmSync(folder, { recursive: true }));
  // Each snippet starts with the name of its file, by which the others import it.
  const page = readFileSync('docs/temporal.md', 'utf8');
  const snippets = [...page.matchAll(/^```ts no-run\n\/\/ (\S+)\n(.*?)^```/gms)];
  expect(snippets).toHaveLength(page.match(/^```ts/gm).length);
  for (const [, name, code] of snippets) writeFileSync(join(folder, name), code);

  const { status, stdout } = spawnSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', here], {
    encoding: 'utf8',
  });
  expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
});
