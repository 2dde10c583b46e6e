import { execFileSync } from 'node:child_process';
import { globSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { type BuildOptions, build, type Plugin } from 'esbuild';
import { pageFiles } from '../cli/dev/page-files.ts';

const { exports, dependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));

/** The entry points are the package's exports. The path of each one's declarations gives the path of its source. */
const entries = Object.values<{ types?: string; default: string }>(exports).flatMap(({ types, default: js }) =>
  types
    ? {
        types,
        in: types.replace('dist/types/', '').replace('.d.ts', '.ts'),
        out: js.replace('./dist/', '').replace('.js', ''),
      }
    : [],
);

/** The user's runtime or bundler chooses one of these as `#send`, by the package's `imports`. */
const senders = ['send-by-node', 'send-by-fetch'].map((name) => ({ in: `models/gemini/${name}.ts`, out: name }));

/** The HTTP handler uses a few kilobytes of these, and installing them would take 1.6 MB. So it includes that part. */
const INCLUDED = ['stream-chain', 'stream-json'];

const shared = {
  outdir: 'dist',
  bundle: true,
  splitting: true,
  format: 'esm',
  target: 'es2025',
  external: ['agentchart', '#send', 'node:*', ...Object.keys({ ...dependencies, ...peerDependencies })],
} satisfies BuildOptions;

/**
 * esbuild makes a chunk for each set of entry points that share some code, and every chunk adds to the time of an
 * import. With each entry point importing the root one, as a program that uses it does anyway, the engine is one chunk.
 */
const oneEngineChunk: Plugin = {
  name: 'one engine chunk',
  setup(bundler) {
    const subpaths = new Set(entries.slice(1).map((entry) => resolve(entry.in)));
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) =>
      subpaths.has(path)
        ? { contents: `import ${JSON.stringify(resolve('index.ts'))};\n${readFileSync(path, 'utf8')}`, loader: 'ts' }
        : undefined,
    );
  },
};

async function buildLibrary(): Promise<void> {
  const entryPoints = [...entries.map((entry) => ({ in: entry.in, out: entry.out })), ...senders];
  await build({
    ...shared,
    entryPoints,
    platform: 'neutral',
    plugins: [oneEngineChunk],
    logOverride: { 'ignored-bare-import': 'silent' },
  });
  const notices = INCLUDED.map((name) => `${name}\n\n${readFileSync(`node_modules/${name}/LICENSE`, 'utf8')}`);
  writeFileSync('dist/licenses.txt', ['The build includes parts of these libraries.', ...notices].join('\n\n'));
}

/** The command is built apart: it imports the library from the user's project, as the user's module does. */
async function buildCommand(): Promise<void> {
  const builtPage: Plugin = {
    name: 'built page',
    setup: (bundler) =>
      bundler.onResolve({ filter: /\/page-files\.ts$/ }, () => ({ path: resolve('cli/dev/built-page-files.ts') })),
  };
  await build({
    ...shared,
    entryPoints: { cli: 'cli/main.ts', 'cli/module-process': 'cli/dev/module-process.ts' },
    chunkNames: 'cli/[name]-[hash]',
    platform: 'node',
    plugins: [builtPage],
  });
  mkdirSync('dist/cli/page');
  for (const [name, text] of await pageFiles()) writeFileSync(`dist/cli/page/${name}`, text);
}

/** Writes the declarations, and keeps those that an entry point's types refer to. */
function buildTypes(): void {
  const tsc = (...args: string[]): string =>
    execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', ...args], { encoding: 'utf8' });
  tsc('-p', 'tsconfig.build.json');
  const listed = tsc('--ignoreConfig', '--listFilesOnly', '--module', 'nodenext', ...entries.map(({ types }) => types));
  const used = new Set(listed.split(/\r?\n/).map((path) => resolve(path)));
  for (const path of globSync('dist/types/**/*.d.ts')) if (!used.has(resolve(path))) rmSync(path);
}

rmSync('dist', { recursive: true, force: true });
await buildLibrary();
await buildCommand();
buildTypes();
