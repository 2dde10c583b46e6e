import { hash } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';

const INTERVAL_MS = 100;

/**
 * Tells when what is in a file or folder changes, or when it appears or goes. It polls, which works with every editor
 * and on mounted folders.
 */
export class Watcher {
  readonly #known = new Map<string, { stamp: string; digest: string }>();
  readonly #timer: NodeJS.Timeout;
  readonly #onChange: () => void;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
    this.#timer = setInterval(() => this.check(), INTERVAL_MS);
  }

  /** Looks for changes now. */
  check(): void {
    let hasChanged = false;
    for (const [path, before] of this.#known) {
      const stamp = stampOf(path);
      if (stamp === before.stamp) continue;
      const digest = digestOf(path);
      this.#known.set(path, { stamp, digest });
      hasChanged ||= digest !== before.digest;
    }
    if (hasChanged) this.#onChange();
  }

  add(path: string): void {
    if (!this.#known.has(path)) this.#known.set(path, { stamp: stampOf(path), digest: digestOf(path) });
  }

  /** One digest for these watched paths, as they were when they were last looked at. */
  digest(paths: readonly string[]): string {
    return hashOf(
      paths
        .map((path) => this.#known.get(path)?.digest)
        .toSorted()
        .join(),
    );
  }

  stop(): void {
    clearInterval(this.#timer);
  }
}

function stampOf(path: string): string {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    return `${stats?.ctimeMs} ${stats?.size}`;
  } catch {
    return '';
  }
}

function digestOf(path: string): string {
  try {
    const stats = statSync(path);
    if (stats.isDirectory()) return hashOf(readdirSync(path).join('/'));
    // A secrets manager may serve `.env` through a pipe, which a read would drain.
    return stats.isFile() ? hashOf(readFileSync(path)) : '';
  } catch {
    return '';
  }
}

function hashOf(data: string | Buffer): string {
  return hash('sha256', data).slice(0, 12);
}
