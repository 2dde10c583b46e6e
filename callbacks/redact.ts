import { demandOptions } from '../core/definition.ts';
import { demand } from '../core/error.ts';
import { everywhere, replaceIn } from '../core/json-text.ts';
import type { State } from '../core/state.ts';
import { matchFilter } from './match-filter.ts';
import { type PartialPattern, partialPattern } from './partial-pattern.ts';
import { type Rule, rule } from './rule.ts';
import { inSeries, type TextFilter } from './text-filter.ts';

export interface RedactOptions {
  /** Inserted as written. Default `[redacted]`. */
  replacement?: string;
  name?: string;
}

/** For `afterModel` and `afterAgent`: replaces every match in the reply before it is streamed or stored. */
export function redact<S = State, Name extends string = 'redact'>(
  patterns: string | RegExp | readonly (string | RegExp)[],
  options?: RedactOptions & { name?: Name },
): Rule<S, NoInfer<Name>>;
export function redact<S = State>(
  patterns: string | RegExp | readonly (string | RegExp)[],
  options: RedactOptions = {},
): Rule<S> {
  demandOptions(options, ['replacement', 'name'], 'redact()');
  const { replacement = '[redacted]', name = 'redact' } = options;
  const all = [patterns].flat().map((pattern) => {
    demand(
      pattern instanceof RegExp || (typeof pattern === 'string' && pattern),
      'redact needs strings or regular expressions.',
    );
    return typeof pattern === 'string' ? pattern : everywhere(pattern);
  });
  demand(all.length, 'redact needs at least one pattern.');
  const rewrite = (text: string): string =>
    all.reduce<string>((rest, pattern) => replaceIn(rest, pattern, replacement), text);
  let partials: PartialPattern[] | undefined;
  const filter = (): TextFilter | undefined => {
    partials ??= all.flatMap(
      (one) => partialPattern(typeof one === 'string' ? new RegExp(RegExp.escape(one), 'g') : one) ?? [],
    );
    return partials.length === all.length ? inSeries(partials.map((one) => matchFilter(one, replacement))) : undefined;
  };
  return { ...rule<S>({ name, when: ({ text = '' }) => rewrite(text) !== text }), rewrite, filter };
}
