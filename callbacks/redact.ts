import { demand } from '../core/error.ts';
import type { State } from '../core/state.ts';
import { type Rule, rule } from './rule.ts';

export interface RedactOptions {
  /** Inserted as written. Default `[redacted]`. */
  replacement?: string;
  name?: string;
}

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
    all.reduce<string>((rest, pattern) => rest.replaceAll(pattern, (match) => match && replacement), text);
  return { ...rule<S>({ name, when: ({ text = '' }) => rewrite(text) !== text }), rewrite };
}
