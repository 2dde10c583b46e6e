import { demand } from '../core/error.ts';
import { jsonIn } from '../core/reply.ts';
import type { State } from '../core/state.ts';
import { type Rule, rule } from './rule.ts';

export interface RedactOptions {
  /** Inserted as written. Default `[redacted]`. */
  replacement?: string;
  name?: string;
}

const JSON_VALUE = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** For `afterModel` and `afterAgent`: replaces every match in the reply before it is streamed or stored. */
export function redact<S = State>(
  patterns: string | RegExp | readonly (string | RegExp)[],
  { replacement = '[redacted]', name = 'redact' }: RedactOptions = {},
): Rule<S> {
  const all = [patterns].flat().map((pattern) => {
    demand(
      pattern instanceof RegExp || (typeof pattern === 'string' && pattern),
      'redact needs strings or regular expressions.',
    );
    return typeof pattern === 'string' ? pattern : new RegExp(pattern, `${pattern.flags.replace(/[gy]/g, '')}g`);
  });
  demand(all.length, 'redact needs at least one pattern.');
  const rewrite = (text: string): string =>
    all.reduce<string>((rest, pattern) => replaced(rest, pattern, replacement), text);
  return { ...rule<S>({ name, when: ({ text = '' }) => rewrite(text) !== text }), rewrite };
}

/** In JSON, escapes would hide matches and be cut by them, so each string and number is first taken by itself. */
function replaced(text: string, pattern: string | RegExp, replacement: string): string {
  const inValue = (literal: string): string => {
    const value = literal[0] === '"' ? JSON.parse(literal) : literal;
    const rest = replaced(value, pattern, replacement);
    return rest === value ? literal : JSON.stringify(rest);
  };
  const clean = /^\s*[[{"`]/.test(text) && jsonIn(text) !== undefined ? text.replace(JSON_VALUE, inValue) : text;
  if (clean === text) return text.replaceAll(pattern, (match) => match && replacement);
  // The pattern may reach from a key to its value as well. What it finds now may also be its own replacement.
  const isOwn = (match: string): boolean =>
    replacement.includes(match) || (!!replacement && match.includes(replacement));
  return clean.replaceAll(pattern, (match) => (isOwn(match) ? match : replacement));
}
