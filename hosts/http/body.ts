import { getManyValues, type Many, none } from 'stream-chain/core';
import { jsonParser, type Token } from 'stream-json/core/parser.js';
import { isRecord } from '../../core/json.ts';
import { BoundedValue } from './bounded-value.ts';
import { Refusal } from './failure.ts';
import { type HandlerSettings, MIB } from './options.ts';

// Chat clients send the whole conversation with every message, photos included. A large body is therefore parsed as
// it arrives, and each message is dropped as soon as a later one shows that it is not needed.

/** What is kept of a request's JSON body. */
export interface Body {
  /** The top-level fields that were asked for. `messages` is left empty. */
  fields: Record<string, unknown>;
  /** The last message from the user. If it is over the limit, it has only its `id` and `role`. */
  asked?: { message: Record<string, unknown>; isTooLarge: boolean };
  /** The id of the user's message before that one, and the messages between the two. */
  previous?: { id: unknown; replies: unknown[] };
  /** The messages after `asked`, as many as fit the limit. */
  replies: unknown[];
  endsWithUser: boolean;
}

/** Some runtimes deliver a body in one chunk, so it is cut into pieces of at most this size. */
const PIECE_BYTES = 64 * 1024;
/** A piece this long with no quote in it is taken to be part of a file. */
const FILE_BYTES = 8 * 1024;

type BodyLimits = Pick<HandlerSettings, 'maxBodyBytes' | 'maxMessageBytes'>;

/** Takes a part of the body, with about the length of its JSON. */
interface Keeper {
  message(value: unknown, size: number): void;
  field(name: string, value: unknown, size: number): void;
}

/** Reads a JSON object in bounded memory, or throws a refusal. */
export async function readBody(request: Request, wanted: readonly string[], limits: BodyLimits): Promise<Body> {
  const body: Body = { fields: {}, replies: [], endsWithUser: false };
  const limit = limits.maxMessageBytes;
  let repliesSize = 0;
  const keep: Keeper = {
    message(value, size) {
      body.endsWithUser = isRecord(value) && value.role === 'user';
      if (isRecord(value) && body.endsWithUser) {
        body.previous = body.asked && { id: body.asked.message.id, replies: body.replies };
        body.asked = { message: value, isTooLarge: size > limit };
        body.replies = [];
        repliesSize = 0;
      } else if (repliesSize + size <= limit) {
        body.replies.push(value);
        repliesSize += size;
      }
    },
    field(name, value, size) {
      if (size > limit) throw new Refusal(413, 'body_too_large', `"${name}" is over the limit of ${sizeText(limit)}.`);
      body.fields[name] = value;
    },
  };

  // JSON.parse is the faster for text. The streaming parser takes over when the body passes the limit, or shows a file.
  const held: string[] = [];
  let size = 0;
  let parse: ReturnType<typeof streamingParser> | undefined;
  for await (const text of textIn(request, limits.maxBodyBytes)) {
    held.push(text);
    size += text.length;
    if (size > limit || (text.length > FILE_BYTES && isPlain(text))) parse ??= streamingParser(wanted, limit, keep);
    if (parse) for (const piece of held.splice(0)) parse(piece);
  }
  if (parse) parse(none);
  else parseWhole(held.join(''), wanted, keep);
  return body;
}

/** A limit as a person reads it. */
export function sizeText(bytes: number): string {
  return bytes % MIB ? `${bytes} bytes` : `${bytes / MIB} MiB`;
}

async function* textIn({ headers, body }: Request, maxBytes: number): AsyncGenerator<string> {
  // A page of another site cannot send this type without a preflight, so a cookie alone starts no turn.
  if (!/^application\/json\s*(;|$)/i.test(headers.get('content-type') ?? ''))
    throw new Refusal(415, 'invalid_input', 'Send the body as application/json.');
  const demandFit = (size: number): void => {
    if (size > maxBytes)
      throw new Refusal(413, 'body_too_large', `The body is over the limit of ${sizeText(maxBytes)}.`);
  };
  demandFit(Number(headers.get('content-length')));
  const reader = body?.getReader();
  const decoder = new TextDecoder();
  for (let size = 0; reader;) {
    const { value } = await reader.read().catch(() => refuse('was cut short'));
    if (!value) break;
    size += value.byteLength;
    demandFit(size);
    for (let at = 0; at < value.byteLength; at += PIECE_BYTES)
      yield decoder.decode(value.subarray(at, at + PIECE_BYTES), { stream: true });
  }
}

/** The text is within the limit, so no part of it has to be measured. */
function parseWhole(text: string, wanted: readonly string[], keep: Keeper): void {
  const whole: unknown = asJson(() => JSON.parse(text));
  if (!isRecord(whole)) refuse('is not a JSON object');
  for (const name of wanted) if (name in whole) keep.field(name, whole[name], 0);
  if (!Array.isArray(whole.messages)) return;
  keep.field('messages', [], 0);
  for (const message of whole.messages) keep.message(message, 0);
}

const PARSER_OPTIONS = { packStrings: false, streamKeys: false, streamNumbers: false, maxPackedLength: MIB };
/** Enough characters to complete an escape that the piece before has left open. */
const START_OF_PIECE = /^.{0,16}/su;

/** Gives a function that takes each piece of the text, and then `none`. */
function streamingParser(wanted: readonly string[], limit: number, keep: Keeper): (text: string | typeof none) => void {
  // The parser takes `none` as the end of its input, which its types leave out.
  const parser = jsonParser(PARSER_OPTIONS) as (text: string | typeof none) => Many<Token> | typeof none;
  let field = '';
  let place: 'outside' | 'fields' | 'messages' = 'outside';
  let current: BoundedValue | undefined;

  function take(token: Token): void {
    if (!current) {
      if (place === 'outside') {
        if (token.name !== 'startObject') refuse('is not a JSON object');
        place = 'fields';
      } else if (token.name === 'keyValue') field = token.value;
      else if (token.name === 'endArray' || token.name === 'endObject') place = 'fields';
      else if (place === 'fields' && field === 'messages' && token.name === 'startArray') {
        keep.field('messages', [], 0);
        place = 'messages';
      } else current = new BoundedValue(place === 'messages' || wanted.includes(field) ? limit : 0);
    }
    if (!current?.add(token)) return;
    if (place === 'messages') keep.message(current.value, current.size);
    else if (wanted.includes(field)) keep.field(field, current.value, current.size);
    current = undefined;
  }

  function tokenise(text: string | typeof none): void {
    const tokens = asJson(() => parser(text));
    if (tokens !== none) for (const token of getManyValues(tokens)) take(token);
  }

  return (text) => {
    if (text === none || !isPlain(text)) return tokenise(text);
    // Inside a string, plain text needs no parsing. Nearly all of a photo is plain, and the parser is slow on it.
    const [start = ''] = START_OF_PIECE.exec(text) ?? [];
    const rest = text.slice(start.length);
    tokenise(start);
    if (rest && current?.isInString) current.addText(rest);
    else tokenise(rest);
  };
}

/** Whether the text has nothing that could end a string or start an escape. */
function isPlain(text: string): boolean {
  return !text.includes('"') && !text.includes('\\');
}

function asJson<T>(parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    refuse(error instanceof RangeError ? 'is nested too deeply, or has a key that is too long' : 'is not JSON');
  }
}

function refuse(problem: string): never {
  throw new Refusal(400, 'invalid_input', `The body ${problem}.`);
}
