/** Keys belong to the session; `temp:` keys to the turn, `user:` keys to the user, `app:` keys to everyone. */
export type State = Readonly<Record<string, unknown>>;

export const NO_STATE: State = Object.freeze({});

/** One change to one key. It carries what is needed to land after a concurrent change. */
export interface Write {
  key: string;
  /** Frozen JSON. With none of `value`, `add` and `append`, the key is deleted. */
  value?: unknown;
  add?: number;
  append?: readonly unknown[];
  /** What the writer had read, when the new value depends on it. */
  read?: { value?: unknown };
  /**
   * The function of an `update`, which saving turns into `'lost'`. A default has `'keep'`, a value from
   * `CompletionOrder` has `'latest'`, and an update that 0.1.0 saved may have `'patch'`.
   */
  redo?: ((current: unknown) => unknown) | 'lost' | 'keep' | 'latest' | 'patch';
  /** It came from the caller or a default, so it raises no flag for `finishWhen`. */
  given?: boolean;
  /** What made it. If the turn is blocked, a tool's write stays, and a step's does unless it quotes the message. */
  madeBy?: 'tool' | 'step';
  /** It only says that a shared key was written. The value went straight to the store. */
  isCommitted?: boolean;
}

/** The value that a write leaves in its key. */
export function valueAfter({ value, add, append }: Write, current: unknown): unknown {
  if (add !== undefined) return Number(current ?? 0) + add;
  return append ? Object.freeze(Array.isArray(current) ? current.concat(append) : append) : value;
}

/** Without a user, `user:` keys stay in the session, so that anonymous sessions share nothing. */
export function isShared(key: string, userId: string | undefined): boolean {
  return key.startsWith('app:') || (userId !== undefined && key.startsWith('user:'));
}

export function valueAt<T>(state: Readonly<Record<string, T>>, key: string): T | undefined {
  return Object.hasOwn(state, key) ? state[key] : undefined;
}

export function withWrites(state: State, writes: readonly Write[]): State {
  const next = { ...state };
  for (const write of writes) {
    if (write.isCommitted) continue;
    const { key } = write;
    const value = valueAfter(write, valueAt(next, key));
    if (value === undefined) delete next[key];
    else next[key] = value;
  }
  return Object.freeze(next);
}

/** The keys of `state` that pass `test`. */
export function keysWhere(state: State, test: (key: string) => boolean): Record<string, unknown> {
  const picked: Record<string, unknown> = {};
  for (const key of Object.keys(state)) if (test(key)) picked[key] = state[key];
  return picked;
}

export function outlivesTurn(key: string): boolean {
  return !key.startsWith('temp:');
}
