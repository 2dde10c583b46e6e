import { dequal } from 'dequal';
import { shown } from '../wording.ts';
import type { ExpectedCall, MadeCall, Score, ToolOrder } from './case.ts';

const ORDERS: Record<ToolOrder, string> = {
  exact: 'exactly these calls',
  'in-order': 'these calls in this order',
  'any-order': 'these calls in any order',
};

/** Scores 1 if the calls are the expected ones and 0 if not, as ADK's `tool_trajectory_avg_score` does for one turn. */
export function trajectory(expected: readonly ExpectedCall[], made: readonly MadeCall[], order: ToolOrder): Score {
  const { missing, others } = order === 'any-order' ? matchAnyOrder(expected, made) : matchInOrder(expected, made);
  if (!missing.length && (order !== 'exact' || !others.length)) return { score: 1 };
  const lines = [
    `Expected ${expected.length ? `${ORDERS[order]}: ${expected.map(({ name }) => name).join(', ')}` : 'no call'}.`,
    `It called ${made.map(({ name }) => name).join(', ') || 'no tool'}.`,
    ...missing.map((call) => `- ${describe(call)}`),
    ...others.map((call) => `+ ${describe(call)}`),
  ];
  return { score: 0, reason: lines.join('\n') };
}

interface Unmatched {
  missing: ExpectedCall[];
  others: MadeCall[];
}

function matchInOrder(expected: readonly ExpectedCall[], made: readonly MadeCall[]): Unmatched {
  const others = [...made];
  let from = 0;
  const missing = expected.filter((wanted) => {
    const at = others.findIndex((call, index) => index >= from && fits(wanted, call));
    if (at < 0) return true;
    others.splice(at, 1);
    from = at;
    return false;
  });
  return { missing, others };
}

function matchAnyOrder(expected: readonly ExpectedCall[], made: readonly MadeCall[]): Unmatched {
  const others = [...made];
  // Calls with arguments choose first, or a bare name might take the only call that fits one of them.
  const missing = expected
    .toSorted((a, b) => Number(!a.args) - Number(!b.args))
    .filter((wanted) => {
      const at = others.findIndex((call) => fits(wanted, call));
      if (at >= 0) others.splice(at, 1);
      return at < 0;
    });
  return { missing, others };
}

function fits({ name, args }: ExpectedCall, call: MadeCall): boolean {
  return name === call.name && (!args || dequal(args, call.args));
}

function describe({ name, args }: ExpectedCall): string {
  return `${name}(${args ? shown(args) : '…'})`;
}
