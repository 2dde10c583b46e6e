import { demandOptions } from '../../core/definition.ts';
import { demand } from '../../core/error.ts';
import type { Model } from '../../core/model.ts';
import { demandTerms } from '../terms.ts';
import type { GeminiOptions } from './options.ts';

export type { GeminiOptions };

/**
 * A Gemini model, such as `gemini('gemini-flash-latest')`. The key is read and `@google/genai` is loaded at the first
 * call, so a chart can be built, drawn and verified without either.
 */
export function gemini(id: string, options: GeminiOptions = {}): Model {
  demand(typeof id === 'string' && id.trim(), `gemini() needs a model id, such as gemini('gemini-flash-latest').`);
  demandOptions(options, ['apiKey', 'baseUrl', 'vertex', 'fetch', 'client', 'price', 'maxInFlight'], 'gemini()');
  demandTerms(options, 'gemini()');
  const { client, apiKey, baseUrl, vertex, fetch, price, maxInFlight } = options;
  demand(
    !client || !(apiKey || baseUrl || vertex || fetch),
    'gemini() takes either `client` or `apiKey`, `baseUrl`, `vertex` and `fetch`. Set those on the client.',
  );
  demand(fetch === undefined || typeof fetch === 'function', 'The `fetch` of gemini() must be a function.');
  demand(!baseUrl || /^\s*https?:\/\/\S+\s*$/i.test(baseUrl), 'The `baseUrl` of gemini() must be an http(s) URL.');
  demand(
    !vertex || (vertex.project && vertex.location),
    'The `vertex` of gemini() needs a `project` and a `location`.',
  );

  const name = id.trim();
  const onVertex = Boolean(vertex ?? client?.vertexai);
  const connection = { client, apiKey, baseUrl, vertex, fetch };
  // The function is kept and not its promise, because in workerd one request may not await another's promise.
  let loaded: Model['generate'] | undefined;
  const generate: Model['generate'] = async (request, call) => {
    loaded ??= await (await import('./generate.ts')).generateWith(name, onVertex, connection);
    return loaded(request, call);
  };
  return { name, provider: onVertex ? 'gcp.vertex_ai' : 'gcp.gemini', price, maxInFlight, generate };
}
