import { AgentError } from './error.ts';
import { frozenJson, isRecord, type JsonRules } from './json.ts';
import { MAX } from './limits.ts';
import type { Message, Part, UserMessage } from './message.ts';

const MESSAGE: JsonRules = {
  what: 'The message',
  code: 'invalid_input',
  maxSize: MAX.messageSize,
  isBase64: (path) => path.at(-1) === 'data' && path.at(-2) === 'inlineData',
};

/** The frozen parts of what a user sent. Refuses what a provider would refuse, or would take for the model's own. */
export function userParts(message: UserMessage): readonly Part[] {
  if (typeof message !== 'string' && !Array.isArray(message)) refuse('A message is a string or an array of parts.');
  const given: readonly Part[] = typeof message === 'string' ? [{ text: message }] : message;
  const parts = frozenJson(
    given.filter((part) => typeof part?.text !== 'string' || /\S/.test(part.text)),
    MESSAGE,
  );
  if (!parts.length) refuse('The message is empty.');
  for (const part of parts) {
    const holds =
      isRecord(part) && (part.text === undefined ? part.inlineData || part.fileData : typeof part.text === 'string');
    if (!holds || part.functionCall || part.functionResponse || part.thought) {
      refuse('Each part of a message is { text }, { inlineData } or { fileData }.');
    }
  }
  return parts;
}

/** Every text part of a message, a line each: what guardrails read. */
export function userTextOf(parts: readonly Part[]): string {
  return parts.length === 1 ? (parts[0]?.text ?? '') : parts.flatMap((part) => part.text ?? []).join('\n');
}

/** A turn starts with a message from the user in person. */
export function startsTurn({ role, author, parts }: Message): boolean {
  return role === 'user' && author === undefined && !parts[0]?.functionResponse;
}

/** A frozen copy of a history from elsewhere. Refuses one in which calls and responses do not pair up. */
export function importedHistory(history: readonly Message[]): Message[] {
  if (!Array.isArray(history)) refuse('A history is an array of { role, parts } messages.');
  const messages: Message[] = history.map((message, at) => frozenJson(message, { ...MESSAGE, what: `Message ${at}` }));
  let calls = '';
  for (const [at, message] of messages.entries()) {
    const { role, parts } = message ?? {};
    if ((role !== 'user' && role !== 'model') || !Array.isArray(parts) || !parts.length || !parts.every(isRecord)) {
      refuse(`Message ${at} of the history needs the role "user" or "model", and at least one part.`);
    }
    if (named(parts, 'functionResponse') !== calls) {
      refuse(`Message ${at} of the history must hold one response for each call of the message before it, in order.`);
    }
    calls = named(parts, 'functionCall');
  }
  if (calls) refuse('The history ends with calls that have no responses.');
  return messages;
}

function named(parts: readonly Part[], field: 'functionCall' | 'functionResponse'): string {
  let names = '';
  for (const part of parts) if (part[field]) names += JSON.stringify([part[field].name, part[field].id]);
  return names;
}

function refuse(problem: string): never {
  throw new AgentError('invalid_input', problem);
}
