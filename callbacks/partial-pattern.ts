import { type AST, parseRegExpLiteral, visitRegExpAST } from '@eslint-community/regexpp';

export interface PartialPattern {
  /**
   * Finds what the original finds, until an attempt reaches the end of the text. More text could change the outcome of
   * that attempt, so it counts as a match that runs to the end.
   */
  pattern: RegExp;
  /** It reads text before the match, beyond the one character that `\b` and `^` read. */
  looksBehind: boolean;
}

const END = '(?![^])';

/**
 * The form of a global pattern for a text that is still growing. Nothing for a pattern with a backreference, a class of
 * strings, or a lookahead inside a lookbehind.
 */
export function partialPattern(original: RegExp): PartialPattern | undefined {
  const literal = parseRegExpLiteral(original);
  let isKnown = true;
  let looksBehind = false;
  let behind = 0;
  const giveUp = (): void => {
    isKnown = false;
  };
  visitRegExpAST(literal, {
    onBackreferenceEnter: giveUp,
    onClassStringDisjunctionEnter: giveUp,
    onCharacterSetEnter: (set) => set.kind === 'property' && set.strings && giveUp(),
    onAssertionEnter({ kind }) {
      if (kind === 'lookbehind') looksBehind = ++behind > 0;
      if (kind === 'lookahead' && behind) giveUp();
    },
    onAssertionLeave({ kind }) {
      if (kind === 'lookbehind') behind--;
    },
  });
  return isKnown
    ? { pattern: new RegExp(anyOf(literal.pattern, { groups: 0 }), original.flags), looksBehind }
    : undefined;
}

/** Given while the partial form is written. It counts the capturing groups of that form; the original's are dropped. */
interface Numbering {
  groups: number;
}

function anyOf({ alternatives }: { alternatives: AST.Alternative[] }, partial?: Numbering): string {
  return alternatives.map(({ elements }) => elements.map((one) => sourceOf(one, partial)).join('')).join('|');
}

/** In the partial form, every step also succeeds at the end of the text. */
function sourceOf(element: AST.Element, partial?: Numbering): string {
  const step = (source: string): string => (partial ? `(?:${source}|${END})` : `(?:${source})`);
  switch (element.type) {
    case 'Quantifier':
      return sourceOf(element.element, partial) + element.raw.slice(element.element.raw.length);
    case 'Group':
      return `(?${element.modifiers?.raw ?? ''}:${anyOf(element, partial)})`;
    case 'CapturingGroup':
      return `(?:${anyOf(element, partial)})`;
    case 'Character':
      return step(RegExp.escape(String.fromCodePoint(element.value)));
    case 'Assertion': {
      if (!('alternatives' in element)) return step(element.raw);
      const look = `(?${element.kind === 'lookbehind' ? '<' : ''}${element.negate ? '!' : '='}${anyOf(element)})`;
      if (element.kind === 'lookbehind' || !partial) return step(look);
      // A lookahead whose first match reaches the end is undecided. The capture keeps it from trying other matches.
      const group = ++partial.groups;
      return `(?:(?=(${anyOf(element, partial)}))\\${group}${END}|${look})`;
    }
    default:
      return step(element.raw);
  }
}
