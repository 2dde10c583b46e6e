import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { build } from 'esbuild';
import { pageFiles } from '../cli/dev/page-files.ts';

// The entry points are the package's exports: each one's source is where its declarations come from.
const { exports } = JSON.parse(readFileSync('package.json', 'utf8'));
const entryPoints = Object.values<{ types?: string; default: string }>(exports).flatMap(({ types, default: js }) =>
  types
    ? {
        in: types.replace('dist/types/', '').replace('.d.ts', '.ts'),
        out: js.replace('./dist/', '').replace('.js', ''),
      }
    : [],
);

// The user's runtime or bundler chooses one of these as `#send`, by the package's `imports`.
const senders = ['send-by-node', 'send-by-fetch'].map((name) => ({ in: `models/gemini/${name}.ts`, out: name }));

rmSync('dist', { recursive: true, force: true });
// A few bundles import several times faster than a hundred modules.
await build({
  entryPoints: [...entryPoints, ...senders],
  external: ['#send'],
  outdir: 'dist',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'neutral',
  packages: 'external',
  target: 'es2025',
});
// The command is built apart: it imports the library from the user's project, as the user's module does.
await build({
  entryPoints: { cli: 'cli/main.ts', 'cli/module-process': 'cli/dev/module-process.ts' },
  outdir: 'dist',
  chunkNames: 'cli/[name]-[hash]',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  packages: 'external',
  target: 'es2025',
  plugins: [
    {
      name: 'built page',
      setup: (bundler) =>
        bundler.onResolve({ filter: /\/page-files\.ts$/ }, () => ({ path: resolve('cli/dev/built-page-files.ts') })),
    },
  ],
});
mkdirSync('dist/cli/page');
for (const [name, text] of await pageFiles()) writeFileSync(`dist/cli/page/${name}`, text);
execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'tsconfig.build.json'], { stdio: 'inherit' });
