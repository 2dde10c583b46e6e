import { demandOptions } from '../core/definition.ts';
import { AgentError, demand, listed } from '../core/error.ts';
import { isRecord } from '../core/json.ts';
import { textOf } from '../core/message.ts';
import type { Model, ModelCall, ModelRequest, ModelResponse } from '../core/model.ts';
import { isFailure, type ModelReply, responseTo } from './scripted-reply.ts';

interface Pacing {
  /** The pieces in which the text is streamed. With an `error`, the call fails after them. */
  chunks?: readonly string[];
  /** Passes before the reply, or before each chunk. Cancelling and timeouts cut it short. */
  delayMs?: number;
}

/** A reply or a failure, which may be streamed or delayed. */
export type ScriptedReply = string | (Exclude<ModelReply, string> & Pacing);

type Lines = readonly ScriptedReply[] | ((request: ModelRequest) => ScriptedReply | Promise<ScriptedReply>);

/** Replies in order, a function of the request, or either of those for each agent by name. */
export type Script = Lines | Readonly<Record<string, Lines>>;

interface ScriptOptions {
  /** With `false`, `requests` stays empty, so that a long run holds on to nothing. Default `true`. */
  keepRequests?: boolean;
  /** Dollars for a million tokens. A reply has a cost only if it has a `usage`. */
  price?: Model['price'];
}

/** A model that follows a script. */
export interface ScriptedModel extends Model {
  /** What it has been asked, in order. */
  readonly requests: ModelRequest[];
}

/** A model that follows a script. Running out of replies fails the run: no retry or fallback hides it. */
export function scriptedModel(script: Script, options: ScriptOptions = {}): ScriptedModel {
  demandOptions(options, ['keepRequests', 'price'], 'scriptedModel');
  const byAgent = isLines(script) ? undefined : linesByAgent(script);
  const { keepRequests = true, price } = options;
  const requests: ModelRequest[] = [];
  const used = new Map<string, number>();
  return {
    name: 'scripted',
    price,
    requests,
    async generate(request, call) {
      if (keepRequests) requests.push(request);
      const lines = isLines(script) ? script : byAgent?.get(request.agent);
      let reply: ScriptedReply | undefined;
      if (typeof lines === 'function') reply = await lines(request);
      else if (lines) {
        const key = byAgent ? request.agent : '';
        const count = used.get(key) ?? 0;
        used.set(key, count + 1);
        reply = lines[count];
      }
      if (reply === undefined) throw ranOut(request, lines, byAgent?.keys());
      return isPaced(reply) ? pace(reply, call) : responseTo(reply);
    },
  };
}

function linesByAgent(script: Readonly<Record<string, Lines>>): Map<string, Lines> {
  demand(
    isRecord(script) && Object.values(script).every(isLines),
    'A script is a list of replies, a function of the request, or { agentName: list or function }.',
  );
  return new Map(Object.entries(script));
}

function isLines(script: unknown): script is Lines {
  return Array.isArray(script) || typeof script === 'function';
}

function isPaced(reply: ScriptedReply): reply is Exclude<ScriptedReply, string> {
  return isRecord(reply) && ('chunks' in reply || 'delayMs' in reply);
}

async function pace(
  { chunks, delayMs, ...rest }: Exclude<ScriptedReply, string>,
  call: ModelCall,
): Promise<ModelResponse> {
  const text = chunks?.join('');
  const response = isFailure(rest) ? undefined : responseTo({ text, ...rest });
  if (chunks && response && textOf(response.parts) !== text)
    throw new AgentError('invalid_input', 'The chunks of a reply are its text. Leave `text` and `parts` out.');
  for (const chunk of chunks?.length ? chunks : ['']) {
    if (delayMs) await sleep(delayMs, call.signal);
    if (chunk) call.onText?.(chunk);
  }
  return response ?? responseTo(rest);
}

function sleep(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const abort = (): void => {
      clearTimeout(timer);
      reject(signal.reason);
    };
    const timer = setTimeout(() => {
      signal.removeEventListener('abort', abort);
      resolve();
    }, ms);
    signal.addEventListener('abort', abort, { once: true });
  });
}

function ranOut({ agent, contents }: ModelRequest, lines: Lines | undefined, agents?: Iterable<string>): AgentError {
  const parts = contents.at(-1)?.parts ?? [];
  const tools = parts.flatMap(({ functionResponse }) => functionResponse?.name ?? []);
  const after = tools.length ? `the result of ${listed(tools)}` : JSON.stringify(textOf(parts).slice(0, 80));
  let why = 'Its function returned nothing';
  if (!lines) why = `It has replies for ${listed(agents ?? [])}`;
  else if (typeof lines !== 'function')
    why = `It had ${lines.length}${agents ? ' for this agent' : ''}. Add one, or find out why the model is called`;
  return new AgentError('invalid_input', `The script has no reply for "${agent}", asked after ${after}. ${why}.`);
}
