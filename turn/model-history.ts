import { startsTurn } from '../core/history.ts';
import { frozen, sizeOf } from '../core/json.ts';
import { MAX } from '../core/limits.ts';
import { asText, type Content, isToolWork, type Message, type Part } from '../core/message.ts';
import type { Branch, ModelHistory } from './journal.ts';

/** How many of the earlier turns an agent's model is sent. The current turn is always whole. */
export type HistoryWindow = { turns: number; step: number } | 'summary';

/** The contents of a request, and where the earlier turns stand in them. */
export interface Conversation {
  contents: Content[];
  /** For each earlier turn that is sent: where it starts, in the history and in `contents`. */
  turns(): ModelHistory['turns'];
  /** Where the current turn starts in `contents`. */
  current: number;
}

const CONTINUE = said('Continue.');
const NOTHING: ModelHistory = viewAfter(undefined);
/** Every other agent reads an answer in the same words. */
const attributed = new WeakMap<Message, Content>();
const historyViews = new WeakMap<readonly Message[], Map<string, ModelHistory>>();

/** A frozen user turn. */
export function said(text: string): Content {
  return frozen({ role: 'user', parts: [{ text }] });
}

/** The conversation of `agent`'s next request. Its contents are valid as they stand, and the caller's to extend. */
export function conversationFor(
  agent: string,
  history: readonly Message[],
  branch: Branch,
  window: HistoryWindow,
): Conversation {
  const now = branchView(branch, agent);
  const { past, summary, first } = earlierTurns(agent, history, branch, window);
  const start = first === 0 ? 0 : (past.turns[first]?.content ?? past.contents.length);
  const contents = (start ? past.contents.slice(start) : past.contents).concat(now.contents);
  if (summary) contents.unshift(summary);
  const current = contents.length - now.contents.length;
  if (contents.at(-1)?.role === 'model') contents.push(CONTINUE);
  const shift = (summary ? 1 : 0) - start;
  return {
    contents,
    current,
    turns: () => past.turns.slice(first).map((turn) => ({ ...turn, content: turn.content + shift })),
  };
}

/** The turns before this one, the index of the first that `agent` is sent, and the summary of those before it. */
export function earlierTurns(
  agent: string,
  history: readonly Message[],
  branch: Branch,
  window: HistoryWindow,
): { past: ModelHistory; first: number; summary?: Content } {
  const isSent =
    history.length > 0 && (window === 'summary' || window.turns > 0) && !isPrivate(branch) && !itemOf(branch);
  const past = isSent ? historyView(history, agent) : NOTHING;
  if (window !== 'summary') {
    // The window moves by whole steps, so that the start of the request stays the same for several turns.
    return { past, first: Math.ceil(Math.max(0, past.turns.length - window.turns) / window.step) * window.step };
  }
  const summary = branchView(branch, agent).summary ?? past.summary;
  if (summary?.summarises === undefined) return { past, first: 0 };
  const { summarises } = summary;
  const first = past.turns.findLastIndex(({ message }) => message < summarises) + 1;
  return { past, first, summary: Object.freeze({ role: 'user', parts: summary.parts }) };
}

/** The latest message that `branch` can see and that passes `test`. */
export function findLatest(
  history: readonly Message[],
  branch: Branch,
  test: (message: Message) => boolean,
): Message | undefined {
  const own = branch.messages.findLast(test);
  if (own || branch.isolated) return own;
  return branch.parent
    ? findLatest(history, branch.parent, test)
    : history.findLast((message) => !message.blocked && !message.replaced && test(message));
}

export function isPrivate(branch: Branch | undefined): boolean {
  return branch !== undefined && (branch.isolated || isPrivate(branch.parent));
}

/** The item of the nearest fan-out whose items are sent nothing else. */
export function itemOf(branch: Branch | undefined): Content | undefined {
  if (!branch || branch.isolated) return undefined;
  if (!branch.itemOnly) return itemOf(branch.parent);
  const [item] = Object.values(branch.local ?? {});
  return said(asText(item).trim() ? asText(item) : JSON.stringify(item ?? null));
}

function historyView(history: readonly Message[], agent: string): ModelHistory {
  const views = historyViews.get(history) ?? new Map<string, ModelHistory>();
  const view = views.get(agent) ?? viewAfter(undefined);
  if (!view.read) historyViews.set(history, views.set(agent, view));
  return catchUp(view, history, agent);
}

