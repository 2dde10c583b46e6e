// Kept apart from main.js, so that an older Node gets as far as the message.
import { spawnSync } from 'node:child_process';

const { BENCH_NODE, ...env } = process.env;

if (BENCH_NODE) {
  const { status, error } = spawnSync(BENCH_NODE, process.argv.slice(1), { env, stdio: 'inherit' });
  if (error) console.error(`BENCH_NODE must be the path of a node program: ${error.message}`);
  process.exitCode = status ?? 1;
} else if (Number.parseInt(process.versions.node, 10) < 24) {
  console.error(`The benchmark needs Node 24 or later, and this is ${process.version}.`);
  console.error('Switch to one, or name one: BENCH_NODE=/path/to/node npm run bench');
  process.exitCode = 1;
} else {
  await import('./harness/main.js');
}
