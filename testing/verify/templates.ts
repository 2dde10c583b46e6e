import { definitionOf, machinesIn } from '../../core/definition.ts';
import type { State } from '../../core/state.ts';
import { type Options, sampleFor } from './effects.ts';
import { type Fact, type Graph, WRITES_ANY } from './graph.ts';
import { EXPECT, type Finding } from './report.ts';
import { hasPath, shortestPath } from './search.ts';

export interface Reads {
  findings: Finding[];
  assumptions: string[];
  /** Samples for the keys that the flow does not surely write, so that a printed test gets past their readers. */
  state: State;
}

/**
 * Checks the keys that templates and `fanOut` need. One that is declared to be written on every path is proved; one
 * that nothing can have written when it is first needed is a violation; what lies between is an assumption.
 */
export function checkReads(root: Graph, given: readonly string[]): Reads {
  const definitions = new Map(
    machinesIn(root.machine)
      .flatMap((machine) => definitionOf(machine) ?? [])
      .flatMap((definition) => (definition.kind === 'toolCall' ? [] : [[definition.name, definition] as const])),
  );
  const state: Record<string, unknown> = {};
  const reads: Reads = { findings: [], assumptions: [], state };
  for (const goal of root.facts) {
    const [, reader, key] = /^read (\S+) (.*)$/s.exec(goal) ?? [];
    if (reader === undefined || key === undefined) continue;
    const write: Fact = `write ${key}`;
    if (!hasPath(root, { goal, without: [write] })) continue;

    const { options, stateShape = definitionOf(root.machine)?.stateShape } = definitions.get(reader) ?? {};
    const schema = stateShape && Object.hasOwn(stateShape, key) ? stateShape[key] : undefined;
    state[key] = schema ? sampleFor(schema) : (options as Options).over === key ? ['x'] : (state[key] ?? 'x');
    if (given.includes(key)) continue;
    // Typed state refuses a tool's write to a key that it does not have.
    const writers = stateShape && !schema ? [write] : [write, WRITES_ANY];
    if (hasPath(root, { goal, after: writers })) {
      const doubt = 'on some paths only a tool, step or callback, or nothing, can have written it';
      reads.assumptions.push(`State key "${key}" is set when "${reader}" needs it: ${doubt}.`);
    } else if (/^(?:user|app):/.test(key)) {
      reads.assumptions.push(`State key "${key}", which "${reader}" needs, was set outside this turn.`);
    } else {
      reads.findings.push({
        property: 'keysWritten',
        message: `"${reader}" needs state key "${key}", which nothing can have written by then. Write it first, or if the caller sets it, list it in \`given\`.`,
        path: shortestPath(root, { goal, without: writers }) ?? [],
        expectation: EXPECT.noError,
        unset: key,
      });
    }
  }
  return reads;
}
