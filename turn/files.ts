import { lookup } from 'mrmime';
import { AgentError } from '../core/error.ts';
import type { FileRef, Files, LoadedFile } from '../core/files.ts';
import { MAX } from '../core/limits.ts';
import type { Part } from '../core/message.ts';
import type { Place } from './place.ts';
import { newId, type StoredFile, type Turn } from './turn.ts';

/** The files of a session, as the machine at one place sees them. A file is saved at once, whatever becomes of the turn. */
export class TurnFiles implements Files {
  readonly #place: Place;

  constructor(place: Place) {
    this.#place = place;
  }

  readonly save: Files['save'] = async (name, data, options = {}) => {
    if (typeof name !== 'string' || !/^[^\p{Cc}\p{Cs}]{1,255}$/u.test(name))
      refuse('Its name is 1 to 255 characters, none of them control characters');
    if (
      !(typeof data === 'string' || data instanceof Blob || data instanceof ArrayBuffer || ArrayBuffer.isView(data))
    ) {
      refuse('Its data is a string, a Uint8Array, an ArrayBuffer or a Blob');
    }
    const { mimeType = mediaTypeOf(name, data) } = options;
    if (!/^[\w.+-]+\/[\w.+-]+(;[ -~]*)?$/.test(mimeType))
      refuse(`${JSON.stringify(mimeType)} is not a media type such as "image/png"`);
    const blob = new Blob([data as BlobPart]);
    if (blob.size > MAX.fileSize)
      throw new AgentError('limit_exceeded', `The file "${name}" is larger than the limit of ${MAX.fileSize} bytes.`);
    return keep(this.#place, await blob.bytes(), mimeType, () => name);
  };

  readonly load: Files['load'] = async (name, version) => {
    const { turn } = this.#place;
    return loadFile(latestFile(filesOf(turn), name, version), async (key) => {
      const bytes = turn.ownFiles?.get(key) ?? (await turn.files?.get(turn.sessionId, key));
      return bytes && new Uint8Array(bytes);
    });
  };

  readonly list: Files['list'] = () => latestFiles(filesOf(this.#place.turn));
}

function filesOf({ memory, progress }: Turn): StoredFile[] {
  return [...memory.files, ...(progress.files ?? [])];
}

/** Text stays text whatever its name ends in: `.ts`, for one, is also a kind of video. */
function mediaTypeOf(name: string, data: unknown): string {
  const named = (data instanceof Blob && data.type) || lookup(name);
  if (typeof data !== 'string') return named ?? 'application/octet-stream';
  return named && /^text\/|json|[/+]xml$/.test(named) ? named : 'text/plain';
}

/** Stores the bytes and then lists the file. It is named last, so that saves that overlap can tell theirs apart. */
async function keep(place: Place, bytes: Uint8Array, mimeType: string, nameOf: () => string): Promise<FileRef> {
  const { turn } = place;
  // Nothing would list the file any more, and its session may have been deleted.
  if (turn.closed) refuse('Its turn is over');
  const key = newId('file');
  if (!turn.sessionId) turn.ownFiles = (turn.ownFiles ?? new Map()).set(key, bytes);
  else if (turn.files) await turn.files.put(turn.sessionId, key, bytes);
  else refuse('This store keeps no files. Give createRunner `files`');
  const name = nameOf();
  const file = { name, version: (latestFile(filesOf(turn), name)?.version ?? 0) + 1, mimeType, size: bytes.length };
  turn.progress.files = [...(turn.progress.files ?? []), { ...file, key }];
  place.emit({ type: 'file', file });
  return { ...file };
}

/** Keeps the images that a model made as files of the session, each under a name of its own. */
export async function saveImages(place: Place, parts: readonly Part[]): Promise<void> {
  const { turn, name } = place;
  if (turn.sessionId && !turn.files) return;
  for (const { inlineData, thought } of parts) {
    if (!inlineData || thought) continue;
    const { mimeType, data } = inlineData;
    const extension = /\/(\w+)/.exec(mimeType)?.[1] ?? 'bin';
    await keep(place, Uint8Array.fromBase64(data), mimeType, () => `${name}-${filesOf(turn).length + 1}.${extension}`);
  }
}

/** That version of a file, or else its latest. */
export function latestFile(files: readonly StoredFile[], name: string, version?: number): StoredFile | undefined {
  return files.findLast((file) => file.name === name && (version ?? file.version) === file.version);
}

export function latestFiles(files: readonly StoredFile[]): FileRef[] {
  return [...new Map(files.map(({ key: _, ...file }) => [file.name, file])).values()];
}

export async function loadFile(
  file: StoredFile | undefined,
  get: (key: string) => Promise<Uint8Array | undefined>,
): Promise<LoadedFile | undefined> {
  if (!file) return undefined;
  const { key, ...ref } = file;
  const bytes = await get(key);
  return bytes && { ...ref, bytes };
}

function refuse(problem: string): never {
  throw new AgentError('invalid_input', `The file cannot be saved. ${problem}.`);
}
