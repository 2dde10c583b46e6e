import { AgentError, messageOf } from '../../core/error.ts';
import { isRecord } from '../../core/json.ts';
import type { ModelRequest, ModelResponse, Price } from '../../core/model.ts';

/** One model call. With neither `response` nor `error`, it was cancelled. */
export interface RecordedCall {
  request: ModelRequest;
  /** The model's name and price. Recordings of 0.1.0 have neither. */
  model?: string;
  price?: Price;
  /** The pieces in which it streamed. A thought is `{ thought }`. */
  chunks?: (string | { thought: string })[];
  response?: ModelResponse;
  error?: ReturnType<AgentError['toJSON']>;
  /** When it began and ended, in milliseconds. It is kept only if the call overlaps another. */
  span?: Span;
}

export type Span = [start: number, end: number];

/** A call as the file has it. A conversation repeats its history in every request, and the file holds it once. */
export interface StoredCall extends RecordedCall {
  /** The request starts with so many messages of the call at this index. `request.contents` holds only the rest. */
  continues?: { call: number; messages: number };
}

const FORMAT = 'agentchart recording 2';
/** It has every request whole, and each agent's calls in the order in which they began. */
const FORMAT_1 = 'agentchart recording 1';
const HEAD = `{\n  "format": "${FORMAT}",\n  "calls": [`;
const END_OF_CALL = '\n    }';
const TAIL = '\n  ]\n}\n';

// Node's modules are asked for when a file is used, so that the testing kit still bundles for a browser.

/** The absolute path of a path or a `file:` URL. */
export function pathOf(file: string | URL): string {
  const isUrl = typeof file !== 'string' || file.startsWith('file:');
  return process
    .getBuiltinModule('node:path')
    .resolve(isUrl ? process.getBuiltinModule('node:url').fileURLToPath(file) : file);
}

/** Each agent's calls come in the order in which they began. A missing or foreign file is an error that says how to record it. */
export function readCalls(path: string): RecordedCall[] {
  const advice = 'Record it with recordModel(model, file).';
  let content: { format?: string; calls?: StoredCall[] } | null;
  try {
    content = JSON.parse(mended(new TextDecoder().decode(process.getBuiltinModule('node:fs').readFileSync(path))));
  } catch (cause) {
    const problem = `The recording ${path} cannot be read: ${messageOf(cause)}`;
    throw new AgentError('invalid_input', `${problem}. ${advice}`, { cause });
  }
  const { format, calls } = content ?? {};
  if (Array.isArray(calls) && calls.every((call) => isRecord(call?.request))) {
    if (format === FORMAT) return inStartOrder(withWholeRequests(calls, path));
    if (format === FORMAT_1) return calls;
  }
  throw new AgentError('unknown_format', `${path} is not an "${FORMAT}" or an "${FORMAT_1}". ${advice}`);
}

/** A process that is killed in the middle of a write leaves a part of one call at the end. This drops that part. */
function mended(text: string): string {
  const end = text.lastIndexOf(END_OF_CALL);
  const isCutOff = text.startsWith(HEAD) && end > 0 && !text.includes('\n}', end);
  return isCutOff ? text.slice(0, end) + END_OF_CALL + TAIL : text;
}

function withWholeRequests(stored: readonly StoredCall[], path: string): RecordedCall[] {
  const calls: RecordedCall[] = [];
  for (const { continues, ...call } of stored) {
    const start = continues ? calls[continues.call]?.request.contents.slice(0, continues.messages) : [];
    if (!start || start.length !== (continues?.messages ?? 0))
      throw new AgentError(
        'invalid_input',
        `The recording ${path} lacks a call that another continues. Record it again.`,
      );
    calls.push({ ...call, request: { ...call.request, contents: start.concat(call.request.contents) } });
  }
  return calls;
}

/** Calls are written as they end. One with no span began after all those before it had ended. */
function inStartOrder(calls: readonly RecordedCall[]): RecordedCall[] {
  let lastEnd = 0;
  const timed = calls.map((call) => {
    lastEnd = call.span?.[1] ?? lastEnd;
    return { call, start: call.span?.[0] ?? lastEnd };
  });
  return timed.sort((a, b) => a.start - b.start).map(({ call }) => call);
}

// Writing is synchronous, so that the file is whole whenever a run settles, a cancelled one too.

/** Replaces the file in one step, and gives its size. */
export function writeCalls(path: string, calls: readonly StoredCall[]): number {
  const fs = process.getBuiltinModule('node:fs');
  const bytes = Buffer.from(HEAD + calls.map(textOfCall).join(',') + TAIL);
  writing(path, () => {
    fs.mkdirSync(process.getBuiltinModule('node:path').dirname(path), { recursive: true });
    const draft = `${path}.${crypto.randomUUID()}.tmp`;
    try {
      fs.writeFileSync(draft, bytes);
      fs.renameSync(draft, path);
    } finally {
      fs.rmSync(draft, { force: true });
    }
  });
  return bytes.length;
}

/** Adds a call to a file of `size` bytes that has at least one, and gives the new size. The file stays valid JSON. */
export function appendCall(path: string, size: number, call: StoredCall): number {
  const fs = process.getBuiltinModule('node:fs');
  const bytes = Buffer.from(`,${textOfCall(call)}${TAIL}`);
  writing(path, () => {
    fs.truncateSync(path, size - TAIL.length);
    fs.appendFileSync(path, bytes);
  });
  return size - TAIL.length + bytes.length;
}

function textOfCall(call: StoredCall): string {
  return `\n${JSON.stringify(call, null, 2)}`.replaceAll('\n', '\n    ');
}

function writing(path: string, write: () => void): void {
  try {
    write();
  } catch (cause) {
    throw new AgentError('invalid_input', `The recording ${path} cannot be written: ${messageOf(cause)}`, { cause });
  }
}
