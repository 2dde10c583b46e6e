import type { Content } from '../../core/message.ts';
import { toContents } from './contents.ts';
import type { GeminiTarget } from './target.ts';

/** The fields of a part that the SDK sends to the Gemini Developer API as they are. */
const WIRE_FIELDS = new Set(
  'text thought thoughtSignature inlineData fileData functionCall functionResponse'.split(' '),
);
/** Larger messages are mostly files, which are quick to write again and costly to keep twice. */
const MAX_REMEMBERED = 4000;

/** Given to the SDK in place of the history. It is an empty message, so Gemini refuses a request that still has it. */
export const PLACEHOLDER: Content[] = [{ role: 'user', parts: [] }];

/**
 * Makes a function that writes a history as JSON, or gives nothing if a part has a field that the SDK has to convert.
 * The SDK copies each message field by field for every request, which on a long history takes longer than all the
 * rest. Stored messages are frozen, so the JSON of each can be kept for as long as the message is in memory.
 */
export function historyWriter(target: GeminiTarget): (contents: readonly Content[]) => string | undefined {
  const remembered = new WeakMap<Content['parts'], { role: string; json: string }>();

  function write(content: Content): string | undefined {
    const known = remembered.get(content.parts);
    if (known?.role === content.role) return known.json;
    const messages = toContents(content, target);
    if (!messages.every(isWireForm)) return undefined;
    const json = messages.map((message) => JSON.stringify(message)).join();
    if (json.length <= MAX_REMEMBERED && isDeeplyFrozen(content.parts))
      remembered.set(content.parts, { role: content.role, json });
    return json;
  }

  return (contents) => {
    const written: string[] = [];
    for (const content of contents) {
      const json = write(content);
      if (json === undefined) return undefined;
      if (json) written.push(json);
    }
    return written.join();
  };
}

/** The body that the SDK made around `PLACEHOLDER`, with the history in its place. */
export function withHistory(body: string, history: string): string {
  return body.replace(/"contents":\[\{[^{}]*\}\]/, () => `"contents":[${history}]`);
}

function isWireForm({ parts }: Content): boolean {
  return parts.every((part) => Object.keys(part).every((field) => WIRE_FIELDS.has(field)));
}

function isDeeplyFrozen(value: unknown): boolean {
  return typeof value !== 'object' || !value || (Object.isFrozen(value) && Object.values(value).every(isDeeplyFrozen));
}
