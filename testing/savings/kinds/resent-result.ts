import { groupsOf } from '../../lists.ts';
import { counted } from '../../wording.ts';
import { changedTurn, type Finder, type Saving, total } from '../finding.ts';
import { literal, quoted } from '../literals.ts';
import { answerOf, callsFrom, type PastCall } from '../past-call.ts';

const LEAST_CALLS = 3;
/** A result that more than this share of the later turns quote is needed. */
const MOST_QUOTED = 0.25;

/** The tokens are priced as the call's input was on average, since a prompt cache may have served them. */
function savingIn({ usage: { inputTokens, cachedTokens }, price }: PastCall, size: number): Saving {
  const tokens = Math.min(size, inputTokens);
  const cachedShare = cachedTokens / inputTokens;
  const rate = price && (1 - cachedShare) * price.input + cachedShare * (price.cached ?? price.input);
  return { modelCalls: 0, tokens, cost: rate === undefined ? undefined : (tokens * rate) / 1e6, isEstimate: true };
}

/** A large result of a tool that is sent again in later turns, which make little use of it. */
export const resentResult: Finder = (calls, { agent }) => {
  const loads = calls.flatMap((call) => [...call.request.carries].map(([tool, size]) => ({ call, tool, size })));
  return [...groupsOf(loads, ({ tool }) => tool)].flatMap(([tool, group]) => {
    const turns = new Set(group.map(({ call }) => call.turn));
    const quoting = new Map(group.flatMap(({ call }) => (call.quotes.includes(tool) ? [[call.turn, call]] : [])));
    if (group.length < LEAST_CALLS || quoting.size > MOST_QUOTED * turns.size) return [];
    const saving = total(group.map(({ call, size }) => savingIn(call, size)));
    return {
      kind: 'resent-result',
      title: `${quoted(agent)} is sent large results of ${quoted(tool)} again in later turns.`,
      evidence: [
        `They added about ${counted(saving.tokens / group.length, 'token')} to each of ${counted(group.length, 'call')}.`,
        `The reply quoted them in ${quoting.size} of those ${counted(turns.size, 'turn')}.`,
      ],
      lines: [
        {
          where: `to the agent ${literal(agent)}, before any cache()`,
          code: `beforeModel: [forgetResults(${literal(tool)})]`,
        },
      ],
      saving,
      changedTurns: [...quoting].map(([turn, call]) => changedTurn(turn, answerOf(callsFrom(call)))),
    };
  });
};
