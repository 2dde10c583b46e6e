import type { Attributes } from '@opentelemetry/api';
import type { Kind } from '../../core/definition.ts';
import type { Part } from '../../core/message.ts';
import type { ModelRequest, ModelResponse, TokenUsage } from '../../core/model.ts';
import type { Task } from '../../core/task.ts';
import { api } from './api.ts';
import type { SpanStart } from './open-span.ts';

// Names and values in OpenTelemetry's semantic conventions for generative AI.

function operation(name: string, target: string, attributes: Attributes): SpanStart {
  return { name: `${name} ${target}`, attributes: { 'gen_ai.operation.name': name, ...attributes } };
}

/** One run of an agent, workflow or step. A hand-written machine has the kind `machine`. */
export function machineSpan(name: string, kind: Kind | 'machine', sessionId: string): SpanStart {
  const attributes = { 'agentchart.kind': kind, 'gen_ai.conversation.id': sessionId || undefined };
  if (kind === 'step' || kind === 'ask') return { name: `${kind} ${name}`, attributes };
  return kind === 'agent' || kind === 'decide'
    ? operation('invoke_agent', name, { ...attributes, 'gen_ai.agent.name': name })
    : operation('invoke_workflow', name, { ...attributes, 'gen_ai.workflow.name': name });
}

/** One call of a tool, without its arguments. */
export function toolSpan(tool: string, callId: string): SpanStart {
  const attributes = { 'gen_ai.tool.name': tool, 'gen_ai.tool.call.id': callId, 'gen_ai.tool.type': 'function' };
  return operation('execute_tool', tool, attributes);
}

/** One attempt at a model call, without its messages. */
export function modelSpan({ name, provider }: Task, request: ModelRequest, sessionId: string): SpanStart {
  const start = operation('chat', name, {
    'gen_ai.provider.name': provider ?? 'unknown',
    'gen_ai.request.model': name,
    'gen_ai.request.temperature': request.config?.temperature,
    'gen_ai.request.max_tokens': request.config?.maxOutputTokens,
    'gen_ai.output.type': request.outputSchema && 'json',
    'gen_ai.conversation.id': sessionId || undefined,
  });
  return { ...start, kind: api.SpanKind.CLIENT };
}

/** The conventions count reasoning as output. */
export function usageOf({ inputTokens, outputTokens, thoughtTokens, cachedTokens }: Partial<TokenUsage>): Attributes {
  return {
    'gen_ai.usage.input_tokens': inputTokens,
    'gen_ai.usage.output_tokens': thoughtTokens ? thoughtTokens + (outputTokens ?? 0) : outputTokens,
    'gen_ai.usage.reasoning.output_tokens': thoughtTokens,
    'gen_ai.usage.cache_read.input_tokens': cachedTokens,
  };
}

const FINISH_REASONS = { truncated: 'length', filtered: 'content_filter', malformed: 'error', failed: 'error' };

/** Why a reply ended, in the conventions' words. */
export function finishReasonOf({ finish = 'complete', parts }: ModelResponse): string {
  if (finish !== 'complete') return FINISH_REASONS[finish];
  return parts.some((part) => part.functionCall) ? 'tool_call' : 'stop';
}

/** The content of a request. */
export function inputOf({ instruction, contents }: ModelRequest): Attributes {
  const messages = contents.map(({ role, parts }) => ({
    role: role === 'model' ? 'assistant' : parts[0]?.functionResponse ? 'tool' : 'user',
    parts: parts.flatMap(partOf),
  }));
  return {
    'gen_ai.system_instructions': instruction && JSON.stringify(partOf({ text: instruction })),
    'gen_ai.input.messages': JSON.stringify(messages),
  };
}

/** The content of a reply. */
export function outputOf(response: ModelResponse): Attributes {
  const message = { role: 'assistant', parts: response.parts.flatMap(partOf), finish_reason: finishReasonOf(response) };
  return { 'gen_ai.output.messages': JSON.stringify([message]) };
}

/** A file is recorded by its type alone: its bytes would outweigh the trace. */
function partOf({ text, thought, functionCall: call, functionResponse: result, inlineData, fileData }: Part): object[] {
  if (call) return [{ type: 'tool_call', id: call.id, name: call.name, arguments: call.args }];
  if (result) return [{ type: 'tool_call_response', id: result.id, response: result.response }];
  const file = inlineData ?? fileData;
  if (file) return [{ type: 'attachment', mime_type: file.mimeType }];
  return text ? [{ type: thought ? 'reasoning' : 'text', content: text }] : [];
}
