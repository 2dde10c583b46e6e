import { readFileSync, statSync } from 'node:fs';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { AgentError } from '../core/error.ts';

// Node's util.parseEnv is not used, because it takes the line after "A= " for the value of A, and cuts a value short at
// an escaped quote. Here a quote at the end of its line closes the value even after a backslash, as in "C:\data\".
const VARIABLE =
  /^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*(?:(["'`])((?:\\\2(?![ \t]*(?:#(?:(?!\2).)*)?$)|(?!\2)[\s\S])*)\2|([^#\n]*))/gm;

/** Adds the variables of `file`, or of `.env` if there is one. Those already set stay. */
export function loadEnv(file?: string): void {
  const path = file ?? '.env';
  // A Python environment is often a folder named .env.
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats || stats.isDirectory()) {
    if (file) throw new AgentError('invalid_input', `There is no file "${file}" to read the environment from.`);
    return;
  }
  const given = new Set(Object.keys(process.env));
  for (const [, name = '', quote, quoted, bare = ''] of decoded(readFileSync(path)).matchAll(VARIABLE)) {
    if (!given.has(name)) process.env[name] = quote === '"' ? quoted?.replaceAll('\\n', '\n') : (quoted ?? bare.trim());
  }
}

/** Text as editors and shells save it: with or without a byte order mark, and in UTF-16 from Windows PowerShell. */
export function decoded(bytes: Uint8Array): string {
  return legacyHookDecode(bytes).replaceAll('\r\n', '\n');
}
