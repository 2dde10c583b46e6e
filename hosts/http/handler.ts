import type { AnyStateMachine } from 'xstate';
import { AgentError, demand } from '../../core/error.ts';
import { IS_WORKERD } from '../../core/runtime.ts';
import type { Runner } from '../../runner/runner.ts';
import { checkedId } from '../../sessions/id.ts';
import { agUi } from './ag-ui.ts';
import { aiSdk } from './ai-sdk.ts';
import { readBody, sizeText } from './body.ts';
import { Chat, type Feed } from './chat.ts';
import { download } from './download.ts';
import { failureOf, failureResponse, jsonResponse, Refusal } from './failure.ts';
import { type HandlerOptions, settingsOf } from './options.ts';
import type { Encoder, Send } from './protocol.ts';
import { eventStream, type Producer } from './sse.ts';
import { type Thread, threadOf } from './thread.ts';
import { threadLister } from './thread-list.ts';
import { viewOf } from './view.ts';

type Route = (request: Request, thread: Thread, query: URLSearchParams) => Promise<Response>;

/** The handler does not know where it is mounted, so a route is told by the end of its path. */
const THREAD_PATH = /^(.*)\/([^/]+)\/([a-z]+)$/;

/** Serves a runner to chat clients, as a function from a standard `Request` to a `Response`. See docs/http.md. */
export function createHandler<M extends AnyStateMachine>(
  runner: Runner<M>,
  options: HandlerOptions,
): (request: Request) => Promise<Response> {
  demand(typeof runner?.stream === 'function', 'createHandler takes a runner: createHandler(createRunner(flow), …).');
  const settings = settingsOf(options);
  const protocol = settings.protocol === 'ai-sdk' ? aiSdk : agUi;
  const view = viewOf(runner.flow, settings);
  const shared = new Chat(runner, settings, view);
  // Requests in workerd cannot share streams or promises, so there they meet only in the store, as processes do.
  const chat = (): Chat => (IS_WORKERD ? new Chat(runner, settings, view) : shared);
  const listThreads = threadLister(runner);

  function stream(request: Request, feed: Feed, encode: Encoder): Response {
    const produce: Producer = (write, left) => {
      let hasStarted = false;
      const send: Send = (event) => {
        if (event.type === 'start' && hasStarted) return;
        hasStarted = true;
        for (const data of encode(event)) write(data);
      };
      return feed(send, left).catch((error) => send({ type: 'end', failure: failureOf(error, settings.onError) }));
    };
    return eventStream(request, produce, settings.maxUnreadBytes, protocol.headers);
  }

  async function post(request: Request, userId: string, base: string): Promise<Response> {
    const body = await readBody(request, protocol.fields, settings);
    if (body.endsWithUser && body.asked?.isTooLarge) {
      const problem = `The message is over the limit of ${sizeText(settings.maxMessageBytes)}.`;
      throw new Refusal(413, 'message_too_large', `${problem} Send a smaller file, or less text.`);
    }
    const asked = protocol.read(body);
    const feed = await chat().respond(threadOf(userId, asked.threadId, base), {
      ...asked,
      previousId: body.previous && String(body.previous.id),
    });
    return stream(request, feed, asked.encoder());
  }

  const routes: Record<string, Route> = {
    async 'GET messages'(_, thread) {
      const { turns, status, state } = await chat().history(thread);
      return jsonResponse({ ...protocol.history(turns), status, state });
    },
    async 'GET stream'(request, thread) {
      const feed = await chat().catchUp(thread);
      return feed ? stream(request, feed, protocol.encoder(thread.id)) : new Response(null, { status: 204 });
    },
    async 'DELETE stream'(_, thread) {
      await chat().stop(thread);
      return new Response(null, { status: 204 });
    },
    async 'GET upload'(_, thread, query) {
      const { inlineData, filename = 'upload' } = (await chat().upload(thread, query)) ?? {};
      if (!inlineData) throw noSuchFile();
      return download(Uint8Array.fromBase64(inlineData.data), inlineData.mimeType, filename);
    },
    async 'GET file'(_, { sessionId, userId }, query) {
      const name = query.get('name') ?? '';
      const version = query.has('version') ? Number(query.get('version')) : undefined;
      const file = await runner.loadFile(sessionId, name, { version, userId }).catch((error) => {
        if (!(error instanceof AgentError && error.code === 'session_not_found')) throw error;
      });
      if (!file) throw noSuchFile();
      return download(file.bytes, file.mimeType, name);
    },
  };

  async function serve(request: Request): Promise<Response> {
    const userId = await settings.user(request);
    if (!userId) throw new Refusal(401, 'unauthorized', 'Sign in first.');
    checkedId(userId, 'userId');
    const { pathname, searchParams: query } = new URL(request.url);
    if (request.method === 'POST') return post(request, userId, pathname);
    if (request.method === 'GET' && pathname.endsWith('/threads'))
      return jsonResponse(await listThreads(userId, query.get('after') ?? undefined));
    const [, base = '', threadId = '', resource] = THREAD_PATH.exec(pathname) ?? [];
    const route = routes[`${request.method} ${resource}`];
    if (!route) throw new Refusal(405, 'invalid_input', 'There is no such route. Send a chat message with POST.');
    return route(request, threadOf(userId, decoded(threadId), base), query);
  }

  return (request) =>
    serve(request).catch((error) => {
      const failure = failureOf(error, settings.onError);
      return request.method === 'POST' ? protocol.refuse(failure) : failureResponse(failure);
    });
}

function noSuchFile(): Refusal {
  return new Refusal(404, 'not_found', 'This thread has no such file.');
}

function decoded(threadId: string): string {
  try {
    return decodeURIComponent(threadId);
  } catch {
    throw new Refusal(400, 'invalid_input', 'Encode the thread id with encodeURIComponent.');
  }
}
