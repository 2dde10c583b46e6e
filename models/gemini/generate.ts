import { send as sendByDefault } from '#send';
import type { GenerationConfig, Model, ModelCall, ModelRequest, ModelResponse } from '../../core/model.ts';
import { abortable } from '../abortable.ts';
import { connect } from './connect.ts';
import { toContents } from './contents.ts';
import { toModelError } from './errors.ts';
import { chunkOf, eventReader } from './events.ts';
import { requestWriter } from './http-request.ts';
import type { GeminiOptions } from './options.ts';
import { post } from './post.ts';
import { ReplyReader } from './reply.ts';
import { httpOptionsOf, toConfig } from './request.ts';
import { sendWith } from './send-by-fetch.ts';
import { targetOf } from './target.ts';

/** Makes one request, and adds each chunk of the response to `reply`. */
type Exchange = (request: ModelRequest, config: GenerationConfig, call: ModelCall, reply: ReplyReader) => Promise<void>;

/** Loads the SDK, and gives the function that makes one request to the model `name`. */
export async function generateWith(
  name: string,
  onVertex: boolean,
  options: GeminiOptions,
): Promise<Model['generate']> {
  const { whole, streamed, key } = await connect(name, options);
  const target = targetOf(name, onVertex);
  const send = options.fetch ? sendWith(options.fetch) : sendByDefault;
  const writeWhole = requestWriter(whole, target);
  const writeStreamed = requestWriter(streamed, target);

  /** The SDK writes the request, and it is sent and read here. */
  const direct: Exchange = async ({ contents }, config, { signal, onText }, reply) => {
    const { timeout, ...request } = await (onText ? writeStreamed : writeWhole)(contents, config);
    const either = timeout ? AbortSignal.any([signal, timeout]) : signal;
    if (onText) {
      const read = eventReader((chunk) => reply.add(chunk));
      await post(send, request, either, read);
      return read('\n\n');
    }
    let body = '';
    await post(send, request, either, (text) => {
      body += text;
    });
    reply.add(chunkOf(body));
  };

  /** A user's own client, or the `fetch` in an agent's `config`, does the sending, so the SDK also reads the response. */
  const throughSdk: Exchange = (request, given, { signal, onText }, reply) =>
    abortable(signal, async (abortSignal) => {
      const contents = request.contents.flatMap((content) => toContents(content, target));
      const config = { ...given, abortSignal, httpOptions: { ...httpOptionsOf(given), retryOptions: { attempts: 1 } } };
      if (onText) for await (const chunk of await streamed(contents, config)) reply.add(chunk);
      else reply.add(await whole(contents, config));
    });

  return async (request, call): Promise<ModelResponse> => {
    const reply = new ReplyReader(onVertex, call.onText);
    try {
      const config = toConfig(request, target);
      await (options.client || httpOptionsOf(config).fetch ? throughSdk : direct)(request, config, call, reply);
      return reply.response();
    } catch (thrown) {
      call.signal.throwIfAborted();
      throw toModelError(thrown, name, request, key);
    }
  };
}
