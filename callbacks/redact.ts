import { demand } from '../core/error.ts';
import { jsonIn } from '../core/reply.ts';
import type { State } from '../core/state.ts';
import { type Rule, rule } from './rule.ts';

export interface RedactOptions {
  /** Inserted as written. Default `[redacted]`. */
  replacement?: string;
  name?: string;
}

const JSON_STRING = /"[^"\\]*(?:\\.[^"\\]*)*"/g;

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
  const replaced = (text: string, isDone?: (match: string) => boolean): string =>
    all.reduce<string>(
      (rest, pattern) => rest.replaceAll(pattern, (match) => (!match || isDone?.(match) ? match : replacement)),
      text,
    );
  const inString = (literal: string): string => {
    const text = JSON.parse(literal);
    const clean = replaced(text);
    return clean === text ? literal : JSON.stringify(clean);
  };
  // In JSON, escapes would hide matches and be cut by them, so its strings go first. That leaves numbers and the like.
  const rewrite = (text: string): string =>
    /^\s*[[{"`]/.test(text) && jsonIn(text) !== undefined
      ? replaced(text.replace(JSON_STRING, inString), (match) => replacement.includes(match))
      : replaced(text);
  return { ...rule<S>({ name, when: ({ text = '' }) => rewrite(text) !== text }), rewrite };
}
