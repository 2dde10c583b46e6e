import { callKey } from '../core/digest.ts';
import { sameJson } from '../core/json.ts';
import { callsIn, type Message } from '../core/message.ts';
import type { Call } from '../core/reply.ts';
import type { Place } from './place.ts';

/** Whether the agent's last two rounds were these same calls, with the same results. */
export function isThirdRepeat(
  { branch: { messages }, name }: Place,
  calls: readonly Call[],
  mayPoll: ReadonlySet<string>,
): boolean {
  return (
    hasSameCalls(messages.at(-4), name, calls) &&
    hasSameCalls(messages.at(-2), name, calls) &&
    !calls.every((call) => mayPoll.has(call.name)) &&
    sameJson(resultsIn(messages.at(-1)), resultsIn(messages.at(-3)))
  );
}

function hasSameCalls(message: Message | undefined, author: string, calls: readonly Call[]): boolean {
  if (message?.author !== author) return false;
  const earlier = callsIn(message.parts);
  return (
    earlier.length === calls.length &&
    calls.every(({ name, args }) => earlier.some((one) => one.name === name && sameJson(one.args, args)))
  );
}

function resultsIn(message: Message | undefined): string[] {
  const parts = message?.parts ?? [];
  return parts.map(({ functionResponse: one }) => callKey(one?.name ?? '', [one?.response, one?.parts])).sort();
}
