import type { AnyStateMachine } from 'xstate';
import { isMachine } from '../../core/definition.ts';
import { AgentError, demand } from '../../core/error.ts';
import { rootOf } from '../../runner/root.ts';
import type { Runner } from '../../runner/runner.ts';
import { limitsOf } from '../../runner/settings.ts';
import { EXPECT } from './expectations.ts';
import { exploreFlow } from './explore-flow.ts';
import type { Flaw } from './flaws.ts';
import type { MachineGraph, PathFact } from './graph.ts';
import { countCalls, priceCalls } from './model-calls.ts';
import { brokenProperties, demandProperties, type Properties } from './properties.ts';
import { type Counterexample, type Report, violationOf } from './report.ts';
import { shortestPath } from './shortest-path.ts';
import { checkKeys } from './state-keys.ts';

/**
 * Explores every path that one turn of a flow can take, with its models, tools and callbacks free to do anything. None
 * of them is called. A runner is judged under its limits, and a machine under the default ones.
 */
export async function verify(
  subject: AnyStateMachine | Pick<Runner, 'flow' | 'options'>,
  properties: Properties = {},
): Promise<Report> {
  const { flow, options = {} } = isMachine(subject) ? { flow: subject, options: {} } : { ...subject };
  demand(isMachine(flow), 'verify needs an agent, a workflow, an XState machine or a runner.');
  demandProperties(flow, properties);
  const budget = limitsOf(options).modelCalls;
  const explored = exploreFlow(flow, properties, budget);
  const { root, flaws, assumptions, gaveUp } = explored;
  const isComplete = !gaveUp.size;
  const keys = checkKeys(root, properties.given ?? []);
  const violations = [
    ...scopesWithNothingToEnd(flow),
    ...[...flaws].flatMap(([fact, flaw]) => counterexampleOf(root, fact, flaw, isComplete)),
    ...keys.findings,
    ...brokenProperties(root, properties, isComplete),
  ].map((counterexample) => violationOf(counterexample, keys.state));
  const costs = priceCalls(explored, budget, properties.sizes);
  return {
    ok: isComplete && !violations.length,
    ...countCalls(explored, budget),
    ...costs,
    violations,
    assumptions: [...assumptions, ...keys.assumptions],
    gaveUp: [...gaveUp],
  };
}

/** An ending for a loop or sequence that is not there. Such a flow is refused before it starts, so the path is empty. */
function scopesWithNothingToEnd(flow: AnyStateMachine): Counterexample[] {
  try {
    rootOf(flow);
    return [];
  } catch (error) {
    if (!(error instanceof AgentError && error.code === 'invalid_scope')) throw error;
    return [{ property: 'scopesExist', message: error.message, path: [], expectation: EXPECT.noError }];
  }
}

/** `fact` marks the edges on which the flaw happens. Without `isComplete`, finding no way to a state proves nothing. */
function counterexampleOf(root: MachineGraph, fact: PathFact, flaw: Flaw, isComplete: boolean): Counterexample[] {
  const { property, message, edge, goesOn, expectation } = flaw;
  if (!edge) return isComplete ? [{ property, message, path: [] }] : [];
  const path = shortestPath(root, fact);
  if (!path) return [];
  const toCall = (goesOn && shortestPath(goesOn, 'model')) ?? [];
  return [{ property, message, path: [...path, ...toCall], expectation }];
}
