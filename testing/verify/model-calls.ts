import { nameOf } from '../../core/definition.ts';
import { listed } from '../../core/error.ts';
import type { ExploredFlow } from './explore-flow.ts';
import type { MachineGraph, ModelCallSite, PathFact, StartedActor } from './graph.ts';
import { heaviestPath, heaviestSmoothPath } from './heaviest-path.ts';
import type { CallSizes } from './properties.ts';
import type { CallCosts, CallCounts } from './report.ts';

const DEFAULT_SIZES = { inputTokens: 10_000, outputTokens: 2000 };

/** Which paths a figure is taken over. */
type Outlook = 'expected' | 'withoutRetries' | 'max';

/** How many model calls a turn makes if nothing goes wrong, and how many it can make. `budget` caps each figure. */
export function countCalls(flow: ExploredFlow, budget: number): CallCounts {
  const { callSites, isIncomplete } = flow;
  const count = (outlook: Outlook, agent?: string): number =>
    isIncomplete && outlook !== 'expected' ? Number.POSITIVE_INFINITY : total(flow, outlook, () => 1, budget, agent);
  const capped = (outlook: Outlook, agent?: string): number => Math.min(count(outlook, agent), budget);
  const agents = [...new Set(callSites.map(({ agent }) => agent))].map((agent) => [
    agent,
    { expected: capped('expected', agent), withoutRetries: capped('withoutRetries', agent), max: capped('max', agent) },
  ]);
  const max = count('max');
  return {
    expectedModelCalls: capped('expected'),
    maxWithoutRetries: capped('withoutRetries'),
    maxModelCalls: Math.min(max, budget),
    boundBy: max > budget ? 'budget' : 'structure',
    byAgent: Object.fromEntries(agents),
  };
}

/** What those calls cost. There is no figure unless every model has a price. What it assumes is added to the flow's assumptions. */
export function priceCalls(flow: ExploredFlow, budget: number, sizes: CallSizes = {}): CallCosts {
  const { callSites, isIncomplete, assumptions } = flow;
  const unpriced = callSites.filter(({ price }) => !price);
  if (unpriced.length && unpriced.length < callSites.length) {
    const models = listed(new Set(unpriced.map(({ model }) => model)));
    assumptions.add(`No cost is given, because there is no price for ${models}.`);
  }
  if (isIncomplete || unpriced.length) return {};

  const { inputTokens = DEFAULT_SIZES.inputTokens } = sizes;
  const outputOf = ({ maxOutputTokens }: ModelCallSite): number =>
    sizes.outputTokens ?? maxOutputTokens ?? DEFAULT_SIZES.outputTokens;
  const costOf = (site: ModelCallSite): number => {
    const { input = 0, cacheWrite = 0, output = 0 } = site.price ?? {};
    return (inputTokens * Math.max(input, cacheWrite) + outputOf(site) * output) / 1_000_000;
  };
  if (callSites.length) {
    const outputs = [...new Set(callSites.map(outputOf))].sort((a, b) => a - b).join(' or ');
    assumptions.add(
      `A model call reads ${inputTokens} tokens, none from a cache, and writes ${outputs}. Set others in \`sizes\`.`,
    );
  }
  const dearest = callSites.reduce((most, site) => Math.max(most, costOf(site)), 0);
  const cap = budget * dearest;
  const capped = (outlook: Outlook): number => Math.min(total(flow, outlook, costOf, cap), cap);
  return { expectedCost: capped('expected'), maxCostWithoutRetries: capped('withoutRetries'), maxCost: capped('max') };
}

/** The weight of the heaviest path through a flow. It may be infinite once it is over `cap`. With `agent`, only that agent's calls count. */
function total(
  { root, solved }: ExploredFlow,
  outlook: Outlook,
  weightOf: (site: ModelCallSite) => number,
  cap: number,
  agent?: string,
): number {
  const isExpected = outlook === 'expected';
  const known = new Map<MachineGraph, number>();
  const call: PathFact = agent ? `ask ${agent}` : 'model';
  const counts = (site: ModelCallSite): boolean =>
    (agent ?? site.agent) === site.agent && (!isExpected || !site.isSummary);

  function weigh({ callSite, graph, copies }: StartedActor): number {
    if (callSite) return counts(callSite) ? weightOf(callSite) : 0;
    return graph?.facts.has(call) ? heaviestIn(graph) * (copies?.[isExpected ? 'expected' : 'most'] ?? 1) : 0;
  }

  function heaviestIn(graph: MachineGraph): number {
    return known.getOrInsertComputed(graph, () => {
      if (isExpected) return heaviestSmoothPath(graph, weigh);
      const weighsOwnCalls = !agent || agent === nameOf(graph.machine);
      return heaviestPath(graph, { weigh, hasRetries: outlook === 'max', weighsOwnCalls, cap, solved });
    });
  }
  return heaviestIn(root);
}
