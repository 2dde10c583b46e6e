import { digest } from '../core/digest.ts';
import { listed } from '../core/error.ts';
import { frozen, sizeOf } from '../core/json.ts';
import { type Content, callsIn, type Part } from '../core/message.ts';
import type { Shed } from '../core/outcome.ts';
import { type Conversation, cutShort, said, startOf } from './model-history.ts';

// When a provider refuses a request, the fault may lie in any part of any turn. The agent then asks again without one
// set of suspects after another, from the smallest loss to the largest. Nothing here changes the log.

/** What to leave out in one try. */
export type SuspectParts = Pick<Shed, 'what' | 'turns' | 'shortened' | 'blanked'>;

/** How often in one run an agent may ask again with something left out. */
export const MAX_SHEDS = 6;

/** A text or a result above this many characters is a suspect, and is cut to a tenth of it. */
const LARGE = 20_000;

/** The tries that are worth making for a conversation, in order. There are at most `MAX_SHEDS`. */
export function suspectsIn({ contents, current, turns: earlier }: Conversation, historyLength: number): SuspectParts[] {
  const turns = earlier();
  const end = contents.length;
  // The text of the user's new message is never left out.
  const keysIn = (from: number, to: number, test: (part: Part) => boolean): string[] =>
    contents
      .slice(from, to)
      .flatMap(({ parts }, at) => parts.filter((part) => test(part) && !(from + at === current && part.text)))
      .map(keyOf);
  const range = (from: number, to: number): Shed['turns'] =>
    from < to ? [turns[from]?.message ?? 0, turns[to]?.message ?? historyLength] : undefined;
  // What came before the model's last reply has been accepted once.
  const lastReply = Math.max(
    0,
    contents.findLastIndex(({ role }) => role === 'model'),
  );
  const isMidTurn = lastReply > current;
  const half = Math.floor(turns.length / 2);
  // A user whose message has failed often sends it again, so several turns in a row may be at fault.
  const lastAnswered = turns.findLastIndex(({ content: first }, at) => {
    const last = (turns[at + 1]?.content ?? current) - 1;
    return last > first && !contents[last]?.parts[0]?.functionResponse;
  });
  const latest = Math.max(0, Math.min(lastAnswered + 1, turns.length - 1));
  const results = keysIn(current, end, (part) => Boolean(part.functionResponse));
  const summary = keysIn(0, turns[0]?.content ?? current, (part) => Boolean(part.text));

  const allFiles = { what: 'all files and large results', shortened: keysIn(0, end, isHeavy) };
  const reasoning = { what: "the model's earlier reasoning", blanked: keysIn(0, current, isSigned) };
  const tries = worthTrying([
    // When files are only too large together, the new one matters most.
    { what: 'earlier files and large results', shortened: keysIn(0, lastReply, isHeavy) },
    { what: 'the latest files and large results', shortened: keysIn(lastReply, end, isHeavy) },
    allFiles,
    reasoning,
    { what: 'the older half of the conversation', turns: range(0, half) },
    isMidTurn
      ? { what: "the results of this turn's tools", blanked: results }
      : { what: 'the latest turns', turns: range(latest, turns.length) },
    { what: 'the newer half of the conversation', turns: isMidTurn ? undefined : range(half, turns.length) },
    {
      what: 'all earlier turns, files and results',
      turns: range(0, turns.length),
      shortened: keysIn(current, end, isHeavy),
      blanked: [...summary, ...results],
    },
  ]);
  const rarest = [allFiles, reasoning].filter((each) => tries.includes(each));
  const skipped = new Set<SuspectParts>(rarest.slice(0, Math.max(0, tries.length - MAX_SHEDS)));
  return tries.filter((each) => !skipped.has(each));
}

/** The tries that leave something out, and not the same as one before them. */
function worthTrying(tries: SuspectParts[]): SuspectParts[] {
  const seen = new Set(['[null,[],[]]']);
  return tries.filter(({ turns, shortened = [], blanked = [] }) => {
    const key = JSON.stringify([turns, shortened, blanked]);
    return !seen.has(key) && seen.add(key);
  });
}

