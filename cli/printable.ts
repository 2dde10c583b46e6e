/** The control characters other than tab and line feed, and the characters that reorder text. */
const COMMANDS = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;

function spelt(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** Text that a terminal shows and does not obey. */
export function printable(text: string): string {
  return text.replaceAll('\r', '').replace(COMMANDS, spelt);
}

/** The same for JSON, which still parses to the same value. */
export function printableJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, null, indent).replace(COMMANDS, spelt);
}
