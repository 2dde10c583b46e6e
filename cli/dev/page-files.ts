import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const at = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

const LIBRARIES = [
  {
    name: 'elkjs',
    licence: 'LICENSE.md',
    source: 'https://github.com/kieler/elkjs and https://github.com/eclipse-elk/elk',
  },
  { name: 'mrmime', licence: 'license', source: 'https://github.com/lukeed/mrmime' },
  { name: 'preact', licence: 'LICENSE', source: 'https://github.com/preactjs/preact' },
];

/** The page's files by name, bundled from source. The built command has `built-page-files.ts` in place of this. */
export async function pageFiles(): Promise<Map<string, string>> {
  const { outputFiles } = await build({
    entryPoints: ['main.tsx', 'style.css', 'index.html'].map((name) => at(`../page/${name}`)),
    loader: { '.html': 'copy' },
    banner: { js: '/*! Includes elkjs (EPL-2.0), and Preact and mrmime (MIT). See licenses.txt. */' },
    outdir: 'page',
    bundle: true,
    minify: true,
    format: 'esm',
    target: 'es2025',
    write: false,
  });
  const files = new Map(outputFiles.map(({ path, text }) => [basename(path), text]));
  files.set('elk-worker.js', readFileSync(at('../../node_modules/elkjs/lib/elk-worker.min.js'), 'utf8'));
  return files.set('licenses.txt', LIBRARIES.map(noticeOf).join('\n\n'));
}

function noticeOf({ name, licence, source }: (typeof LIBRARIES)[number]): string {
  const read = (file: string): string => readFileSync(at(`../../node_modules/${name}/${file}`), 'utf8');
  const { version } = JSON.parse(read('package.json'));
  return `The page includes ${name} ${version}, under the licence below. Its source is at ${source}.\n\n${read(licence)}`;
}
