import { placeholdersIn } from '../../../core/template.ts';
import { largestFirst } from '../../lists.ts';
import { counted } from '../../wording.ts';
import { type Finder, type Finding, type Saving, total } from '../finding.ts';
import { literal, property, quoted, templateLiteral } from '../literals.ts';
import type { PastCall } from '../past-call.ts';
import { estimateTokens } from '../tokens.ts';

/** Providers cache no shorter prefix, and some need a longer one. */
const LEAST_CACHED = 1024;
const LEAST = { misses: 3, share: 0.5 };
const NEEDS_CACHE =
  'The saving holds if the provider caches prompts of this size, and the calls come minutes apart at most.';

/** What is known of the parts of an instruction that stay the same. */
interface SteadyText {
  /** The tokens before the first change. */
  head: number;
  /** The tokens that never change, wherever they stand. */
  all: number;
  /** The state keys that it is filled from. */
  keys: string[];
}

function steadyTextOf(calls: readonly PastCall[], template: unknown): SteadyText {
  const slots = typeof template === 'string' ? placeholdersIn(template) : [];
  const keys = [...new Set(slots.map(({ key }) => key))];
  if (typeof template === 'string' && slots[0])
    return { head: estimateTokens(template.slice(0, slots[0].index)), all: estimateTokens(template), keys };
  const [first = '', ...others] = new Set(calls.flatMap(({ request }) => request.instruction ?? []));
  let [head, tail] = [first.length, first.length];
  for (const other of others) {
    let [start, end] = [0, 0];
    while (start < head && first[start] === other[start]) start++;
    while (end < tail && first.at(-1 - end) === other.at(-1 - end)) end++;
    [head, tail] = [start, end];
  }
  const steady = first.slice(0, head) + first.slice(Math.max(head, first.length - tail));
  return { head: estimateTokens(first.slice(0, head)), all: estimateTokens(steady), keys };
}

/** `tokens` move to the cached price, and `more` are sent in addition at that price. */
function cacheSaving({ price }: PastCall, tokens: number, more = 0): Saving {
  // A price with no rate for cached input does not say what a cache would save.
  const cost =
    price?.cached === undefined ? undefined : (tokens * (price.input - price.cached) - more * price.cached) / 1e6;
  return { modelCalls: 0, tokens, cost, isEstimate: true };
}

/** The tokens that a cache has served, or has been able to serve, of a request that starts with `steady` tokens. */
function servedTokens({ usage }: PastCall, steady: number): number {
  return Math.max(usage.cachedTokens, steady >= LEAST_CACHED ? steady : 0);
}

function changingInstruction(calls: readonly PastCall[], agent: string, template: unknown): Omit<Finding, 'agent'>[] {
  const steady = steadyTextOf(calls, template);
  const seen = new Set<string | undefined>();
  const misses = calls.flatMap((call) => {
    const { prefix, extends: earlier } = call.request;
    const isNew = seen.size > 0 && !seen.has(prefix);
    seen.add(prefix);
    if (prefix === undefined || !(earlier ? earlier.request.prefix !== prefix : isNew)) return [];
    const reusable = Math.min(earlier?.usage.inputTokens ?? steady.all, call.usage.inputTokens);
    const lost = reusable - servedTokens(call, steady.head);
    return lost >= LEAST_CACHED ? cacheSaving(call, lost) : [];
  });
  const runs = calls.filter((call) => !call.previous && call.usage.inputTokens >= LEAST_CACHED);
  if (misses.length < Math.max(LEAST.misses, LEAST.share * runs.length)) return [];
  const { keys } = steady;
  const values = keys.flatMap((key, at) => [
    `${at ? '\n' : ''}${key}: `,
    { code: `JSON.stringify(state${property(key)})` },
  ]);
  const [taken, text] = keys.length
    ? [keys.map((key) => `{${key}}`).join(', '), templateLiteral(values)]
    : ['what changes', 'whatChanges(state)'];
  return [
    {
      kind: 'changing-prefix',
      title: `The instruction or the tools of ${quoted(agent)} keep changing, so the prompt cache misses.`,
      evidence: [
        `They took ${seen.size} forms, which spoilt the cache for ${misses.length} of ${counted(calls.length, 'call')}.`,
        NEEDS_CACHE,
      ],
      lines: [
        {
          where: `to the agent ${literal(agent)}, and take ${taken} out of its instruction`,
          code: `beforeModel: [({ request, state }) => void request.contents.push({ role: 'user', parts: [{ text: ${text} }] })]`,
        },
      ],
      saving: total(misses),
      changedTurns: [],
    },
  ];
}

function slidingWindow(calls: readonly PastCall[], agent: string): Omit<Finding, 'agent'>[] {
  const runs = calls.filter(({ previous, request }) => !previous && request.earlierTurns > 0);
  const [[turns, slid] = ['0', []]] = largestFirst(runs, ({ request }) =>
    request.hasSlid ? String(request.earlierTurns) : undefined,
  );
  const window = Number(turns);
  const step = Math.max(2, window);
  // The window is widened by the step, so that no turn is sent less than it is now.
  // With a step, one turn in `step` misses as now. The others send a longer history, of which only the last turn is new.
  const misses = slid.flatMap((call) => {
    const { inputTokens } = call.usage;
    const perTurn = (inputTokens - call.request.prefixTokens) / window;
    const lost = inputTokens - perTurn - servedTokens(call, call.request.prefixTokens);
    const share = (step - 1) / step;
    return lost >= LEAST_CACHED ? cacheSaving(call, share * lost, (share * perTurn * step) / 2) : [];
  });
  const full = runs.filter(({ request }) => request.earlierTurns >= window);
  if (misses.length < LEAST.misses || misses.length <= LEAST.share * full.length) return [];
  return [
    {
      kind: 'changing-prefix',
      title: `The history window of ${quoted(agent)} moves on every turn, so the prompt cache misses.`,
      evidence: [`It dropped its oldest turn in ${slid.length} of ${counted(runs.length, 'run')}.`, NEEDS_CACHE],
      lines: [
        {
          where: `to the agent ${literal(agent)}, in place of its history`,
          code: `history: { window: ${window + step - 1}, step: ${step} }`,
        },
      ],
      saving: total(misses),
      changedTurns: [],
    },
  ];
}

/** Requests whose start keeps changing, so that a provider's prompt cache cannot serve the rest. */
export const changingPrefix: Finder = (calls, { agent, agents }) =>
  [...changingInstruction(calls, agent, agents.get(agent)?.instruction), ...slidingWindow(calls, agent)].filter(
    ({ saving }) => saving.cost === undefined || saving.cost > 0,
  );
