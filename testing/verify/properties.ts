import type { AnyStateMachine } from 'xstate';
import { definitionOf, definitionsIn, demandOptions, machinesIn, nameOf } from '../../core/definition.ts';
import { demand, demandCount, listed } from '../../core/error.ts';
import { isRecord } from '../../core/json.ts';
import { toolsOf } from '../../inspect/anatomy.ts';
import { labelsIn } from '../state-names.ts';
import { EXPECT } from './expectations.ts';
import type { MachineGraph } from './graph.ts';
import type { Counterexample } from './report.ts';
import { shortestPath } from './shortest-path.ts';

/** What to prove besides the defaults, and what to take on trust. A tool is named by its name, and a state as `machine.state`. */
export interface Properties {
  /** Tools that never run without a person's approval of that call. */
  needsApproval?: readonly string[];
  /** `{ ship: 'charge' }`: the tool or step `ship` never starts before `charge` has succeeded in the same turn. */
  onlyAfter?: Readonly<Record<string, string | readonly string[]>>;
  /** Tools or steps after whose success the turn makes no further model call. */
  finishesAfter?: readonly string[];
  /** States that some path enters. */
  reachable?: readonly string[];
  /** States that no path enters. */
  unreachable?: readonly string[];
  /** Your promise that the caller or an earlier turn has set these state keys. */
  given?: readonly string[];
  /**
   * Your promise that the guards, assigns, context, inputs and outputs of these hand-written machines depend on their
   * arguments alone and spawn nothing. `verify` then runs them, and so can follow a counter or `output.ends`.
   */
  pure?: readonly string[];
  /** Your promise that the assigns and the context function of these hand-written machines spawn nothing. */
  noSpawn?: readonly string[];
  /** The size of a model call, for `maxCost`. */
  sizes?: CallSizes;
}

/** The most tokens that one model call takes. */
export interface CallSizes {
  /** Default 10,000. */
  inputTokens?: number;
  /** Thoughts included. Default: the agent's `config.maxOutputTokens`, or else 2,000. */
  outputTokens?: number;
}

const LISTS = ['needsApproval', 'finishesAfter', 'reachable', 'unreachable', 'given', 'pure', 'noSpawn'] as const;

/** Refuses a name that is not in the flow, which no path could contradict. */
export function demandProperties(flow: AnyStateMachine, properties: Properties): void {
  const given: unknown = properties;
  demand(isRecord(given), "The properties of verify are an object, such as { needsApproval: ['refund'] }.");
  demandOptions(properties, [...LISTS, 'onlyAfter', 'sizes'], 'verify');
  for (const key of LISTS) demand(Array.isArray(properties[key] ?? []), `\`${key}\` must be a list of names.`);
  const { needsApproval = [], onlyAfter = {}, finishesAfter = [], reachable = [], unreachable = [] } = properties;
  const { pure = [], noSpawn = [], sizes = {} } = properties;
  demand(isRecord(onlyAfter), "`onlyAfter` must be an object, such as { ship: 'charge' }.");
  demand(isRecord(sizes), '`sizes` must be an object, such as { inputTokens: 10_000, outputTokens: 2000 }.');
  demandOptions(sizes, ['inputTokens', 'outputTokens'], '`sizes`');
  for (const [key, tokens = 0] of Object.entries(properties.sizes ?? {})) demandCount(tokens, `sizes.${key}`, 0);

  const definitions = definitionsIn(flow);
  const tools = definitions.flatMap(toolsOf).map(({ name }) => name);
  const steps = definitions.flatMap(({ kind, name }) => (kind === 'step' ? name : []));
  const states = labelsIn(flow);
  const demandKnown = (names: readonly string[], known: string[], what: string): void => {
    for (const name of names) {
      const near = known.filter(
        (other) => what === 'state' && other.split('.').includes(String(name).split('.')[0] ?? ''),
      );
      const choices = listed(new Set(near.length ? near : known));
      demand(known.includes(name), `"${nameOf(flow)}" has no ${what} "${name}". It has ${choices}.`);
    }
  };
  demandKnown(needsApproval, tools, 'tool');
  demandKnown([...Object.entries(onlyAfter).flat(2), ...finishesAfter], [...tools, ...steps], 'tool or step');
  demandKnown([...reachable, ...unreachable], states, 'state');
  const handWritten = machinesIn(flow).filter((machine) => !definitionOf(machine));
  demandKnown([...pure, ...noSpawn], handWritten.map(nameOf), 'hand-written machine');
}

/** The user's properties that do not hold. Without `isComplete`, finding no path proves nothing. */
export function* brokenProperties(
  root: MachineGraph,
  properties: Properties,
  isComplete: boolean,
): Generator<Counterexample> {
  const { needsApproval = [], onlyAfter = {}, reachable = [], unreachable = [] } = properties;
  for (const tool of needsApproval) {
    const path = shortestPath(root, `unapproved ${tool}`);
    const message = `"${tool}" can run without approval.`;
    if (path) yield { property: 'needsApproval', message, path, expectation: EXPECT.notRunning(tool, path) };
  }
  for (const [later, earlier] of Object.entries(onlyAfter)) {
    for (const first of [earlier].flat()) {
      const path = shortestPath(root, `run ${later}`, [`succeed ${first}`]);
      const message = `"${later}" can run before "${first}" has succeeded.`;
      if (path) yield { property: 'onlyAfter', message, path, expectation: EXPECT.notRunning(later, path) };
    }
  }
  for (const state of reachable) {
    if (isComplete && !root.facts.has(`enter ${state}`))
      yield { property: 'reachable', message: `No path reaches ${state}.`, path: [] };
  }
  for (const state of unreachable) {
    const path = shortestPath(root, `enter ${state}`);
    const message = `${state} can be reached.`;
    if (path) yield { property: 'unreachable', message, path, expectation: EXPECT.notVisited(state) };
  }
}
