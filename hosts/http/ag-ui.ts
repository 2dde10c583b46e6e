import type { AGUIEvent, ContentPart, Interrupt, Message, RunFinishedOutcome } from '@ag-ui/core';
import * as z from 'zod';
import type { Body } from './body.ts';
import { CALL_FAILED, checked, failureResponse } from './failure.ts';
import type { ChatEnd, ChatEvent, ChatPart, ChatRequest, ChatTurn, Encoder, Protocol, ShownText } from './protocol.ts';
import { promptOf } from './waits.ts';

type WithStringType<E> = E extends { type: infer T extends string } ? Omit<E, 'type'> & { type: `${T}` } : never;

/** An AG-UI event whose type is a string, so that the library's enum need not be loaded. */
type AgUiEvent = WithStringType<AGUIEvent>;

const BODY = z.object({
  threadId: z.string().min(1),
  runId: z.string(),
  messages: z.array(z.unknown()),
  resume: z
    .array(
      z.object({ interruptId: z.string(), status: z.enum(['resolved', 'cancelled']), payload: z.unknown().optional() }),
    )
    .nullish(),
});
const PART = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), text: z.string() }),
  z.object({
    type: z.enum(['image', 'audio', 'video', 'document']),
    source: z.object({ type: z.string(), value: z.string(), mimeType: z.string().optional() }),
    metadata: z.object({ filename: z.string() }).optional().catch(undefined),
  }),
]);
const USER_MESSAGE = z.object({
  id: z.string().optional(),
  content: z.preprocess((text) => (typeof text === 'string' ? [{ type: 'text', text }] : text), z.array(PART)),
});
const REPLY = z.object({
  id: z.string(),
  content: z.unknown().optional(),
  toolCallId: z.string().optional(),
  toolCalls: z.array(z.object({ id: z.string() })).nullish(),
});

/** AG-UI 1.0. */
export const agUi: Protocol = {
  fields: ['threadId', 'runId', 'resume'],
  headers: {},
  read,
  encoder: (threadId) => encoderOf(threadId, crypto.randomUUID(), new Map(), []),
  history,
  refuse: failureResponse,
};

function read({ fields, asked, previous, replies, endsWithUser }: Body): ChatRequest {
  const { threadId, runId, resume } = checked(BODY, fields, 'The body');
  const answers = (resume ?? []).map(({ interruptId: id, status, payload }) => ({
    id,
    isCancelled: status === 'cancelled',
    payload,
  }));
  const shown: ShownText[] = [];
  // CopilotKit stores the user's decision as the call's result. The real result takes its id, and so its place.
  const resultIds = new Map<string, string>();
  for (const { id, content, toolCallId } of repliesIn(replies)) {
    if (toolCallId) resultIds.set(toolCallId, id);
    else if (typeof content === 'string') shown.push({ id, text: content });
  }
  const dropped = endsWithUser && answers.length ? openCalls(previous?.replies ?? []) : [];
  const request = { threadId, answers, shown, encoder: () => encoderOf(threadId, runId, resultIds, dropped) };
  if (!endsWithUser) return { ...request, message: asked && { id: String(asked.message.id) } };
  const { id, content } = checked(USER_MESSAGE, asked?.message, 'The message');
  return { ...request, message: { id, parts: content.map(chatPartOf) } };
}

function repliesIn(messages: unknown[]): z.infer<typeof REPLY>[] {
  return messages.flatMap((message) => REPLY.safeParse(message).data ?? []);
}

function openCalls(messages: unknown[]): string[] {
  const open = new Set<string>();
  for (const { toolCalls, toolCallId = '' } of repliesIn(messages)) {
    for (const { id } of toolCalls ?? []) open.add(id);
    open.delete(toolCallId);
  }
  return [...open];
}

function chatPartOf(part: z.infer<typeof PART>): ChatPart {
  if (part.type === 'text') return { text: part.text };
  const { type, value, mimeType } = part.source;
  const url = type === 'data' && !value.startsWith('data:') ? `data:;base64,${value}` : value;
  return { url, mimeType, name: part.metadata?.filename };
}

/**
 * `dropped` lists the calls that a new message leaves behind. They are closed first, because a client takes a call with
 * no result for one that it has to run itself.
 */
