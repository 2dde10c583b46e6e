import { isRecord } from './json.ts';
import { type Part, textOf } from './message.ts';

/**
 * A short name for a text, from two 32-bit FNV-style hashes. It tells texts apart and is no defence against an attacker.
 * Sessions store these names, so they must never change.
 */
export function digest(text: string): string {
  let low = 0x811c9dc5 | 0;
  let high = text.length;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    low = Math.imul(low ^ code, 0x01000193);
    high = Math.imul(high ^ code ^ (high >>> 15), 0x85ebca6b);
  }
  return base36(low >>> 0) + base36(high >>> 0);
}

/** `toString(36)`, which V8 does many times faster for a number below 2 ** 31. */
function base36(value: number): string {
  return value < 36 ? value.toString(36) : ((value / 36) | 0).toString(36) + ((value % 36) | 0).toString(36);
}

/** The same for two calls of one tool with the same arguments, in whatever order they are written. */
export function callKey(tool: string, args: unknown = {}): string {
  const sorted = (_: string, value: unknown): unknown =>
    isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  return `${tool} ${digest(JSON.stringify(args, sorted))}`;
}

/** Tells a reply from the others of its turn. */
export function replyKey(parts: readonly Part[]): string {
  return parts.find((part) => part.functionCall)?.functionCall?.id ?? digest(textOf(parts));
}
