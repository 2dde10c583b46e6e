import { hash } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { basename, join, relative, resolve } from 'node:path';
import { AgentError, messageOf } from '../../core/error.ts';

/**
 * The folder in `data` that belongs to these paths, which is made if it is new. Only its owner can read it, and Git
 * ignores it.
 */
export function folderFor(data: string, kind: 'chats' | 'address', paths: readonly string[]): string {
  const names = paths.map((path) => relative(data, path));
  const digest = hash('sha256', names.join('\n')).slice(0, 10);
  const folder = resolve(data, kind, `${basename(resolve(paths[0] ?? ''))}-${digest}`);
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    writeFileSync(join(data, kind, '.gitignore'), '*\n');
  } catch (cause) {
    const message = `Cannot keep conversations in "${data}" (${messageOf(cause)}). Name another folder with --data.`;
    throw new AgentError('invalid_input', message, { cause });
  }
  return folder;
}
