import { type AST, parseRegExpLiteral, visitRegExpAST } from '@eslint-community/regexpp';
import { normalised } from '../core/typed-text.ts';

/** The pattern for `normalised` text: `/時間は？/` becomes `/時間は\?/`. It is the same object if nothing had to change. */
export function normalisedPattern(pattern: RegExp): RegExp {
  const edits: { start: number; end: number; source: string }[] = [];
  const replace = (characters: AST.Character[]): void => {
    const text = characters.map(({ value }) => String.fromCodePoint(value)).join('');
    const [first, last] = [characters[0], characters.at(-1)];
    if (first && last && normalised(text) !== text)
      edits.push({ start: first.start, end: last.end, source: `(?:${RegExp.escape(normalised(text))})` });
  };
  const literal = parseRegExpLiteral(pattern);
  visitRegExpAST(literal, {
    onAlternativeEnter({ elements }) {
      // Neighbours are taken together, because a letter and its accent become one character.
      const run: AST.Character[] = [];
      for (const element of elements) element.type === 'Character' ? run.push(element) : replace(run.splice(0));
      replace(run);
    },
    onQuantifierEnter({ element }) {
      if (element.type === 'Character') replace([element]);
    },
    onCharacterClassEnter({ elements }) {
      for (const element of elements) {
        const forms = formsOf(element);
        if (forms || normalised(element.raw) !== element.raw)
          edits.push({ start: element.start, end: element.start, source: RegExp.escape(forms) });
      }
    },
  });
  if (!edits.length) return pattern;
  let { raw } = literal;
  for (const { start, end, source } of edits.sort((a, b) => b.start - a.start))
    raw = raw.slice(0, start) + source + raw.slice(end);
  return new RegExp(raw.slice(1, raw.lastIndexOf('/')), pattern.flags);
}

/** The characters to add to a class for one of its members: the ASCII digits for `０-９`. */
function formsOf(member: AST.CharacterClassElement): string {
  if (member.type !== 'Character' && member.type !== 'CharacterClassRange') return '';
  const [min, max] = member.type === 'Character' ? [member.value, member.value] : [member.min.value, member.max.value];
  const formOf = (code: number): string => {
    const form = normalised(String.fromCodePoint(code));
    return form.length === 1 && form.charCodeAt(0) !== code ? form : '';
  };
  // A wide range, such as `\u0080-\uffff`, holds the full-width letters by chance, and does not mean the ASCII ones.
  if (!formOf(min) || !formOf(max)) return '';
  return Array.from({ length: max - min + 1 }, (_, offset) => formOf(min + offset)).join('');
}
