import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';

test('the stepper, scripts and matchers are typed', () => {
  const args = ['node_modules/typescript/bin/tsc', '-p', 'test/testing/types'];
  expect(spawnSync(process.execPath, args, { encoding: 'utf8' })).toMatchObject({ stdout: '', status: 0 });
}, 60_000);