function branchView(branch: Branch, agent: string, upTo = branch.messages.length): ModelHistory {
  if (upTo < branch.messages.length) return catchUp(viewAtFork(branch, agent), branch.messages.slice(0, upTo), agent);
  const view = branch.views?.get(agent) ?? viewAtFork(branch, agent);
  // Most turns are over before a kept view would pay for its memory.
  if (upTo > 4 && !view.read) branch.views = (branch.views ?? new Map()).set(agent, view);
  return catchUp(view, branch.messages, agent);
}

/** What an agent sees of the conversation before `branch` has added anything to it. */
function viewAtFork(branch: Branch, agent: string): ModelHistory {
  const item = branch.itemOnly && itemOf(branch);
  if (item) return { ...viewAfter(undefined), contents: [item] };
  return viewAfter(branch.parent && !branch.isolated ? branchView(branch.parent, agent, branch.base) : undefined);
}

function viewAfter(parent: ModelHistory | undefined): ModelHistory {
  return { contents: parent?.contents.slice() ?? [], read: 0, turns: [], summary: parent?.summary };
}

function catchUp(view: ModelHistory, messages: readonly Message[], agent: string): ModelHistory {
  const { contents } = view;
  for (let message = messages[view.read]; message; message = messages[++view.read]) {
    if ((message.blocked || message.replaced) && !isToolWork(message)) continue;
    if (message.summarises !== undefined) {
      if (message.author === agent) view.summary = message;
      continue;
    }
    if (startsTurn(message)) view.turns.push({ message: view.read, content: contents.length });
    const content = message.blocked ? withoutDetails(message, agent) : contentOf(message, agent);
    if (!content) continue;
    if (content.role === 'model' && contents.at(-1)?.role !== 'user') contents.push(CONTINUE);
    contents.push(content);
  }
  return view;
}

/** An agent sees its own work as it was. Of other agents it sees the answers, as attributed context. */
function contentOf(message: Message, agent: string): Content | undefined {
  const { role, parts, author } = message;
  if (author === undefined || author === agent) {
    const isTooLarge =
      role === 'user' &&
      parts[0]?.functionResponse &&
      parts.some((part) => sizeOf(part.functionResponse?.response) > MAX.resultForModel);
    if (!isTooLarge) return asContent(message);
    return frozen({ role, parts: parts.map((part) => cutShort(part, MAX.resultForModel)) });
  }
  if (isToolWork(message)) return undefined;
  if (role === 'user') return asContent(message);
  if (!attributed.has(message)) attributed.set(message, attribute(message));
  return attributed.get(message);
}

/** The role and the parts of a message, frozen. A message that has nothing else is not copied. */
function asContent(message: Message): Content {
  for (const key in message)
    if (key !== 'role' && key !== 'parts') return frozen({ role: message.role, parts: message.parts });
  return frozen(message);
}

/** A model is told which of its tools ran in a blocked turn. Their arguments and results may hold the blocked text. */
function withoutDetails({ role, parts, author }: Message, agent: string): Content | undefined {
  if (author !== agent) return undefined;
  const told = parts.flatMap(({ functionCall: call, functionResponse: result }): Part[] => {
    if (call) return [{ functionCall: { id: call.id, name: call.name, args: {} } }];
    if (!result) return [];
    const outcome = 'error' in result.response ? 'gave an error, and may or may not have taken effect' : 'succeeded';
    const response = { note: `This call ${outcome}. Its arguments and result are withheld.` };
    return [{ functionResponse: { id: result.id, name: result.name, response } }];
  });
  return frozen({ role, parts: told });
}

/** A tool's response with only the start of a result that is larger than `size`. */
export function cutShort(part: Part, size: number): Part {
  const { functionResponse } = part;
  if (!functionResponse || sizeOf(functionResponse.response) <= size) return part;
  const whole = JSON.stringify(functionResponse.response);
  const note = `The result has ${whole.length} characters, which is too many to send. This is its start.`;
  return { ...part, functionResponse: { ...functionResponse, response: { note, start: startOf(whole, size) } } };
}

/** At most `size` characters, with no half of a surrogate pair at the end. */
export function startOf(text: string, size: number): string {
  return text.slice(0, size).replace(/[\ud800-\udbff]$/, '');
}

function attribute({ parts, author }: Message): Content {
  const answer: Part[] = [{ text: `For context, agent "${author}" said:\n` }];
  for (const { text, thought, inlineData, fileData } of parts) {
    if (!thought && (text || inlineData || fileData))
      answer.push(text ? { text } : inlineData ? { inlineData } : { fileData });
  }
  return frozen({ role: 'user', parts: answer });
}
