import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import type { Sender } from './post.ts';

/**
 * What `#send` is on Node. There `fetch` takes longer than all the rest of a turn, and gives up after five silent
 * minutes whatever the agent's timeout.
 */
export const send: Sender = ({ url, headers, body }, signal) =>
  new Promise((resolve, reject) => {
    (url.protocol === 'https:' ? https : http)
      .request(url, { method: 'POST', headers, signal })
      .on('response', (response) => resolve({ status: Number(response.statusCode), texts: textsOf(response) }))
      .on('error', (cause) => reject(connectionFailed(cause)))
      .end(body);
  });

async function* textsOf(response: IncomingMessage): AsyncIterable<string> {
  try {
    yield* response.setEncoding('utf8');
  } catch (cause) {
    throw connectionFailed(cause);
  }
}

function connectionFailed(cause: unknown): TypeError {
  return new TypeError('the connection failed', { cause });
}
