import type { AnyActorRef } from 'xstate';
import { demand } from '../core/error.ts';
import { sameJson } from '../core/json.ts';
import type { JournalEntry } from '../turn/journal.ts';
import { persistedAlone } from '../xstate/snapshots.ts';
import { type PartGroup, type RunOutline, split, withIds } from './checkpoint-parts.ts';
import type { RunBase } from './run-log.ts';

/** What is known of one actor's part. */
interface SavedActor {
  /** The JSON of the ids that lead to it from the root. */
  path: string;
  snapshot?: { status: string; children?: object };
  children?: Map<string, SavedActor>;
  /** The children that had not ended when they were last saved. Only they can change. */
  running?: Map<AnyActorRef, SavedActor>;
}

/** Makes the lines that a run adds to its session's journal: new large values, new entries, and the parts that have changed. */
export class CheckpointWriter {
  readonly #base: RunBase;
  readonly #groups: Map<string, PartGroup>;
  /** The JSON of each actor as it was last saved, by its path. */
  readonly #actors: Map<string, string>;
  /** The paths of the saved actors that will be removed, unless the next capture comes across them. */
  readonly #stale: Set<string>;
  readonly #root: SavedActor = { path: '[]' };
  #run: string | undefined;
  #changes: string[] = [];
  #lines: string[] = [];

  constructor(base: RunBase) {
    const { keys = [], values = [] } = base.parts.get('actor') ?? {};
    this.#base = base;
    this.#groups = new Map(base.parts);
    this.#actors = new Map(keys.map((path, at) => [path, JSON.stringify(values[at])]));
    this.#stale = new Set(keys);
  }

  /** Notes the actors that have changed, for the next `capture`. Call it only between transitions. */
  captureActors(root: AnyActorRef): void {
    this.#captureActor(root, this.#root);
    for (const path of this.#stale) if (this.#actors.delete(path)) this.#note(`actor ${path}`);
    this.#stale.clear();
  }

  /** Notes what else has changed since the last call, and the entries that are new. */
  capture(outline: RunOutline, entries: readonly JournalEntry[]): void {
    const { largeValues, stateAt } = this.#base;
    const { groups, rest } = split(outline);
    const run = JSON.stringify({ ...largeValues.pack(rest), stateAt });
    if (run !== this.#run) this.#note('run', run);
    this.#run = run;
    for (const [kind, group] of groups) this.#captureGroup(kind, group);
    const saved = entries.map((entry) => withIds(entry, largeValues));
    this.#lines.push(...largeValues.unsaved());
    if (saved.length) this.#lines.push(JSON.stringify(saved));
    if (this.#changes.length) this.#lines.push(`{"parts":[${this.#changes.join()}]}`);
    this.#changes = [];
  }

  /** The lines that have been captured and not yet taken. */
  take(): string[] {
    return this.#lines.splice(0);
  }

  /** With no `json`, the part is removed. */
  #note(name: string, json?: string): void {
    this.#changes.push(json === undefined ? `[${JSON.stringify(name)}]` : `[${JSON.stringify(name)},${json}]`);
  }

  #captureGroup(kind: string, { keys, values }: PartGroup): void {
    const { keys: oldKeys, values: oldValues = [] } = this.#groups.get(kind) ?? {};
    // Most groups only grow, so the parts at their start are passed over quickly.
    let from = 0;
    const shared = Math.min(values.length, oldValues.length);
    while (from < shared && (!keys || keys[from] === oldKeys?.[from]) && isSame(oldValues[from], values[from])) from++;
    if (from === values.length && from === oldValues.length) return;

    const left = new Map(oldValues.slice(from).map((value, at) => [oldKeys?.[from + at] ?? `${from + at}`, value]));
    for (let at = from; at < values.length; at++) {
      const key = keys?.[at] ?? `${at}`;
      if (!isSame(left.get(key), values[at])) this.#note(`${kind} ${key}`, JSON.stringify(values[at]));
      left.delete(key);
    }
    for (const key of left.keys()) this.#note(`${kind} ${key}`);
    this.#groups.set(kind, { keys, values: values.slice() });
  }

  #captureActor(actor: AnyActorRef, saved: SavedActor): void {
    const snapshot = actor.getSnapshot();
    if (snapshot !== saved.snapshot) {
      if (snapshot?.children !== saved.snapshot?.children) noteChildren(actor, saved, this.#stale);
      saved.snapshot = snapshot;
      const json = JSON.stringify(this.#base.largeValues.pack(persistedAlone(actor)));
      if (this.#actors.get(saved.path) !== json) this.#note(`actor ${saved.path}`, json);
      this.#actors.set(saved.path, json);
      this.#stale.delete(saved.path);
    }
    saved.running?.forEach((known, child, running) => {
      this.#captureActor(child, known);
      if (known.snapshot?.status === 'done') running.delete(child);
    });
  }
}

/** A wait may have fields that are `undefined`, which the one that was read from the store lacks. */
function isSame(saved: unknown, now: unknown): boolean {
  return sameJson(saved, now) || JSON.stringify(saved) === JSON.stringify(now);
}

/** Brings the list of an actor's children up to date. */
function noteChildren(actor: AnyActorRef, saved: SavedActor, stale: Set<string>): void {
  const children: Record<string, AnyActorRef> = actor.getSnapshot().children;
  const before = saved.children;
  for (const [id, child] of before ?? []) if (!children[id]) forget(child, stale);
  saved.children = new Map();
  saved.running = new Map();
  for (const [id, child] of Object.entries(children)) {
    // `spawnChild` with no id files its child under "undefined", and it would come back as another actor.
    demand(
      id === child.id,
      `"${actor.id}" spawns a child with no id, which cannot be saved. Give spawnChild an \`id\`.`,
    );
    const known = before?.get(id) ?? { path: JSON.stringify([...JSON.parse(saved.path), id]) };
    saved.children.set(id, known);
    saved.running.set(child, known);
  }
}

function forget({ path, children }: SavedActor, stale: Set<string>): void {
  stale.add(path);
  for (const child of children?.values() ?? []) forget(child, stale);
}
