import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join, normalize } from 'node:path';
import { AgentError, listed } from '../../core/error.ts';

const SOURCE = /(?<!\.(d|test|spec|config))\.[cm]?[jt]sx?$/;
const COMMENTS_AND_STRINGS = /\/\/.*|\/\*[\s\S]*?\*\/|`(?:[^`\\]|\\[\s\S])*`|'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"/g;
const DEFAULT_EXPORT = /\bexport\s+default\b|\bexport\s*\{[^}]*\bdefault\s*[,}]|\bmodule\.exports\s*=/;

/** The files among `paths`, and directly in their folders, that have a default export. It runs none of them. */
export function modulesIn(paths: readonly string[]): string[] {
  const files = paths.flatMap((path) => {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) throw new AgentError('invalid_input', `There is no file or folder "${path}".`);
    if (!stats.isDirectory()) return normalize(path);
    const sources = readdirSync(path).filter((name) => SOURCE.test(name) && !name.startsWith('.'));
    return sources.sort().map((name) => join(path, name));
  });
  const modules = [...new Set(files)].filter(hasDefaultExport);
  if (modules.length) return modules;
  throw new AgentError(
    'invalid_input',
    `Found no module with a default export in ${listed(paths)}. Export a flow, as in "export default agent({ … })".`,
  );
}

function hasDefaultExport(file: string): boolean {
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return false;
  return DEFAULT_EXPORT.test(readFileSync(file, 'utf8').replace(COMMENTS_AND_STRINGS, ' '));
}
