import * as z from 'zod';
import type { Body } from './body.ts';
import { checked, notPending, PRIVATE_HEADERS } from './failure.ts';
import type {
  ChatAnswer,
  ChatEvent,
  ChatPart,
  ChatRequest,
  ChatTurn,
  Encoder,
  Protocol,
  ShownText,
} from './protocol.ts';
import { promptOf } from './waits.ts';

// The AI SDK's UI message stream, which `useChat` reads. One turn is one assistant message. The flow's tools are marked
// `providerExecuted`, so that the client does not try to run them. A question is a call of the client's tool `ask`.

const BODY = z.object({ id: z.string().min(1), trigger: z.string().optional(), messages: z.array(z.unknown()) });
const DATA_PART = z.object({ type: z.string().startsWith('data-') });
const USER_MESSAGE = z.object({
  id: z.string().optional(),
  // Data parts are the page's own, and the AI SDK sends them to no model either.
  parts: z
    .array(z.unknown())
    .transform((parts) => parts.filter((part) => !DATA_PART.safeParse(part).success))
    .pipe(
      z.array(
        z.discriminatedUnion('type', [
          z.object({ type: z.literal('text'), text: z.string() }),
          z.object({
            type: z.literal('file'),
            url: z.string(),
            mediaType: z.string().optional(),
            filename: z.string().optional(),
          }),
        ]),
      ),
    ),
});
const REPLY = z.object({
  parts: z.array(
    z.object({
      type: z.string(),
      text: z.string().optional(),
      toolCallId: z.string().optional(),
      state: z.string().default(''),
      providerExecuted: z.boolean().optional(),
      output: z.unknown().optional(),
      approval: z.object({ id: z.string(), approved: z.unknown().optional() }).optional(),
    }),
  ),
});

/** A chunk of the stream, or a part of a message. */
type Chunk = { type: string; [field: string]: unknown };

/** The AI SDK's `useChat`. */
export const aiSdk: Protocol = {
  fields: ['id', 'trigger'],
  headers: { 'x-vercel-ai-ui-message-stream': 'v1' },
  read,
  encoder: () => retracting(encoderOf()),
  history: (turns) => ({ messages: turns.flatMap(messagesOf) }),
  // `useChat` makes the whole body the message of its error.
  refuse: ({ status, message }) => new Response(message, { status, headers: PRIVATE_HEADERS }),
};

function read({ fields, asked, replies, endsWithUser }: Body): ChatRequest {
  const { id: threadId, trigger } = checked(BODY, fields, 'The body');
  const shown: ShownText[] = [];
  if (endsWithUser) {
    const { id, parts } = checked(USER_MESSAGE, asked?.message, 'The message');
    const given = parts.map(
      (part): ChatPart =>
        part.type === 'text' ? { text: part.text } : { url: part.url, mimeType: part.mediaType, name: part.filename },
    );
    const regenerates = trigger === 'regenerate-message';
    return {
      threadId,
      message: { id, parts: given },
      regenerates,
      answers: [],
      shown,
      encoder: () => retracting(encoderOf()),
    };
  }
  const answers: ChatAnswer[] = [];
  const shownCalls: string[] = [];
  const decisions = new Map<string, boolean>();
  for (const part of replies.flatMap((reply) => REPLY.safeParse(reply).data?.parts ?? [])) {
    const { type, text, toolCallId, state, providerExecuted, output, approval } = part;
    if (type === 'text' && text) shown.push({ text });
    if (!toolCallId) continue;
    shownCalls.push(toolCallId);
    if (approval && state === 'approval-responded') {
      answers.push({ id: approval.id, isCancelled: false, payload: { approved: approval.approved } });
      decisions.set(toolCallId, approval.approved === true);
    } else if (type === 'tool-ask' && !providerExecuted && state.startsWith('output-'))
      answers.push({ id: toolCallId, isCancelled: state !== 'output-available', payload: output });
  }
  // The client adds whatever it is sent to its last message, so it can only catch up through `resumeStream`.
  if (!answers.length) throw notPending();
  const message = asked && { id: String(asked.message.id) };
  return { threadId, message, answers, shown, encoder: () => retracting(encoderOf(shownCalls, decisions)) };
}

