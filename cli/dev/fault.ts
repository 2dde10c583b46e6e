import { readFileSync } from 'node:fs';
import { dirname, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { failureOf, isAgentError } from '../exit.ts';
import type { Fault } from './protocol.ts';

/** A file with a line and a column, at the end of a line of a stack or of a parser's message. */
const LOCATION = /(?:^\s*(?:at (?:async )?)?|\()((?:file:\/\/|[A-Z]:[\\/]|\/).*?):(\d+)(?::\d+)?\)?$/gm;
const MAX_CAUSES = 5;
const OWN_FOLDER = dirname(fileURLToPath(import.meta.url));

/** Anything thrown, with its stack and its place in the user's code. `isLibrary` tells which files are not the user's. */
export function faultOf(thrown: unknown, isLibrary: (file: string) => boolean = () => false): Fault {
  const errors: Error[] = [];
  for (let error = thrown; error instanceof Error && errors.length < MAX_CAUSES; error = error.cause)
    errors.push(error);
  const stacks = errors.map(({ stack, message }) => stack ?? message);
  const isUsers = (file: string): boolean =>
    !file.includes('node_modules') && !file.startsWith(OWN_FOLDER) && !isLibrary(file);
  return {
    ...failureOf(thrown),
    details: isAgentError(thrown) ? thrown.toJSON() : undefined,
    stack: stacks.join('\nCaused by: ') || undefined,
    place: placeIn(stacks.toReversed().join('\n'), isUsers),
  };
}

function placeIn(stack: string, isUsers: (file: string) => boolean): Fault['place'] {
  for (const [, location = '', number] of stack.matchAll(LOCATION)) {
    try {
      const file = location.startsWith('file:') ? fileURLToPath(location) : location;
      if (!isUsers(file)) continue;
      const line = Number(number);
      return { file: relative('.', file), line, excerpt: excerptOf(readFileSync(file, 'utf8'), line) };
    } catch {
      // A message can look like a place, and a file can be gone by now.
    }
  }
  return undefined;
}

function excerptOf(source: string, line: number): string {
  const first = Math.max(1, line - 2);
  return source
    .split(/\r?\n/)
    .slice(first - 1, line + 2)
    .map(
      (text, index) =>
        `${first + index === line ? '>' : ' '} ${`${first + index}`.padStart(3)} | ${text.slice(0, 200)}`,
    )
    .join('\n');
}
