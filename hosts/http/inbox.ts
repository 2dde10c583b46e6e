import type { AnyStateMachine } from 'xstate';
import * as z from 'zod';
import { demandOptions } from '../../core/definition.ts';
import { AgentError, demand } from '../../core/error.ts';
import { isJob, type Pending, type Result } from '../../core/outcome.ts';
import type { Runner } from '../../runner/runner.ts';
import { isWaitNamed } from '../../runner/waits.ts';
import { readBody } from './body.ts';
import { checked, failureOf, failureResponse, jsonResponse, Refusal } from './failure.ts';
import { MIB } from './options.ts';
import { polling } from './polling.ts';

/** Someone other than a chat user, such as a manager or a payment service. They may do only what is listed. */
export interface InboxCaller {
  /** The name that the turn's record keeps for who answered. */
  id: string;
  /** The `answeredBy` of the waits that they may list and answer. */
  answersFor?: readonly string[];
  /** The deferred tools whose results they may give. */
  completes?: readonly string[];
  /** The types of the events that they may send. */
  sends?: readonly string[];
}

export interface InboxOptions {
  /** Identifies who has sent the request. If it gives nothing, the request gets 401. */
  caller(request: Request): InboxCaller | null | undefined | Promise<InboxCaller | null | undefined>;
  /** Gets each failure whose details the caller is not told. Default: `console.error`. */
  onError?(error: unknown): void;
}

const LIMITS = { maxBodyBytes: 10 * MIB, maxMessageBytes: 10 * MIB };
const ID = z
  .string()
  .min(1)
  .max(255)
  .regex(/^[^\p{Cc}\p{Cs}]*$/u);
const EVENT = z.object({ sessionId: ID, event: z.looseObject({ type: z.string() }) });
// The objects are strict, so that edits under a wrong key do not approve the call as it was.
const ANSWER = z.object({
  sessionId: ID,
  id: z.string(),
  answer: z.union(
    [
      z.strictObject({ approved: z.literal(true), args: z.record(z.string(), z.unknown()).optional() }),
      z.strictObject({ approved: z.literal(false), reason: z.string().optional() }),
      z.strictObject({ value: z.unknown().nonoptional() }),
    ],
    'Give { approved: true, args? }, { approved: false, reason? } or { value }',
  ),
});

/** Serves the waits that a chat user cannot answer: inboxes, the results of deferred tools, and events. */
export function createInboxHandler<M extends AnyStateMachine>(
  runner: Runner<M>,
  options: InboxOptions,
): (request: Request) => Promise<Response> {
  demand(typeof runner?.listPending === 'function', 'createInboxHandler takes a runner, as createRunner(flow) gives.');
  demand(
    typeof options?.caller === 'function',
    'createInboxHandler needs `caller`, which says who has sent a request: { caller: (request) => … }.',
  );
  demandOptions(options, ['caller', 'onError'], 'createInboxHandler');
  const { onError = console.error } = options;

  async function list({ answersFor = [] }: InboxCaller, query: URLSearchParams): Promise<object> {
    const answeredBy = query.get('answeredBy') ?? answersFor[0];
    if (answeredBy === undefined || !answersFor.includes(answeredBy)) throw forbidden('read that inbox');
    return await runner.listPending({ answeredBy, after: query.get('after') ?? undefined });
  }

  /** A webhook can come before its run has paused, so this first waits for a run that is under way. */
  async function openWait(sessionId: string, id: string, signal: AbortSignal): Promise<Pending> {
    for await (const _ of polling(signal)) {
      const session = await runner.getSession(sessionId);
      const wait = session?.pending.find((pending) => isWaitNamed(pending, id));
      if (wait) return wait;
      if (session?.status === 'interrupted') await runner.resume(sessionId);
      else if (session?.status !== 'running') break;
    }
    throw notOpen();
  }

  async function post(caller: InboxCaller, request: Request): Promise<Result<unknown, unknown>> {
    const { fields } = await readBody(request, ['sessionId', 'id', 'answer', 'event'], LIMITS);
    if ('event' in fields) {
      const { sessionId, event } = checked(EVENT, fields, 'The body');
      if (!caller.sends?.includes(event.type)) throw forbidden('send that event');
      return runner.send(sessionId, event, { by: caller.id });
    }
    const { sessionId, id, answer } = checked(ANSWER, fields, 'The body');
    if (!caller.answersFor?.length && !caller.completes?.length) throw forbidden('answer that');
    if (!mayAnswer(caller, await openWait(sessionId, id, request.signal))) throw forbidden('answer that');
    return runner.resume(sessionId, { [id]: answer }, { by: caller.id });
  }

  async function serve(request: Request): Promise<object> {
    const caller = await options.caller(request);
    if (!caller) throw new Refusal(401, 'unauthorized', 'Sign in first.');
    demandCaller(caller);
    if (request.method === 'GET') return list(caller, new URL(request.url).searchParams);
    if (request.method !== 'POST') throw new Refusal(405, 'invalid_input', 'List with GET, and answer with POST.');
    // The rest of the result is the user's conversation.
    return { status: (await post(caller, request)).status };
  }

  return (request) =>
    serve(request).then(jsonResponse, (error) => {
      const isClosed =
        error instanceof AgentError && ['not_pending', 'session_not_found', 'unexpected_event'].includes(error.code);
      return failureResponse(isClosed ? notOpen() : failureOf(error, onError));
    });
}

function mayAnswer({ answersFor = [], completes = [] }: InboxCaller, wait: Pending): boolean {
  if (isJob(wait)) return 'tool' in wait && completes.includes(wait.tool);
  return wait.answeredBy !== undefined && answersFor.includes(wait.answeredBy);
}

/** Refuses a malformed caller. A string in place of a list would grant every name that is part of that string. */
function demandCaller({ id, answersFor = [], completes = [], sends = [] }: InboxCaller): void {
  demand(
    typeof id === 'string' && id !== '' && [answersFor, completes, sends].every(Array.isArray),
    '`caller` gives an `id`, and lists for `answersFor`, `completes` and `sends`.',
  );
}

function forbidden(action: string): Refusal {
  return new Refusal(403, 'forbidden', `You may not ${action}.`);
}

function notOpen(): Refusal {
  return new Refusal(409, 'not_pending', 'Nothing waits for that. It may have been answered already.');
}
