import { lookup } from 'mrmime';
import { messageOf } from '../../core/error.ts';
import { userParts } from '../../core/history.ts';
import type { Part } from '../../core/message.ts';
import { Refusal } from './failure.ts';
import type { ChatPart, Upload } from './protocol.ts';
import type { Thread } from './thread.ts';

const DATA_URL = /^data:([^,]{0,255});base64,/i;
const MEDIA_TYPE = /^[\w.+-]+\/[\w.+-]+$/;
/** What browsers report for a file whose type they do not know, and what Windows reports for a CSV file. */
const VAGUE_TYPES = ['', 'application/octet-stream', 'application/vnd.ms-excel'];
const MAX_NAME_LENGTH = 255;

/** Finds a part that the user sent earlier, from the query of its link. */
export type FindUpload = (query: URLSearchParams) => Part | undefined;

/** The message that the runner is given. Refuses an upload that is broken, or whose type is not among `accepted`. */
export function messageParts(given: ChatPart[], accepted: readonly string[], find: FindUpload): readonly Part[] {
  const parts = given.map((part) => ('text' in part ? part : uploadPart(part, accepted, find)));
  try {
    return userParts(parts);
  } catch (error) {
    throw new Refusal(400, 'invalid_input', messageOf(error));
  }
}

function uploadPart(upload: Upload, accepted: readonly string[], find: FindUpload): Part {
  const filename = upload.name?.slice(-MAX_NAME_LENGTH);
  const what = filename ? JSON.stringify(filename) : 'The file';
  const [prefix, declared] = DATA_URL.exec(upload.url) ?? [];
  if (!prefix) {
    // A message from the history comes back with links when it is edited or regenerated.
    const [, query] = upload.url.split('/upload?');
    const earlier = query && find(new URLSearchParams(query));
    if (earlier) return earlier;
    // The provider would open any other URL or file id with the server's credentials.
    throw new Refusal(400, 'invalid_input', `${what} has to be sent as base64 data, not by URL or id.`);
  }
  const stated = (upload.mimeType || declared || '').replace(/;.*/s, '').trim().toLowerCase();
  const mimeType = (VAGUE_TYPES.includes(stated) && lookup(filename ?? '')) || stated;
  const patterns = ['*/*', mimeType, mimeType.replace(/\/.*/, '/*')];
  if (!MEDIA_TYPE.test(mimeType) || !accepted.some((type) => patterns.includes(type.toLowerCase()))) {
    const advice = accepted.length ? `Send one of these: ${accepted.join(', ')}.` : 'This chat takes no files.';
    throw new Refusal(415, 'unsupported_upload', `${what} is of a type that cannot be sent here. ${advice}`);
  }
  const data = cleanBase64(upload.url.slice(prefix.length), what);
  if (!data) throw new Refusal(400, 'invalid_input', `${what} is empty.`);
  return { inlineData: { mimeType, data }, ...(filename && { filename }) };
}

/** Some tools wrap base64 in lines, or leave out its padding. Base64 that has neither fault is not copied. */
function cleanBase64(given: string, what: string): string {
  try {
    const bytes = Uint8Array.fromBase64(given);
    const groups = Math.ceil(bytes.length / 3);
    const isClean = given.length === 4 * groups && given.endsWith(bytes.subarray(3 * (groups - 1)).toBase64());
    return isClean ? given : bytes.toBase64();
  } catch {
    throw new Refusal(400, 'invalid_input', `${what} is not valid base64.`);
  }
}

/** A user's message as the history gives it, with a link in place of each upload. */
export function chatParts(thread: Thread, { id, parts }: { id: string; parts: readonly Part[] }): ChatPart[] {
  return parts.flatMap(({ text, inlineData, filename: name }, at): ChatPart | never[] => {
    if (!inlineData) return text ? { text } : [];
    const query = new URLSearchParams({ message: id, part: String(at) });
    return { url: `${thread.path}/upload?${query}`, mimeType: inlineData.mimeType, name };
  });
}
