import type { State } from '../../core/state.ts';
import type { Change } from '../store.ts';

/** The keys that outlive a session: everyone's, and one user's. */
export interface Scopes {
  app: State;
  user: State;
}

/** The scope that a shared key belongs to. */
export function scopeOf(key: string): keyof Scopes {
  return key.startsWith('user:') ? 'user' : 'app';
}

/** The scopes after a change, as new objects. */
export function applyShared(before: Partial<Scopes>, { keys, apply }: NonNullable<Change['shared']>): Scopes {
  const all = new Map(Object.entries({ ...before.app, ...before.user }));
  const current = Object.fromEntries(keys.filter((key) => all.has(key)).map((key) => [key, all.get(key)]));
  const next = new Map(Object.entries(apply(current)));
  for (const key of keys) all.set(key, next.get(key));
  const only = (scope: keyof Scopes): State =>
    Object.fromEntries([...all].filter(([key, value]) => value !== undefined && scopeOf(key) === scope));
  return { app: only('app'), user: only('user') };
}
