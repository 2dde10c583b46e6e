import { type AnyActorRef, assign } from 'xstate';
import { definitionOf, nameOf, type RuleDeclaration } from '../../core/definition.ts';
import type { Ending } from '../../core/outcome.ts';
import { update } from '../../machines/chart.ts';
import { endWith, type FlowContext } from '../../machines/context.ts';
import { leave } from '../../turn/answer.ts';
import { placeFor } from '../../turn/place.ts';
import type { ChartArgs, Replacements } from '../../xstate/dry-run.ts';
import { type Implementation, implementationOf, mapGuard } from '../../xstate/guards-and-actions.ts';
import { logicNamed } from '../../xstate/snapshots.ts';
import { type BuiltInExploration, eitherWay, type MacrostepControls, optionsOf, refuse, skip } from './exploration.ts';
import type { StartedActor } from './graph.ts';
import { withoutTallies } from './tallies.ts';
import { OTHER_KEYS, partialRunner, UNKNOWN } from './unknown-values.ts';

/** The keys of a built-in chart's context that count something. */
export const COUNTERS: readonly string[] = ['iteration', 'failures', 'repairs'];

/**
 * The keys, at any depth of a context or an event, for which exploring tries every case. A guard that reads any other
 * key goes either way, so one that is added to a chart makes `verify` less precise and not wrong.
 */
const FOLLOWED: ReadonlySet<string> = new Set([
  ...COUNTERS,
  ...['context', 'event', 'type', 'output', 'holder', 'needsSummary', 'left', 'waiting'],
  ...['reply', 'calls', 'name', 'problem', 'result', 'value', 'args', 'mistake', 'needsApproval', 'approved'],
  ...['ending', 'ends', 'status', 'scope', 'by', 'from', 'agent', 'tool', 'rule', 'text', 'transfer'],
  ...['call', 'editedArguments', 'isStarted', 'settled'],
  ...['rounds', 'sheds', 'concludedBy', 'repeats', 'unfinished'],
  ...['error', 'code', 'retryable', 'retryAfterMs', 'streamed', 'suspectsHistory'],
  // Exploring never sets this key. A cache is a callback, so each reply that it could give is tried as a callback's.
  'cached',
]);

/** What tells two contexts of a built-in chart apart. */
export function followedPart(context: object): object {
  const entries = Object.entries(context).filter(([key, value]) => value !== undefined && FOLLOWED.has(key));
  // A count that is absent is zero.
  return entries.filter(([, value]) => value !== 0).sort(([a], [b]) => (a < b ? -1 : 1));
}

/** An agent's context without what the chart will overwrite before it next reads it. Keeping that would multiply the nodes. */
export function withoutLeftovers(
  context: Record<string, unknown>,
  running: readonly StartedActor[],
): Record<string, unknown> {
  const withoutReply = { ...context, reply: undefined, repeats: undefined, unfinished: undefined, error: undefined };
  if (running.some(({ id, callSite }) => callSite || id.startsWith('xstate.after.backoff'))) return withoutReply;
  if (running.some(({ id }) => id.includes('#'))) {
    // Only a mistake adds to the count of repairs. Any other result resets it.
    const mayBeMistake = running.some(({ outcomes }) => outcomes.some(({ event }) => event.output?.mistake));
    return mayBeMistake ? withoutReply : { ...withoutReply, repairs: 0 };
  }
  // While a sub-agent runs, it no longer matters whether it had the conversation when the turn began.
  return running.some(({ graph }) => graph) ? { ...context, holder: UNKNOWN } : context;
}

/**
 * How a chart that agentchart has built is explored. Its own guards and assignments run as they are. The user's
 * functions inside them do not: rules, `until`, `route` and provided guards go either way.
 */
