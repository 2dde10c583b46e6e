import { MARK, normalised } from '../core/typed-text.ts';

const INVISIBLE = /[\p{Default_Ignorable_Code_Point}\p{Cf}]|[^\P{Cc}\s\x85]/gu;
/** The scripts that are written without spaces, for a character class. */
export const UNSPACED = String.raw`\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}\p{sc=Tibetan}`;
// Korean has spaces but joins particles to the word before, so a word's end there is no boundary.
const IN_SPACED_WORD = new RegExp(String.raw`(?![${UNSPACED}\p{sc=Hangul}])[\p{L}\p{N}\p{M}]|\p{sc=Inherited}`, 'uy');
// These can be part of a word or stand beside it: a zero-width space, and what NFKC makes letters of, as of "™".
const MAY_SEPARATE = /[\u200b\p{So}\p{No}]/gu;
const HANGUL = /\p{sc=Hangul}/uy;
/** Besides marks, the Korean letters in all their widths and two Kirat Rai vowels join the character before them. */
const JOINING = String.raw`${MARK}\u1160-\u11ff\u3131-\u318e\uffa0-\uffdc\u{16d67}\u{16d68}`;

/** A character or a run of spaces, with all that may join it. Such pieces fold the same apart as together, except that spaces merge. */
export const CLUSTER = new RegExp(`(?:\\s+|.)(?:[${JOINING}]|${INVISIBLE.source})*`, 'gsu');

/** Text without differences of case, width, spacing, dashes, quotes or invisible characters. */
export function folded(text: string): string {
  // Upper case folds more than lower case does ("ß", final sigma); the dot that "İ" leaves behind is no difference.
  const cased = normalised(text.replace(INVISIBLE, '')).toLowerCase().toUpperCase();
  // A Japanese keyboard types "ー" for the hyphen key.
  return cased
    .replaceAll('I\u0307', 'I')
    .replaceAll('ー', '-')
    .replace(/[\s\x85]{2,}|[^\S ]|\x85/g, ' ');
}

interface Node {
  next: Map<number, Node>;
  endsWord: boolean;
}

/** Words to look for: as whole words in scripts that have spaces, as substrings in those that have none. */
export class WordList {
  readonly #root: Node = { next: new Map(), endsWord: false };
  /** The length of the longest word, folded. */
  readonly longest: number = 0;

  constructor(words: readonly string[]) {
    for (const word of words) {
      let node = this.#root;
      const plain = folded(word).trim();
      this.longest = Math.max(this.longest, plain.length);
      for (const unit of plain.split(''))
        node = node.next.getOrInsertComputed(unit.charCodeAt(0), () => ({ next: new Map(), endsWord: false }));
      node.endsWord = true;
    }
  }

  /** Whether `text` holds one of the words. The time does not depend on how many there are. */
  isIn(text: string): boolean {
    if (this.firstIn(folded(text)) !== undefined) return true;
    const spaced = separated(text);
    return spaced !== text && this.firstIn(folded(spaced)) !== undefined;
  }

  /** Where the first word starts in folded text. If the text `goesOn`, the start of a word at its end counts too. */
  firstIn(text: string, from = 0, goesOn = false): number | undefined {
    for (let start = from; start < text.length; start++) {
      let node = this.#root.next.get(text.charCodeAt(start));
      if (!node || joins(IN_SPACED_WORD, text, start) || joins(HANGUL, text, start)) continue;
      for (let end = start + 1; node; node = node.next.get(text.charCodeAt(end++))) {
        if ((goesOn && end === text.length) || (node.endsWord && !joins(IN_SPACED_WORD, text, end))) return start;
      }
    }
    return undefined;
  }
}

/** The text with a space for each character that may stand between words. */
export function separated(text: string): string {
  return text.replace(MAY_SEPARATE, ' ');
}

/** Whether the characters on both sides of position `at` are of one kind. */
function joins(kind: RegExp, text: string, at: number): boolean {
  if (at === 0) return false;
  kind.lastIndex = at - 1;
  return kind.test(text) && kind.test(text);
}
