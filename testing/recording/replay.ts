import { dequal } from 'dequal';
import { AgentError, listed, revived } from '../../core/error.ts';
import type { Content } from '../../core/message.ts';
import type { Model, ModelRequest } from '../../core/model.ts';
import { comparable } from './comparable.ts';
import { differences, formatDifferences } from './difference.ts';
import { pathOf, type RecordedCall, readCalls, type Span } from './file.ts';
import { hiding } from './secrets.ts';

/** A model that answers from a recording. */
export interface ReplayedModel extends Model {
  /** The recorded requests that have not been made. */
  readonly unused: ModelRequest[];
}

/**
 * A model that answers from the file of `recordModel`. Each recorded call answers one equal request, in any order. Any
 * other request fails the run, with its difference from the nearest one. It needs Node.
 */
export function replayModel(file: string | URL): ReplayedModel {
  const path = pathOf(file);
  const calls = readCalls(path);
  const left = new Set(calls);
  const find = (request: ModelRequest): RecordedCall | undefined =>
    left.values().find((call) => isSame(call.request, request));
  /** The moments of the recording at which a call began or ended, and which the replay has not come to. */
  const ahead = new Set(calls.flatMap(({ span = [] }) => span));

  /**
   * Holds a reply until the calls that began or ended during it have done so again. They may never be made, so it waits
   * no longer than the recorded call took.
   */
  async function inOrder([start, end]: Span, signal: AbortSignal): Promise<void> {
    ahead.delete(start);
    const isOvertaken = (): boolean => ahead.values().some((moment) => moment > start && moment < end);
    const { setTimeout: sleep } = process.getBuiltinModule('node:timers/promises');
    for (let left = end - start; left > 0 && !signal.aborted; left--) {
      const isDue = !isOvertaken();
      // It sleeps even when it is due, so that the calls which the previous reply leads to are made first.
      await sleep(1);
      if (isDue) break;
    }
    ahead.delete(end);
  }

  return {
    name: calls.every(({ model }) => model === calls[0]?.model) ? (calls[0]?.model ?? 'replay') : 'replay',
    // One model answers for all that recorded here, so it has a price only if they had the same.
    price: calls.every(({ price }) => dequal(price, calls[0]?.price)) ? calls[0]?.price : undefined,
    get unused() {
      return [...left].map(({ request }) => request);
    },
    async generate(asked, call) {
      const request = comparable(asked);
      const found = find(request);
      if (!found) throw mismatch(path, request, calls, left);
      left.delete(found);
      const { chunks = [], response, error, span } = found;
      if (span) await inOrder(span, call.signal);
      for (const chunk of chunks) {
        if (typeof chunk === 'string') call.onText?.(chunk);
        else call.onText?.(chunk.thought, true);
      }
      if (response) return response;
      // The retry has been recorded, so there is nothing to wait for.
      if (error) throw revived(find(request) ? { ...error, retryAfterMs: 0 } : error);
      const { signal } = call;
      signal.throwIfAborted();
      return new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
    },
  };
}

/** For a recorded message, the latest one that was found to equal it. Both come again in each later request. */
const equals = new WeakMap<Content, Content>();

function isSame({ contents, ...recorded }: ModelRequest, { contents: now, ...request }: ModelRequest): boolean {
  if (recorded.agent !== request.agent || contents.length !== now.length) return false;
  for (const [at, content] of contents.entries()) {
    const other = now[at];
    if (equals.get(content) === other) continue;
    if (!other || differences(content, other).length) return false;
    equals.set(content, other);
  }
  return !differences(recorded, request).length;
}

/** The error for a request that was not recorded. Its code is not a model's, so that no retry or fallback hides it. */
function mismatch(path: string, request: ModelRequest, calls: RecordedCall[], left: Set<RecordedCall>): AgentError {
  const { agent } = request;
  // The message goes into logs, so it shows no more than a recording would.
  const shown = hiding(request, [])(request);
  const distance = (call: RecordedCall): number =>
    differences(call.request, request).reduce((sum, { recorded, now }) => sum + (recorded && now ? 1 : 3), 0);
  const own = calls.filter((call) => call.request.agent === agent);
  const unused = own.filter((call) => left.has(call));
  const [nearest] = (unused.length ? unused : own).sort((a, b) => distance(a) - distance(b));
  let problem = `has no call by "${agent}". It has calls by ${listed(new Set(calls.map((call) => call.request.agent)))}.`;
  if (own.some((call) => !distance(call)))
    problem = `has this request of "${agent}", but it has been made more often than it was recorded.`;
  else if (nearest) {
    const changes = formatDifferences(differences(nearest.request, shown));
    problem = `does not have this request of "${agent}". It differs from the nearest (- recorded, + now):\n${changes}`;
  }
  return new AgentError('invalid_input', `The recording ${path} ${problem}\nIf the change is meant, record it again.`);
}
