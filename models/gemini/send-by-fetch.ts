import type { Sender } from './post.ts';

/** Sends with the given `fetch`. */
export function sendWith(fetch: typeof globalThis.fetch): Sender {
  return async ({ url, headers, body }, signal) => {
    const response = await fetch(url.href, { method: 'POST', headers, body, redirect: 'manual', signal });
    return { status: response.status, texts: textsOf(response) };
  };
}

/** What `#send` is in browsers, in workerd and wherever else Node's modules are missing. */
export const send: Sender = sendWith((url, init) => fetch(url, init));

async function* textsOf({ body }: Response): AsyncIterable<string> {
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let read = await reader?.read(); read && !read.done; read = await reader?.read()) yield read.value;
}
