import type { AnyStateMachine } from 'xstate';
import { definitionsIn, demandOptions, nameOf } from '../../core/definition.ts';
import { demand, listed } from '../../core/error.ts';
import { isRecord } from '../../core/json.ts';
import { toolsOf } from '../../inspect/anatomy.ts';
import { labelsIn } from '../trail.ts';
import type { Graph } from './graph.ts';
import { EXPECT, type Finding } from './report.ts';
import { shortestPath } from './search.ts';

/** What to prove besides the defaults. A tool is named by its name, and a state as `machine.state`. */
export interface Properties {
  /** Tools that never run without a person's approval of that call. */
  needsApproval?: readonly string[];
  /** `{ ship: 'charge' }`: the tool or step `ship` never starts before `charge` has succeeded in the same turn. */
  onlyAfter?: Readonly<Record<string, string | readonly string[]>>;
  reachable?: readonly string[];
  unreachable?: readonly string[];
  /** The state keys that the caller or an earlier turn has set. */
  given?: readonly string[];
}

const LISTS = ['needsApproval', 'reachable', 'unreachable', 'given'] as const;

/** Refuses a name that is not in the flow, which no path could contradict. */
export function demandProperties(flow: AnyStateMachine, properties: Properties): void {
  demand(isRecord(properties), "The properties of verify are an object, such as { needsApproval: ['refund'] }.");
  demandOptions(properties, [...LISTS, 'onlyAfter'], 'verify');
  for (const key of LISTS) demand(Array.isArray(properties[key] ?? []), `\`${key}\` must be a list of names.`);
  const { needsApproval = [], onlyAfter = {}, reachable = [], unreachable = [] } = properties as Properties;
  demand(isRecord(onlyAfter), "`onlyAfter` must be an object, such as { ship: 'charge' }.");

  const definitions = definitionsIn(flow);
  const tools = definitions.flatMap(toolsOf).map(({ name }) => name);
  const steps = definitions.flatMap(({ kind, name }) => (kind === 'step' ? name : []));
  const states = labelsIn(flow);
  const demandKnown = (names: readonly string[], known: string[], what: string): void => {
    for (const name of names) {
      const near = known.filter(
        (other) => what === 'state' && other.split('.').includes(String(name).split('.')[0] as string),
      );
      const choices = listed(new Set(near.length ? near : known));
      demand(known.includes(name), `"${nameOf(flow)}" has no ${what} "${name}". It has ${choices}.`);
    }
  };
  demandKnown(needsApproval, tools, 'tool');
  demandKnown(Object.entries(onlyAfter).flat(2) as string[], [...tools, ...steps], 'tool or step');
  demandKnown([...reachable, ...unreachable], states, 'state');
}

/** The user's properties that do not hold. Without `isComplete`, finding no path proves nothing. */
export function* brokenProperties(root: Graph, properties: Properties, isComplete: boolean): Generator<Finding> {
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
