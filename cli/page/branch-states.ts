import type { State } from 'agentchart';
import { sameJson } from '../../core/json.ts';
import type { EntryOf } from '../dev/protocol.ts';

/** A key that a step wrote. A value is absent when the key is not set. */
export interface KeyChange {
  key: string;
  before: unknown;
  after: unknown;
}

/** The state that each branch of a turn sees. Branches that run side by side do not see each other's writes. */
export class BranchStates {
  readonly #byBranch = new Map<string, State>();
  /** What the next write is relative to. */
  #latest: State = {};

  /** A run begins. A new turn has no branches yet, and a resumed one has those that it paused with. */
  start(state: State, isNewTurn: boolean): void {
    this.#latest = state;
    if (isNewTurn) this.#byBranch.clear();
    this.#byBranch.set('', { ...this.#byBranch.get(''), ...state });
  }

  /** The machine at `path` begins a branch, with the state of its parent. */
  fork(path: string): void {
    this.#byBranch.set(path, this.at(parentOf(path)));
  }

  at(path: string): State {
    return this.#byBranch.get(this.#branchOf(path)) ?? {};
  }

  write({ path, keys, changed, removed }: EntryOf<'write'>): KeyChange[] {
    const before = this.at(path);
    const after = { ...this.#latest, ...changed };
    for (const key of removed) delete after[key];
    this.#latest = after;
    this.#byBranch.set(this.#branchOf(path), after);
    return [...new Set([...keys, ...Object.keys(after), ...Object.keys(before)])]
      .filter((key) => keys.includes(key) || (!keys.length && !sameJson(before[key], after[key])))
      .map((key) => ({ key, before: before[key], after: after[key] }));
  }

  #branchOf(path: string): string {
    let branch = path;
    while (branch && !this.#byBranch.has(branch)) branch = parentOf(branch);
    return branch;
  }
}

/** The path of the actor above, or `''` above the root. */
export function parentOf(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf('/')));
}
