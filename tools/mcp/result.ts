import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/client';
import { dequal } from 'dequal/lite';
import { isRecord } from '../../core/json.ts';
import type { Part } from '../../core/message.ts';

type Attach = (part: Part) => void;

/** The files that every provider can read. */
const READABLE = ['image/png', 'image/jpeg', 'image/webp', 'application/pdf'];

/** What the model is told of a result. Throws an error result, which carries no files. */
export function resultOf(result: CallToolResult, attach: Attach): unknown {
  const { content = [], structuredContent: data, isError } = result;
  const text = content.map((block) => read(block, isError ? undefined : attach)).join('\n');
  if (isError) throw new Error(text || JSON.stringify(data) || 'The tool failed, and gave no reason.');
  if (data === undefined) return text;
  // Servers tend to say everything twice, base64 included.
  const fields = isRecord(data) ? Object.values(data) : [];
  if (fields.length === 1 && (fields[0] === text || dequal(fields[0], content))) return text;
  return !text || isJsonOf(text, data) ? data : { text, data };
}

function read(block: ContentBlock, attach?: Attach): string {
  if (block.type === 'text') return block.text;
  if (block.type === 'resource_link') {
    const { name, uri, description } = block;
    return `[Link: ${name}, ${uri}]${description ? ` ${description}` : ''}`;
  }
  if (block.type !== 'resource') return file(block.mimeType, block.data, attach);
  const { resource } = block;
  const body = 'text' in resource ? resource.text : file(resource.mimeType, resource.blob, attach);
  return `[Resource: ${resource.uri}]\n${body}`;
}

function file(type: string | undefined, data: string, attach?: Attach): string {
  const mimeType = type?.toLowerCase().replace(/;.*/, '').trim() ?? 'unknown';
  if (/^text\/|[/+](json|xml)$/.test(mimeType)) return legacyHookDecode(Uint8Array.fromBase64(data));
  if (!attach || !READABLE.includes(mimeType)) return `[A file of type ${mimeType}, which cannot be shown to you.]`;
  attach({ inlineData: { mimeType, data } });
  return `[Attached: ${mimeType}]`;
}

function isJsonOf(text: string, data: unknown): boolean {
  try {
    return dequal(JSON.parse(text), data);
  } catch {
    return false;
  }
}