/** `decisions` holds the calls that the request approves or denies, until each has its result. */
function encoderOf(shownCalls: string[] = [], decisions = new Map<string, boolean>()): Encoder<Chunk> {
  const writing = new Set<string>();
  const known = new Set(shownCalls);
  const running = new Set<string>();
  let hasStep = false;

  // `sendAutomaticallyWhen` looks at the last step, so answers that have been sent must not stay in it.
  function step(): Chunk[] {
    if (hasStep) return [];
    hasStep = true;
    return [{ type: 'start-step' }];
  }

  /** The client refuses a result or an approval for a call that it does not have. */
  function call(toolCallId: string, toolName: string, input: object = {}, providerExecuted = true): Chunk[] {
    if (known.has(toolCallId)) return [];
    known.add(toolCallId);
    return [...step(), { type: 'tool-input-available', toolCallId, toolName, input, providerExecuted }];
  }

  function settle(toolCallId: string, outcome: { output: object } | { errorText: string }): Chunk {
    const isDenied = decisions.get(toolCallId) === false;
    decisions.delete(toolCallId);
    running.delete(toolCallId);
    if (isDenied) return { type: 'tool-output-denied', toolCallId };
    return { type: 'output' in outcome ? 'tool-output-available' : 'tool-output-error', toolCallId, ...outcome };
  }

  return (event) => {
    switch (event.type) {
      case 'start':
        return [{ type: 'start', messageId: replyIdOf(event.turnId) }];
      case 'text': {
        const { id, agent, text } = event;
        const delta = { type: 'text-delta', id, delta: text };
        if (writing.has(id)) return [delta];
        writing.add(id);
        return [...step(), { type: 'text-start', id, providerMetadata: { agentchart: { agent } } }, delta];
      }
      case 'text-end':
        return writing.delete(event.id) ? [event] : [];
      case 'retract':
        return [];
      case 'call':
        running.add(event.callId);
        return call(event.callId, event.tool, event.args);
      case 'result':
        return [...call(event.callId, event.tool), settle(event.callId, { output: event.content })];
      case 'error':
        return [...call(event.callId, event.tool), settle(event.callId, { errorText: event.error })];
      case 'state':
        return [{ type: 'data-state', data: event.state, transient: true }];
      case 'end': {
        const { result, failure, waits = [] } = event;
        if (failure) return [{ type: 'error', errorText: failure.message }, '[DONE]'];
        const chunks = waits.flatMap((wait): Chunk[] => {
          if ('question' in wait) return call(wait.id, 'ask', { question: wait.question, schema: wait.schema }, false);
          const toolCallId = wait.callId ?? wait.id;
          running.delete(toolCallId);
          decisions.delete(toolCallId);
          const request = { type: 'tool-approval-request', approvalId: wait.id, toolCallId, reason: promptOf(wait) };
          return [...call(toolCallId, wait.tool), request];
        });
        // The client sends its answers only when every other call has an output. The real result replaces this one.
        for (const id of running) chunks.push(settle(id, { output: { waiting: true } }));
        for (const id of decisions.keys()) chunks.push(settle(id, { output: { done: true } }));
        if (!waits.length) chunks.push(...step());
        if (hasStep) chunks.push({ type: 'finish-step' });
        const finishReason = waits.length ? 'tool-calls' : result?.status === 'blocked' ? 'content-filter' : 'stop';
        const messageMetadata = { status: result?.status ?? 'stopped', output: structured(result) };
        return [...chunks, { type: 'finish', finishReason, messageMetadata }, '[DONE]'];
      }
      default:
        return [wholePartOf(event)];
    }
  };
}

/** The client can drop only a whole step. A response is one step, so all of it but the retracted text is sent again. */
function retracting(encode: Encoder<Chunk>): Encoder {
  let step: Chunk[] | undefined;
  return (event) => {
    if (event.type === 'retract') {
      step = step?.filter(({ id }) => id !== event.id);
      return [{ type: 'reset-step' }, ...(step ?? [])];
    }
    const chunks = encode(event);
    for (const chunk of chunks) {
      if (typeof chunk === 'string') continue;
      if (chunk.type === 'start-step') step = [];
      else step?.push(chunk);
    }
    return chunks;
  };
}

function replyIdOf(turnId: string): string {
  return `${turnId}-reply`;
}

function structured(result: { text: string; output?: unknown } | undefined): unknown {
  return result?.output === result?.text ? undefined : result?.output;
}

/** These parts have the same form in the stream and in a message. */
function wholePartOf(event: Extract<ChatEvent, { type: 'source' | 'file' | 'note' }>): Chunk {
  if (event.type === 'note') return { type: `data-${event.kind}`, id: event.id, data: event.data };
  if (event.type === 'file') {
    const { url, mimeType: mediaType, name: filename } = event.file;
    return { type: 'file', url, mediaType, filename };
  }
  const { url, title, id, snippet } = event.source;
  const source = { sourceId: event.id, providerMetadata: { agentchart: { id, snippet } } };
  if (url) return { type: 'source-url', ...source, url, title };
  return { type: 'source-document', ...source, mediaType: 'text/plain', title: title ?? id ?? '' };
}

/** The two messages of a turn. The reply is built from the chunks that would stream it, as the client builds it. */
function messagesOf({ id, parts, events }: ChatTurn): object[] {
  const given = parts.map((part) =>
    'text' in part
      ? { type: 'text', text: part.text }
      : { type: 'file', url: part.url, mediaType: part.mimeType, filename: part.name },
  );
  const replyParts = new Map<unknown, Chunk>();
  let metadata: unknown;
  for (const chunk of events.flatMap(encoderOf())) {
    if (typeof chunk === 'string') continue;
    const key = chunk.toolCallId ?? chunk.id ?? chunk;
    const fields = partFields(chunk);
    if (fields) replyParts.set(key, { ...chunk, ...replyParts.get(key), ...fields });
    if (chunk.type === 'finish') metadata = chunk.messageMetadata;
    if (chunk.type === 'error') metadata = { status: 'failed', error: chunk.errorText };
  }
  const reply = { id: replyIdOf(id), role: 'assistant', metadata, parts: [...replyParts.values()] };
  return [{ id, role: 'user', parts: given }, reply].filter((message) => message.parts.length);
}

/** What a chunk sets in its part of a message, or nothing if it has no part. */
function partFields(chunk: Chunk): object | undefined {
  switch (chunk.type) {
    case 'text-start':
      return { type: 'text', state: 'done' };
    case 'text-delta':
      return { text: chunk.delta };
    case 'tool-input-available':
      return { type: `tool-${chunk.toolName}`, state: 'input-available' };
    case 'tool-approval-request':
      return { state: 'approval-requested', approval: { id: chunk.approvalId, requestReason: chunk.reason } };
    case 'tool-output-available':
      return { state: 'output-available', output: chunk.output };
    case 'tool-output-error':
      return { state: 'output-error', errorText: chunk.errorText };
    default:
      return /^(file|source-|data-)/.test(chunk.type) && !chunk.transient ? {} : undefined;
  }
}
