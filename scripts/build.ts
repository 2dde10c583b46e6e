import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { build } from 'esbuild';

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

rmSync('dist', { recursive: true, force: true });
// A few bundles import several times faster than a hundred modules.
await build({
  entryPoints: entryPoints.filter((entry) => existsSync(entry.in)),
  outdir: 'dist',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'neutral',
  packages: 'external',
  target: 'es2023',
});
execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'tsconfig.build.json'], { stdio: 'inherit' });
