/** Code to add, and where it goes. */
export interface SuggestedLine {
  /** Such as `to the tool 'send_mail'`. */
  where: string;
  code: string;
}

/** What a terminal would obey or JavaScript would take as the end of a line, and half of a surrogate pair. */
const UNSAFE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}\p{Surrogate}]/gu;
const LONGEST_QUOTE = 80;

/** Text for the inside of a literal, with a backslash before each of `special`. */
function escaped(text: string, special: RegExp): string {
  return text
    .replace(special, '\\$&')
    .replace(UNSAFE, (unsafe) =>
      unsafe === '\n' ? '\\n' : `\\u${unsafe.charCodeAt(0).toString(16).padStart(4, '0')}`,
    );
}

/** A JavaScript string literal whose value is `text`. It fits on one line, and is safe to print. */
export function literal(text: string): string {
  return `'${escaped(text, /['\\]/g)}'`;
}

/** A template literal of fixed texts and of `{ code }` to put between them. */
export function templateLiteral(pieces: readonly (string | { code: string })[]): string {
  const inside = pieces.map((piece) =>
    typeof piece === 'string' ? escaped(piece, /[`\\]|\$(?=\{)/g) : `\${${piece.code}}`,
  );
  return `\`${inside.join('')}\``;
}

/** The code that reads a property, such as `.id` or `['first name']`. */
export function property(key: string, isOptional = false): string {
  if (/^[A-Za-z_$][\w$]*$/.test(key)) return `${isOptional ? '?' : ''}.${key}`;
  return `${isOptional ? '?.' : ''}[${literal(key)}]`;
}

/** The start of a text in quotes, for a sentence. */
export function quoted(text: string): string {
  const start = [...text.slice(0, 2 * LONGEST_QUOTE)].slice(0, LONGEST_QUOTE).join('');
  return `"${escaped(start, /["\\]/g)}${start.length < text.length ? '…' : ''}"`;
}
