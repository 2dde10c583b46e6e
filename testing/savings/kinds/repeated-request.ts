import { largestFirst } from '../../lists.ts';
import { counted } from '../../wording.ts';
import { changedTurn, type Finder, savingOf } from '../finding.ts';
import { literal, quoted } from '../literals.ts';
import { type PastCall, routerOf } from '../past-call.ts';

/** Fewer repeats than this share of an agent's calls are chance. */
const LEAST_SHARE = 0.05;

function replyOf({ gave, text, calls }: PastCall): string {
  if (gave === 'unstored') return '(not stored)';
  return [text, ...calls.map(({ name, args }) => `${name}(${JSON.stringify(args)})`)].join(' ').trim();
}

/** A request that was made before, word for word. */
export const repeatedRequest: Finder = (calls, { agent }) => {
  const groups = largestFirst(calls, ({ gave, request }) => (gave === 'invalid' ? undefined : request.key));
  const repeats = groups.flatMap(([, [first, ...later]]) => later.map((call) => ({ call, first })));
  const [commonest = []] = groups.map(([, group]) => group);
  if (!commonest[1] || repeats.length < LEAST_SHARE * calls.length) return [];
  const router = routerOf(calls);
  return [
    {
      kind: 'repeated-request',
      title: `${quoted(agent)} makes requests that it has made before.`,
      evidence: [
        `${repeats.length} of its ${counted(calls.length, 'call')} repeated an earlier request.`,
        `The commonest, for ${quoted(commonest[1].turn.message)}, was made ${commonest.length} times.`,
      ],
      lines: [
        router
          ? { where: `around the router ${literal(router)}`, code: 'withCallbacks(flow, { beforeModel: [cache()] })' }
          : { where: `to the agent ${literal(agent)}, after its other rules`, code: 'beforeModel: [cache()]' },
      ],
      saving: savingOf(repeats.map(({ call }) => call)),
      changedTurns: repeats
        .filter(({ call, first }) => replyOf(call) !== replyOf(first) || call.digest !== first.digest)
        .map(({ call, first }) => changedTurn(call.turn, replyOf(call), replyOf(first))),
    },
  ];
};
