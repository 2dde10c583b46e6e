import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

/** A path in a folder that goes when the test ends. */
export function temporaryFile(name = 'sessions.db') {
  const folder = mkdtempSync(join(tmpdir(), 'agentchart-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, name);
}
