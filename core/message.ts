/** A tool call as a model writes it. Once stored, it always has an `id`. */
export interface FunctionCall {
  id?: string;
  name: string;
  args?: Record<string, unknown>;
  /** What the model wrote as arguments, when that is not a JSON object. `args` is then empty. */
  invalidArgs?: string;
}

/** The response to one call. A failed call's `response` is `{ error }`; a result that is not an object is `{ output }`. */
export interface FunctionResponse {
  id?: string;
  name: string;
  response: Record<string, unknown>;
  /** Images and files that the tool attached. */
  parts?: readonly Part[];
}

/** One piece of a message, in Gemini's shape. Fields not named here are stored and replayed untouched. */
export interface Part {
  readonly text?: string;
  /** Marks `text` as the model's reasoning, which is never part of an answer. */
  readonly thought?: boolean;
  readonly thoughtSignature?: string;
  /** `data` is base64. */
  readonly inlineData?: { mimeType: string; data: string };
  /** The name of the file in `inlineData`, if the user uploaded it under one. No model is sent it. */
  readonly filename?: string;
  readonly fileData?: { mimeType?: string; fileUri: string };
  readonly functionCall?: FunctionCall;
  readonly functionResponse?: FunctionResponse;
  readonly [field: string]: unknown;
}

/** One turn of a model request. */
export interface Content {
  readonly role: 'user' | 'model';
  readonly parts: readonly Part[];
}

/** One entry of a session's history. */
export interface Message extends Content {
  /** The agent or step that it came from. Absent on what the user sent. */
  readonly author?: string;
  /** The rule or tool whose fixed reply this is. */
  readonly fixedBy?: string;
  /** Its turn was blocked, so later requests say only which tools ran in it. */
  readonly blocked?: true;
  /** The `messageId` that the user's message came with. */
  readonly id?: string;
  /** A later message has taken the place of its turn, so its text is left out of every later model request. */
  readonly replaced?: true;
  /** The turn was cancelled in the middle of this reply. It holds the text that had been streamed. */
  readonly stopped?: true;
  /** A sub-agent's `beforeAgent` gave this answer, so the conversation went back to its owner. */
  readonly turnedAway?: true;
  /** It is a summary, which stands in for this many leading messages in its author's requests. */
  readonly summarises?: number;
  /** What the provider reported beside the reply, such as citations. Never sent back. */
  readonly metadata?: Record<string, unknown>;
}

/** What a user sends: text, or parts for images and files. */
export type UserMessage = string | readonly Part[];

/** The text of a reply, without its thoughts. */
export function textOf(parts: readonly Part[]): string {
  let text = '';
  for (const part of parts) if (part.text && !part.thought) text += part.text;
  return text;
}

/** The tool calls among some parts. */
export function callsIn(parts: readonly Part[]): FunctionCall[] {
  const calls: FunctionCall[] = [];
  for (const { functionCall } of parts) if (functionCall) calls.push(functionCall);
  return calls;
}

/** It holds calls, or their responses. */
export function isToolWork({ parts }: Content): boolean {
  return parts.some((part) => part.functionCall || part.functionResponse);
}

/** It is on the model's side, and calls no tool. */
export function isAnswer(message: Content): boolean {
  return message.role === 'model' && !isToolWork(message);
}

/** A value as an answer: strings as they are, nothing as nothing, the rest as JSON. */
export function asText(value: unknown): string {
  return typeof value === 'string' ? value : (JSON.stringify(value) ?? '');
}

/** The parts of a text, which are none if it is empty. */
export function frozenParts(text: string): Message['parts'] {
  return Object.freeze(text ? [Object.freeze({ text })] : []);
}
