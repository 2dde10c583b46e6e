import { AgentError } from '../../core/error.ts';
import { abortable } from '../abortable.ts';

/** A POST as the SDK wrote it. */
export interface HttpRequest {
  url: URL;
  headers: Record<string, string>;
  body: string;
}

/**
 * Sends a request, and gives the response once its headers have come. A failed connection is a `TypeError`, as it is for
 * `fetch`. It follows no redirect, because the key's header would go along to any host.
 */
export type Sender = (
  request: HttpRequest,
  signal: AbortSignal,
) => Promise<{ status: number; texts: AsyncIterable<string> }>;

/**
 * Sends a request, and passes the text of a successful response to `onText` as it arrives. The connection is closed if
 * `onText` throws or `signal` aborts.
 */
export function post(
  send: Sender,
  request: HttpRequest,
  signal: AbortSignal,
  onText: (text: string) => void,
): Promise<void> {
  return abortable(signal, async (own) => {
    const { status, texts } = await send(request, own);
    if (status >= 400) throw Object.assign(new Error((await Array.fromAsync(texts)).join('')), { status });
    // A browser gives a redirect the status 0.
    if (status >= 300 || status === 0) {
      const message = 'Gemini answered with a redirect, which is not followed. Set `baseUrl` to the final address.';
      throw new AgentError('model_error', message, { retryable: false });
    }
    for await (const text of texts) onText(text);
  });
}
