import { AgentError } from '../../core/error.ts';
import { isRecord } from '../../core/json.ts';
import { isIn, missedInOrder } from '../state-names.ts';
import { counted, dollars, shown } from '../wording.ts';
import type { Expectations, PlayedTurn, Score } from './case.ts';
import { rouge1 } from './rouge.ts';
import { trajectory } from './trajectory.ts';

type BuiltIn = Exclude<keyof Expectations, 'toolOrder' | 'rubric' | 'check'>;
/** A field of `expect` that is present. */
type Expected<Name extends BuiltIn> = Expectations[Name] & (NonNullable<unknown> | null);

const DIFFERENCES_SHOWN = 5;

/** The scorers that need no model. Each is named after the field of `expect` that it checks. */
const SCORERS: { [Name in BuiltIn]: (expected: Expected<Name>, turn: PlayedTurn) => Score } = {
  tools(calls, { tools, expect: { toolOrder = 'exact' } }) {
    const expected = calls.map((call) => (typeof call === 'string' ? { name: call } : call));
    return trajectory(expected, tools, toolOrder);
  },

  text(reference, { result: { text } }) {
    // ROUGE finds no words in an empty answer or an emoji, and would score even the right one 0.
    if (text.trim() === reference.trim()) return { score: 1 };
    return wordOverlap(reference, text);
  },

  output: (expected, { result }) => holding(expected, result.output, 'output'),
  state: (expected, { result }) => holding(expected, result.state, 'state'),
  endedBy: (expected, { result }) => holding(expected, result.endedBy, 'endedBy'),
  status: (expected, { result }) => holding(expected, result.status, 'status'),

  visited(states, { visited }) {
    const reason = missedInOrder(visited, states);
    return reason ? { score: 0, reason } : { score: 1 };
  },

  notVisited(states, { visited }) {
    const entered = states.find((state) => visited.some((label) => isIn(label, state)));
    return passIf(!entered, `It entered "${entered}".`);
  },

  maxModelCalls(most, { usage }) {
    const callers = Object.entries(usage.callsByAgent).map(([agent, calls]) => `${calls} by "${agent}"`);
    const reason = `It made ${counted(usage.modelCalls, 'model call')}, and may make ${most}: ${callers.join(', ')}.`;
    return passIf(usage.modelCalls <= most, reason);
  },

  maxCost(most, { usage }) {
    const { cost } = usage;
    if (cost === undefined)
      throw new AgentError(
        'invalid_input',
        'The cost is unknown. Every model that the turn calls needs a `price`, and has to report its tokens.',
      );
    // A sum of floating-point prices may overshoot a limit that it meets exactly.
    return passIf(cost <= most * (1 + 1e-9), `It cost ${dollars(cost)}, and may cost ${dollars(most)}.`);
  },
};

export const BUILT_IN = Object.keys(SCORERS) as BuiltIn[];

/** Gives nothing if the turn does not expect this. */
export function builtInScore<Name extends BuiltIn>(name: Name, turn: PlayedTurn): Score | undefined {
  const expected: Expectations[Name] = turn.expect[name];
  return expected === undefined ? undefined : SCORERS[name](expected, turn);
}

/** ROUGE-1, with both texts and the words in which they differ. */
export function wordOverlap(reference: string, text: string): Score {
  const { score, missing, extra } = rouge1(reference, text);
  const lines = [`- ${shown(reference)}`, `+ ${shown(text)}`];
  if (missing.length) lines.push(`Words missing: ${shown(missing.join(' '), 200)}`);
  if (extra.length) lines.push(`Words added: ${shown(extra.join(' '), 200)}`);
  return { score, reason: lines.join('\n') };
}

function passIf(holds: boolean, reason: string): Score {
  return holds ? { score: 1 } : { score: 0, reason };
}

function holding(expected: unknown, actual: unknown, name: string): Score {
  const found = mismatches(expected, actual, name);
  const more = found.length > DIFFERENCES_SHOWN ? [`and ${found.length - DIFFERENCES_SHOWN} more`] : [];
  return passIf(!found.length, [...found.slice(0, DIFFERENCES_SHOWN), ...more].join('\n'));
}

/** Where `actual` lacks what is expected. An object may have more fields, but a list may not have more items. */
function mismatches(expected: unknown, actual: unknown, path: string): string[] {
  if (isRecord(expected) && isRecord(actual))
    return Object.keys(expected).flatMap((key) => mismatches(expected[key], actual[key], `${path}.${key}`));
  if (Array.isArray(expected) && Array.isArray(actual) && expected.length === actual.length)
    return expected.flatMap((item, at) => mismatches(item, actual[at], `${path}[${at}]`));
  return expected === actual ? [] : [`${path}\n- ${shown(expected)}\n+ ${shown(actual)}`];
}
