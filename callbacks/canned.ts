import { demand } from '../core/error.ts';
import type { State } from '../core/state.ts';
import { normalised } from '../core/typed-text.ts';
import { normalisedPattern } from './patterns.ts';
import { type Reaction, type Rule, rule } from './rule.ts';
import { folded } from './words.ts';

/**
 * Answers a known message without the model. A string matches the whole message, whatever its case, width, spacing or
 * closing punctuation. A regular expression is tried on the trimmed message, whatever the width, dashes and quotes of
 * either.
 */
export function canned<S = State, Name extends string = `canned ${string}`>(
  pattern: string | RegExp,
  reaction: Reaction<S, Name> & Required<Pick<Reaction<S>, 'reply'>>,
): Rule<S, NoInfer<Name>>;
export function canned<S = State>(
  pattern: string | RegExp,
  reaction: Reaction<S> & Required<Pick<Reaction<S>, 'reply'>>,
): Rule<S> {
  demand(pattern && reaction?.reply !== undefined, 'canned needs a pattern and a `reply`.');
  demand(
    typeof pattern === 'string' || pattern instanceof RegExp,
    'canned takes one string or regular expression. For several messages, use /^(hi|hello)$/i.',
  );
  const matches = typeof pattern === 'string' ? equalTo(pattern) : matching(pattern);
  return rule({ name: `canned ${pattern}`, ...reaction, when: ({ message }) => matches(message) });
}

/** A message without the differences that `canned` ignores. One that is only punctuation, such as "?", keeps it. */
export function plainMessage(text: string): string {
  const plain = folded(text).trim();
  return plain.replace(/(?<![\s.!?。])[\s.!?。]+$/, '') || plain;
}

function equalTo(known: string): (message: string) => boolean {
  const expected = plainMessage(known);
  return (message) => plainMessage(message) === expected;
}

function matching(pattern: RegExp): (message: string) => boolean {
  const plain = normalisedPattern(pattern);
  // A class cannot hold the plain form of "…", which is three characters, so such a pattern is also tried as written.
  return (message) =>
    normalised(message).trim().search(plain) >= 0 || (plain !== pattern && message.trim().search(pattern) >= 0);
}