export function builtInReplacements(exploration: BuiltInExploration, controls: MacrostepControls): Replacements {
  const { machine, definition, owner } = exploration;
  const { over, subAgents, outputSchema } = optionsOf(definition);
  const runOnKnown = partialRunner(FOLLOWED);
  let asked: ChartArgs | undefined;

  /** One event meets a guard for each agent that can be transferred to. They share their argument, so it is wrapped once. */
  function verdictOf(guard: CallableFunction, { context, event }: ChartArgs): unknown {
    if (asked?.context !== context || asked.event !== event) asked = { context, event };
    return runOnKnown(guard, asked);
  }

  function guardPart({ name = 'a provided guard', code }: Implementation): unknown {
    const isProvided = code !== definition.implementations.guards[name];
    const rule = Object.hasOwn(definition.rules, name) ? definition.rules[name]?.rule : undefined;
    const isUsers =
      isProvided || rule || name === 'until' || ('route' in definition.options && name.startsWith('route '));
    return (args: ChartArgs) => {
      const key = isProvided ? undefined : rule?.when?.key;
      if (key !== undefined && controls.isTruthy(key)) return true;
      const verdict = code && !isUsers ? verdictOf(code, args) : UNKNOWN;
      if (verdict !== UNKNOWN) return Boolean(verdict);
      if (isUsers) exploration.assume(eitherWay(name, owner.name));
      return controls.either(name);
    };
  }

  /** The action of a rule, without its `reply` or `rewrite` function. */
  function follow({ name, blocks, ends: scope, rewrite }: RuleDeclaration): unknown {
    const ending: Ending = { status: blocks ? 'blocked' : 'finished', scope, text: '', by: { rule: name } };
    return update<FlowContext>((args) => {
      const { reply } = args.context;
      if (!rewrite) return endWith(args, ending);
      const isChecked = reply && !reply.calls.length && (outputSchema || definition.kind === 'decide');
      return isChecked ? { reply: { ...reply, problem: controls.maybe() ? 'Invalid' : undefined } } : {};
    });
  }

  function action(given: unknown): unknown {
    const { name = '', code } = implementationOf(machine, 'actions', given);
    if (code !== definition.implementations.actions[name])
      return code?.resolve ? refuse(`a provided action "${name}" that can change where it goes`) : skip;
    if (name === 'stopChildren') return () => controls.stopAll();
    const ruled = name.startsWith('follow ') && definition.rules[name.slice('follow '.length)];
    if (ruled) return follow(ruled.rule);
    const assignment = code?.assignment;
    if (typeof assignment !== 'function' || name === 'chooseRoute' || name === 'conclude') return skip;
    const spawn = (src: string, { id, input }: { id: string; input: unknown }): void =>
      controls.invoke({ id, src, logic: logicNamed(machine, src, []), input: () => input });
    return assign((args) => withoutTallies(assignment({ ...args, spawn }), exploration, controls));
  }

  return {
    context(args) {
      // These depend on the session, of which exploring knows nothing.
      const context = machine.config.context(args);
      if (over) context.state = { [over]: controls.either('noItems') ? [] : [null] };
      if ('needsSummary' in context) context.needsSummary = controls.either('historyTooLong');
      const holders = subAgents?.filter((sub) => definitionOf(sub)?.kind === 'agent').map(nameOf);
      if (holders) context.holder = holders.find((holder) => controls.either(`heldBy ${holder}`));
      return context;
    },
    guard: (guard) => mapGuard(machine, guard, guardPart),
    action,
    input: (input, args) => (typeof input === 'function' ? input(args) : input),
    output:
      (output) =>
      ({ context, self }: { context: FlowContext; self: AnyActorRef }) => {
        if (definition.kind === 'toolCall' && typeof output === 'function') return output({ context, self });
        const { status, ends, transfer, endedBy } = leave(placeFor(self, definition), context, { quiet: true });
        return {
          status,
          ends,
          transfer,
          endedBy: endedBy.agent === definition.name ? endedBy : UNKNOWN,
          ...OTHER_KEYS,
        };
      },
  };
}
