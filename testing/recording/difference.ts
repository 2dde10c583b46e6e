import { fits } from './secrets.ts';

interface Difference {
  /** Such as `contents[0].parts[0].text`. */
  path: string;
  recorded: unknown;
  now: unknown;
}

const SHOWN = { differences: 5, before: 40, characters: 160 };

/** Where two JSON values differ. */
export function differences(recorded: unknown, now: unknown, path = ''): Difference[] {
  if (typeof recorded === 'string' && typeof now === 'string' ? fits(recorded, now) : recorded === now) return [];
  if (!isNested(recorded) || !isNested(now) || Array.isArray(recorded) !== Array.isArray(now))
    return [{ path, recorded, now }];
  return Object.keys({ ...recorded, ...now }).flatMap((key) =>
    differences(recorded[key], now[key], Array.isArray(now) ? `${path}[${key}]` : path ? `${path}.${key}` : key),
  );
}

/** The first few, each cut to the place where its two sides part. */
export function formatDifferences(all: readonly Difference[]): string {
  const lines = all.slice(0, SHOWN.differences).flatMap(({ path, recorded, now }) => {
    const [before = '(nothing)', after = '(nothing)'] = [JSON.stringify(recorded), JSON.stringify(now)];
    let same = 0;
    while (same < before.length && before[same] === after[same]) same++;
    const start = Math.max(0, same - SHOWN.before);
    const end = start + SHOWN.characters;
    const cut = (text: string): string => `${start ? '…' : ''}${text.slice(start, end)}${end < text.length ? '…' : ''}`;
    return [`  ${path}`, `    - ${cut(before)}`, `    + ${cut(after)}`];
  });
  if (all.length > SHOWN.differences) lines.push(`  and ${all.length - SHOWN.differences} more`);
  return lines.join('\n');
}

function isNested(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null;
}
