import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';

test('mistyped keys and routes are compile errors, and a flow of 50 typed agents compiles', () => {
  const folder = mkdtempSync('node_modules/.types-');
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const names = Array.from({ length: 50 }, (_, index) => `a${index}`);
  const source = `
    import { type Model, run, withState } from 'agentchart';
    import * as z from 'zod';
    declare const model: Model;
    const { agent, finishWhen, sequence, tool } = withState(z.object({ ${names.map((name) => `${name}: z.object({ ${name}: z.number() })`)} }));
    ${names.map((name) => `const ${name} = agent({ name: '${name}', model, outputKey: '${name}', outputSchema: z.object({ ${name}: z.number() }), beforeModel: finishWhen('a0'), tools: [tool({ name: 't', description: '', parameters: z.object({ n: z.number() }), execute: ({ n }, { state }) => state.set('${name}', { ${name}: n }) })] });`).join('\n')}
    export const last: number | undefined = (await run(sequence({ name: 'all', steps: [${names}] }), 'Hi')).output?.a49;`;
  writeFileSync(`${folder}/many.mts`, source);
  writeFileSync(
    `${folder}/tsconfig.json`,
    JSON.stringify({ extends: resolve('tsconfig.json'), files: ['many.mts', resolve('test/types/api.ts')] }),
  );
  const { stdout, status } = spawnSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', folder], {
    encoding: 'utf8',
  });
  expect([stdout, status]).toEqual(['', 0]);
}, 120_000);