/** A conversation without the turns that `sheds` name. A note stands in their place, and says which tools ran in them. */
export function withoutTurns(conversation: Conversation, sheds: readonly SuspectParts[]): Conversation {
  if (!sheds.some(({ turns }) => turns)) return conversation;
  const all = conversation.turns();
  // A summary may come before the first turn. It stays, since it may have been written after the turns were left out.
  const contents = conversation.contents.slice(0, all[0]?.content ?? conversation.current);
  const turns: typeof all = [];
  let left: Content[] = [];
  const closeGap = (): void => {
    if (left.length) contents.push(noteOn(left));
    left = [];
  };
  for (const [at, { message, content }] of all.entries()) {
    const own = conversation.contents.slice(content, all[at + 1]?.content ?? conversation.current);
    if (sheds.some(({ turns: [from, to] = [0, 0] }) => from <= message && message < to))
      for (const one of own) left.push(one);
    else {
      closeGap();
      turns.push({ message, content: contents.length });
      for (const one of own) contents.push(one);
    }
  }
  closeGap();
  return {
    contents: contents.concat(conversation.contents.slice(conversation.current)),
    turns: () => turns,
    current: contents.length,
  };
}

/** Contents in which the parts that `sheds` name have been cut short or replaced by a note. */
export function withoutParts(contents: Content[], sheds: readonly SuspectParts[]): Content[] {
  const shortened = new Set(sheds.flatMap((shed) => shed.shortened ?? []));
  const blanked = new Set(sheds.flatMap((shed) => shed.blanked ?? []));
  if (!shortened.size && !blanked.size) return contents;
  const sent = (part: Part): Part[] => {
    const key = keyOf(part);
    const kept = blanked.has(key) ? blank(part) : [part];
    return shortened.has(key) ? kept.map(lightened) : kept;
  };
  return contents.map((content) => {
    const parts = content.parts.flatMap(sent);
    const isSame = content.parts.every((part, at) => part === parts[at]);
    return isSame ? content : frozen({ role: content.role, parts });
  });
}

/** Whether a part holds reasoning, or something else that only the account that it was written for may send back. */
function isSigned({ thought, thoughtSignature, origin }: Part): boolean {
  return Boolean(thought || thoughtSignature || origin);
}

function blank(part: Part): Part[] {
  const { functionResponse: result, thoughtSignature: _, ...unsigned } = part;
  if (result) {
    const note = 'The tool ran, but its result is left out because the provider refused it.';
    return [{ functionResponse: { id: result.id, name: result.name, response: { note } } }];
  }
  if (!isSigned(part)) return [{ text: '[A summary of earlier turns is left out here.]' }];
  // An adapter sends such a part as it would one that another provider wrote.
  return part.thought ? [] : [{ ...unsigned, origin: { provider: 'unknown' } }];
}

function isHeavy({ text, inlineData, fileData, functionResponse }: Part): boolean {
  return (
    Boolean(inlineData ?? fileData ?? functionResponse?.parts) || sizeOf(text ?? functionResponse?.response) > LARGE
  );
}

function lightened(part: Part): Part {
  const { text, inlineData, fileData, functionResponse } = part;
  if (functionResponse) {
    const { parts, response, ...call } = functionResponse;
    const note = parts && { attachments: 'They are left out, because the provider refused them.' };
    return cutShort({ functionResponse: { ...call, response: { ...response, ...note } } }, LARGE / 10);
  }
  if (text !== undefined)
    return { text: `${startOf(text, LARGE / 10)}\n[The rest is left out, because the provider refused it.]` };
  return {
    text: `[A file of type ${(inlineData ?? fileData)?.mimeType ?? 'unknown'} is left out, because the provider refused it.]`,
  };
}

function noteOn(left: readonly Content[]): Content {
  const tools = new Set(left.flatMap(({ parts }) => callsIn(parts).map(({ name }) => name)));
  return said(
    `[Earlier turns are left out here.${tools.size ? ` These tools were called in them: ${listed(tools)}.` : ''}]`,
  );
}

const keys = new WeakMap<Part, string>();

function keyOf(part: Part): string {
  const key = keys.get(part) ?? digest(JSON.stringify(part));
  keys.set(part, key);
  return key;
}
