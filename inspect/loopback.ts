import type { IncomingMessage, ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { AgentError, messageOf } from '../core/error.ts';

interface Loopback {
  /** Holds the token. Whoever has it can use the server. */
  url: string;
  close(): Promise<void>;
}

/** `route` is the path after the token. */
type Handler = (route: string, request: IncomingMessage, response: ServerResponse) => void;

/**
 * A server for one local page. It listens on 127.0.0.1, and answers only a request that has its token, names it as the
 * host, and comes from no other origin. `policy` adds to a content security policy that allows only its own files.
 * The token is a new random one unless `token` is given.
 */
export async function serveLoopback(port: number, policy: string, handle: Handler, token?: string): Promise<Loopback> {
  // These are not imported, because a bundler would follow the imports when it builds this subpath for a browser.
  const { createServer } = process.getBuiltinModule('node:http');
  const { randomBytes, timingSafeEqual } = process.getBuiltinModule('node:crypto');
  const prefix = `/${token ?? randomBytes(16).toString('hex')}/`;
  const hasToken = (url: string): boolean => {
    const given = Buffer.from(url.slice(0, prefix.length));
    return given.length === prefix.length && timingSafeEqual(given, Buffer.from(prefix));
  };

  const server = createServer((request, response) => {
    const { url = '', headers } = request;
    // Any port is allowed, so that the page works through a forwarded one.
    const isLocal = /^(127\.0\.0\.1|localhost)(:\d+)?$/.test(headers.host ?? '');
    const isOwn = headers.origin === undefined || headers.origin === `http://${headers.host}`;
    response.setHeader('content-security-policy', `default-src 'self'; frame-ancestors 'none'; ${policy}`);
    response.setHeader('referrer-policy', 'same-origin');
    response.setHeader('x-content-type-options', 'nosniff');
    response.setHeader('cache-control', 'no-store');
    if (isLocal && isOwn && hasToken(url)) handle(url.slice(prefix.length).replace(/\?.*/, ''), request, response);
    else send(response, 403, 'text/plain', 'Open the whole address that agentchart printed when it started.');
  });
  await new Promise<void>((resolve, reject) => server.once('error', reject).listen(port, '127.0.0.1', resolve)).catch(
    (cause) => {
      const message = `Cannot listen on port ${port} (${messageOf(cause)}). Choose another port.`;
      throw new AgentError('invalid_input', message, { cause });
    },
  );
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${prefix}`,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}

/** Answers with a whole body, as UTF-8. */
export function send(response: ServerResponse, status: number, type: string, body: string): void {
  response.writeHead(status, { 'content-type': `${type}; charset=utf-8` }).end(body);
}
