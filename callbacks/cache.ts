import QuickLRU from 'quick-lru';
import { demandOptions } from '../core/definition.ts';
import { demand, demandCount } from '../core/error.ts';
import type { Part } from '../core/message.ts';
import type { ModelRequest } from '../core/model.ts';

/** Where cached replies live. A `Map` fits, and so does a Redis client. Keys are SHA-256 digests. */
export interface CacheStore {
  get(key: string): string | null | undefined | Promise<string | null | undefined>;
  set(key: string, value: string): unknown;
}

/** Either the bounds of the in-memory store (default 1,000 replies for an hour), or a store with bounds of its own. */
export type CacheOptions = { maxEntries?: number; ttlMs?: number } | { store: CacheStore };

/** A reply from a cache. The agent uses it only once all of its other checks have passed. */
export interface CachedReply {
  parts: readonly Part[];
  isCached: true;
}

/**
 * A callback may call a cache itself, and the agent then has to give that cache the model's reply. So the agent puts a
 * list here before it runs the callback, and each cache that is asked adds itself. The list is kept under the request,
 * and under its `contents` too, because the callback may pass on a copy of the request.
 */
export const askedCaches: WeakMap<object, Cache[]> = new WeakMap();

export interface Cache {
  (context: { request: ModelRequest; model: string }): Promise<CachedReply | undefined>;
  /** Called by the agent with each complete and valid reply of its model. */
  remember(request: ModelRequest, model: string, parts: readonly Part[]): Promise<void>;
}

/**
 * For `beforeModel`: answers a request that the same model has answered before. The key is the whole request
 * (instruction, history, tools and config), so a reply is reused only for someone who sent all that it was made from.
 */
export function cache(options: CacheOptions = {}): Cache {
  demandOptions(
    options,
    'store' in options ? ['store'] : ['maxEntries', 'ttlMs'],
    'store' in options ? 'cache({ store })' : 'cache()',
  );
  const store = 'store' in options ? options.store : memoryCache(options);
  demand(
    typeof store?.get === 'function' && typeof store.set === 'function',
    'The `store` of a cache needs `get` and `set`, as a Map has.',
  );
  async function lookUp({ request, model }: Parameters<Cache>[0]): Promise<CachedReply | undefined> {
    (askedCaches.get(request) ?? askedCaches.get(request.contents))?.push(cached);
    const saved = await store.get(await keyOf(request, model));
    return saved ? { parts: JSON.parse(saved), isCached: true } : undefined;
  }
  const remember: Cache['remember'] = async (request, model, parts) => {
    await store.set(await keyOf(request, model), JSON.stringify(parts.map(withoutIds)));
  };
  // Its state is named after it, and bundlers rename functions.
  const cached = Object.assign(Object.defineProperty(lookUp, 'name', { value: 'cache' }), { remember });
  return cached;
}

export function isCache(entry: object): entry is Cache {
  return typeof entry === 'function' && 'remember' in entry;
}

function memoryCache({ maxEntries = 1000, ttlMs = 3_600_000 }): CacheStore {
  demandCount(maxEntries, "A cache's maxEntries");
  demandCount(ttlMs, "A cache's ttlMs");
  return new QuickLRU<string, string>({ maxSize: maxEntries, maxAge: ttlMs });
}

async function keyOf(request: ModelRequest, model: string): Promise<string> {
  const contents = request.contents.map(({ role, parts }) => [role, parts.map(withoutIds)]);
  const bytes = new TextEncoder().encode(JSON.stringify([model, { ...request, contents }]));
  return new Uint8Array(await crypto.subtle.digest('SHA-256', bytes)).toHex();
}

/** Call ids differ from run to run and say nothing. */
function withoutIds(part: Part): Part {
  const { functionCall, functionResponse } = part;
  if (functionCall) return { ...part, functionCall: { ...functionCall, id: undefined } };
  return functionResponse ? { ...part, functionResponse: { ...functionResponse, id: undefined } } : part;
}