function encoderOf(threadId: string, runId: string, resultIds: Map<string, string>, dropped: string[]): Encoder {
  const writing = new Set<string>();
  return function encode(event): AgUiEvent[] {
    switch (event.type) {
      case 'start':
        return [
          { type: 'RUN_STARTED', threadId, runId, protocolVersion: '1.0' },
          ...dropped.flatMap((callId) => encode({ type: 'error', callId, tool: '', error: CALL_FAILED })),
        ];
      case 'text': {
        const { id: messageId, agent: name, text: delta } = event;
        const content = { type: 'TEXT_MESSAGE_CONTENT', messageId, delta } as const;
        if (writing.has(messageId)) return [content];
        writing.add(messageId);
        return [{ type: 'TEXT_MESSAGE_START', messageId, role: 'assistant', name }, content];
      }
      case 'text-end':
        return writing.delete(event.id) ? [{ type: 'TEXT_MESSAGE_END', messageId: event.id }] : [];
      case 'retract':
        // AG-UI cannot take back one message.
        return [];
      case 'call': {
        const { callId: toolCallId, tool, replyId, args } = event;
        return [
          { type: 'TOOL_CALL_START', toolCallId, toolCallName: tool, parentMessageId: replyId },
          { type: 'TOOL_CALL_ARGS', toolCallId, delta: JSON.stringify(args) },
          { type: 'TOOL_CALL_END', toolCallId },
        ];
      }
      case 'result':
      case 'error': {
        const { id, ...message } = toolMessageOf(event);
        return [{ type: 'TOOL_CALL_RESULT', messageId: resultIds.get(event.callId) ?? id, ...message }];
      }
      case 'state':
        return [{ type: 'STATE_SNAPSHOT', snapshot: event.state }];
      case 'end': {
        const { failure, result } = event;
        if (failure) return [{ type: 'RUN_ERROR', code: failure.code, message: failure.message }];
        return [{ type: 'RUN_FINISHED', threadId, runId, result, outcome: outcomeOf(event) }];
      }
      default:
        return [{ type: 'ACTIVITY_SNAPSHOT', messageId: event.id, ...activityOf(event) }];
    }
  };
}

function toolMessageOf(event: Extract<ChatEvent, { type: 'result' | 'error' }>) {
  const content = JSON.stringify(event.type === 'result' ? event.content : { error: event.error });
  return { id: `${event.callId}:result`, role: 'tool', toolCallId: event.callId, content } as const;
}

function activityOf(event: Extract<ChatEvent, { type: 'source' | 'file' | 'note' }>) {
  if (event.type === 'note') return { activityType: event.kind, content: event.data };
  return { activityType: event.type, content: event.type === 'file' ? event.file : event.source };
}

function outcomeOf(end: ChatEnd): RunFinishedOutcome {
  const interrupts = interruptsOf(end);
  return interrupts.length ? { type: 'interrupt', interrupts } : { type: end.result ? 'success' : 'cancelled' };
}

function interruptsOf({ waits = [] }: ChatEnd): Interrupt[] {
  return waits.map((wait) => {
    const interrupt = { id: wait.id, message: promptOf(wait) };
    if ('question' in wait) return { ...interrupt, reason: 'input_required', responseSchema: wait.schema };
    const { tool, callId: toolCallId, args, isEditable } = wait;
    const properties = { approved: { type: 'boolean' }, ...(isEditable && { editedArgs: { type: 'object' } }) };
    const decision = {
      ...interrupt,
      toolCallId,
      responseSchema: { type: 'object', properties, required: ['approved'] },
    };
    return wait.kind === 'approval'
      ? { ...decision, reason: 'tool_call', metadata: { tool, args } }
      : { ...decision, reason: 'confirmation', metadata: { tool } };
  });
}

function history(turns: ChatTurn[]): { messages: Message[]; interrupts: Interrupt[] } {
  const messages = new Map<string, Message>();
  const add = (message: Message): unknown => messages.set(message.id, message);
  for (const { id, parts, events } of turns) {
    const [first] = parts;
    if (first)
      add({
        id,
        role: 'user',
        content: parts.length === 1 && 'text' in first ? first.text : parts.map(partOf),
      });
    for (const event of events) {
      if (event.type === 'text') add({ id: event.id, role: 'assistant', name: event.agent, content: event.text });
      else if (event.type === 'result' || event.type === 'error') add(toolMessageOf(event));
      else if (event.type === 'source' || event.type === 'file' || event.type === 'note')
        add({ id: event.id, role: 'activity', ...activityOf(event) });
      else if (event.type === 'call') {
        const known = messages.get(event.replyId);
        const reply =
          known?.role === 'assistant'
            ? known
            : ({ id: event.replyId, role: 'assistant', toolCalls: [] } satisfies Message);
        const call = { name: event.tool, arguments: JSON.stringify(event.args) };
        add({
          ...reply,
          toolCalls: [...(reply.toolCalls ?? []), { id: event.callId, type: 'function', function: call }],
        });
      }
    }
  }
  const end = turns.at(-1)?.events.at(-1);
  return { messages: [...messages.values()], interrupts: end?.type === 'end' ? interruptsOf(end) : [] };
}

function partOf(part: ChatPart): ContentPart {
  if ('text' in part) return { type: 'text', text: part.text };
  const { url: value, mimeType, name: filename } = part;
  const type = (['image', 'audio', 'video'] as const).find((kind) => mimeType?.startsWith(kind)) ?? 'document';
  return { type, source: { type: 'url', value, mimeType }, metadata: { filename } };
}
