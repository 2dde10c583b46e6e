import type { MatcherState, SyncMatcherResult } from 'vitest';
import type { AnyStateMachine } from 'xstate';
import { definitionsIn, demandOptions, machinesIn, nameOf } from '../core/definition.ts';
import { AgentError, listed } from '../core/error.ts';
import { isRecord } from '../core/json.ts';
import { type EndedBy, nameOfWait } from '../core/outcome.ts';
import { toolNameOf } from '../inspect/anatomy.ts';
import { describePath } from '../inspect/trace.ts';
import { sum } from './lists.ts';
import { type Run, runs } from './runs.ts';
import { demandKnown, demandState, isIn, missedInOrder } from './state-names.ts';
import { Stepper } from './stepper/index.ts';

interface Subject extends Run {
  stepper?: Stepper;
}

type FlowMatcher<Args extends unknown[]> = (
  this: MatcherState,
  received: unknown,
  ...expected: Args
) => SyncMatcherResult;
type Judgement = [pass: boolean, wanted: string, found: string];

/** What `agentchart/vitest` adds to `expect`. */
export const matchers = {
  toBeIn: matcher(({ stepper, flow }, _, state: string) => {
    if (!stepper) throw new AgentError('invalid_input', 'toBeIn takes a stepper. For a result, use toHaveVisited.');
    const pass = stepper.states.some((label) => isIn(label, state));
    if (!pass) demandState(flow, state);
    return [pass, `be in "${state}"`, `It is in ${listed(stepper.states)}.`];
  }),

  toHaveVisited: matcher(({ trail: { visited }, flow }, { isNot }, ...states: string[]) => {
    if (!states.length) throw new AgentError('invalid_input', 'toHaveVisited needs a state.');
    const seen = states.filter((state) => visited.some((label) => isIn(label, state)));
    for (const state of states) if (!seen.includes(state)) demandState(flow, state);
    if (isNot) return [seen.length > 0, `have visited ${listed(states)}`, `It visited ${listed(seen)}.`];
    const missed = missedInOrder(visited, states);
    return [!missed, `have visited ${listed(states)}`, missed ?? ''];
  }),

  toHaveFired: matcher(({ trail, flow }, _, guard: string) => {
    const fired = new Set(trail.moves.flatMap((move) => move.guard ?? []));
    const declared = machinesIn(flow).flatMap(({ implementations }) => Object.keys(implementations.guards));
    demandKnown(guard, [...declared, ...fired], 'guard');
    return [fired.has(guard), `have fired "${guard}"`, `It fired ${listed(fired)}.`];
  }),

  toHaveCalledTool: matcher(({ trail, flow }, context, tool: string, args?: object) => {
    const actors = machinesIn(flow).flatMap(({ implementations }) => Object.keys(implementations.actors));
    const declared = actors.flatMap((name) => toolNameOf(name) ?? []);
    demandKnown(tool, [...declared, ...trail.tools.map((use) => use.tool)], 'tool');
    const show = (name: string, given?: object): string => `${name}(${given ? shown(context, given) : '…'})`;
    return [
      trail.tools.some((use) => use.tool === tool && has(context, use.args, args ?? {})),
      `have called ${show(tool, args)}`,
      `It called ${trail.tools.map((use) => show(use.tool, use.args)).join(', ') || 'no tool'}.`,
    ];
  }),

  toHaveMadeModelCalls: matcher((subject, _, expected: number | Record<string, number>) => {
    const made = modelCallsOf(subject);
    const total = sum([...made.values()]);
    const each = (counts: [string, number][]): string =>
      counts.map(([agent, count]) => `${count} by "${agent}"`).join(', ');
    const found = `It made ${total}${total ? `: ${each([...made].filter(([, count]) => count))}` : ''}.`;
    if (typeof expected === 'number') return [total === expected, `have made ${expected} model calls`, found];
    const counts = Object.entries(expected);
    for (const [agent] of counts) demandKnown(agent, [...agentsIn(subject.flow), ...made.keys()], 'agent');
    const pass = counts.every(([agent, count]) => (made.get(agent) ?? 0) === count);
    return [pass, `have made these model calls: ${each(counts)}`, found];
  }),

  toHaveEndedBy: matcher(({ result }, context, expected: Partial<EndedBy>) => {
    demandFields(expected, ['agent', 'rule', 'tool'], 'toHaveEndedBy');
    const endedBy = result?.endedBy;
    const found = endedBy ? `It was ended by ${shown(context, endedBy)}.` : 'It has no ending.';
    return [!!endedBy && has(context, endedBy, expected), `have been ended by ${shown(context, expected)}`, found];
  }),

  toBeWaitingFor: matcher(({ stepper, result }, context, expected: object) => {
    demandFields(
      expected,
      ['kind', 'agent', 'name', 'args', 'request', 'question', 'input', 'ms', 'answeredBy', 'events'],
      'toBeWaitingFor',
    );
    const pending = (result?.pending ?? []).map((wait) => ({ ...wait, name: nameOfWait(wait) }));
    const waits = stepper?.effects ?? pending;
    const found = stepper ? '' : `It waits for ${shown(context, result?.pending ?? [])}.`;
    return [waits.some((wait) => has(context, wait, expected)), `be waiting for ${shown(context, expected)}`, found];
  }),
};

function matcher<Args extends unknown[]>(
  judge: (subject: Subject, context: MatcherState, ...args: Args) => Judgement,
): FlowMatcher<Args> {
  return function (received, ...args) {
    const subject = subjectOf(received);
    const [pass, wanted, found] = judge(subject, this, ...args);
    const claim = `Expected "${nameOf(subject.flow)}" ${this.isNot ? 'not ' : ''}to ${wanted}. ${found}`;
    return { pass, message: () => `${claim.trim()}\n${subject.stepper ?? describeRun(subject)}` };
  };
}

function subjectOf(received: unknown): Subject {
  if (received instanceof Stepper) {
    const { snapshot, trail, result, error }: Stepper = received;
    return { stepper: received, flow: snapshot.machine, trail, result, error };
  }
  const run = isRecord(received) && runs.get(received);
  if (run) return run;
  const advice = received instanceof Promise ? 'Await it first' : 'A copy of one has no path';
  throw new AgentError('invalid_input', `Expected a stepper, or the result or error of a run. ${advice}.`);
}

function describeRun({ trail, error }: Subject): string {
  return `${error ? `The run has failed: ${error.message}\n` : ''}${describePath(trail.moves)}`;
}

function modelCallsOf({ stepper, result, error }: Subject): Map<string, number> {
  if (stepper) return new Map(Object.entries(stepper.modelCalls));
  const byAgent = (result ?? error?.result)?.usage.byAgent ?? {};
  return new Map(Object.entries(byAgent).map(([agent, { modelCalls }]) => [agent, modelCalls]));
}

function shown({ utils }: MatcherState, value: unknown): string {
  return utils.stringify(value, 10, { min: true });
}

/** Like `toMatchObject`. */
function has(context: MatcherState, actual: object, expected: object): boolean {
  return context.equals(actual, expected, [context.utils.subsetEquality]);
}

function agentsIn(flow: AnyStateMachine): string[] {
  return definitionsIn(flow).map(({ name }) => name);
}

function demandFields(expected: object, fields: string[], matcher: string): void {
  if (!isRecord(expected)) throw new AgentError('invalid_input', `${matcher} takes an object with ${listed(fields)}.`);
  demandOptions(expected, fields, matcher);
}
