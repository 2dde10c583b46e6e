/** The items that share a key. There is at least one. */
export type Group<T> = [T, ...T[]];

export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function mean(values: readonly number[]): number {
  return sum(values) / values.length;
}

/** The values under each key, in their order. A value whose key is `undefined` is left out. */
export function grouped<T>(entries: Iterable<readonly [key: string | undefined, value: T]>): Map<string, Group<T>> {
  const groups = new Map<string, Group<T>>();
  for (const [key, value] of entries) {
    if (key === undefined) continue;
    const group = groups.get(key);
    if (group) group.push(value);
    else groups.set(key, [value]);
  }
  return groups;
}

/** As `grouped`, with a function that gives each item's key. */
export function groupsOf<T>(items: readonly T[], keyOf: (item: T) => string | undefined): Map<string, Group<T>> {
  return grouped(items.map((item) => [keyOf(item), item]));
}

/** The groups as `[key, items]`, the largest first. */
export function largestFirst<T>(items: readonly T[], keyOf: (item: T) => string | undefined): [string, Group<T>][] {
  return [...groupsOf(items, keyOf)].sort(([, a], [, b]) => b.length - a.length);
}
