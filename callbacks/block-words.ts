import { demand } from '../core/error.ts';
import type { State } from '../core/state.ts';
import { type Reaction, type Rule, rule } from './rule.ts';
import { folded, wordFinder } from './words.ts';

/**
 * A guardrail on words, whatever their case, width or invisible characters. It reads what the user sent; in
 * `afterModel` and `afterAgent` it reads the reply.
 */
export function blockWords<S = State>(words: readonly string[], reaction: Reaction<S> = {}): Rule<S> {
  demand(
    Array.isArray(words) && words.every((word) => typeof word === 'string'),
    'blockWords needs an array of words.',
  );
  // A list read from a file has blank lines.
  const wanted = words.filter((word) => folded(word).trim());
  demand(wanted.length, 'blockWords needs at least one word that is not blank.');
  const holdsWord = wordFinder(wanted);
  return rule({
    name: 'blockWords',
    reply: 'Sorry, I cannot help with that.',
    ...reaction,
    blocks: true,
    when: ({ text, userText }) => holdsWord(text ?? userText),
  });
}
