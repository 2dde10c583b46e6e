import { type AnyTransitionDefinition, assign, raise } from 'xstate';
import { isRecord } from '../../core/json.ts';
import { stateName } from '../../inspect/anatomy.ts';
import type { ChartArgs, Replacements } from '../../xstate/dry-run.ts';
import { type Implementation, implementationOf, mapGuard } from '../../xstate/guards-and-actions.ts';
import { type Exploration, eitherWay, type MacrostepControls, refuse, skip } from './exploration.ts';
import { asData, fieldOf, OTHER_KEYS, partialRunner, UNKNOWN } from './unknown-values.ts';

/** Stands in the type of an event for the part that a wildcard matches. */
export const ANY_EVENT = 'anything';

/** They reach only other actors, and every event that a machine takes is tried anyway. */
const HARMLESS = ['xstate.sendTo', 'xstate.emit', 'xstate.log', 'xstate.cancel'];

/**
 * How a hand-written machine is explored. What it declares as data is followed exactly. Its functions are not run, so a
 * guard goes either way and any other result is unknown, unless the user has promised that they are pure.
 */
export function handWrittenReplacements(exploration: Exploration, controls: MacrostepControls): Replacements {
  const { machine, isPure, spawnsNothing } = exploration;
  const runOnKnown = partialRunner();
  if (isPure) exploration.assume(`As promised, the functions of "${machine.id}" are pure and spawn nothing.`);
  else if (spawnsNothing) exploration.assume(`As promised, the functions of "${machine.id}" spawn nothing.`);

  function resultOf(given: unknown, args: Partial<ChartArgs>, params?: unknown): unknown {
    if (typeof given !== 'function') return asData(given);
    if (!isPure) return UNKNOWN;
    const { context = UNKNOWN, event } = args;
    const seen = event?.type.endsWith(ANY_EVENT) ? OTHER_KEYS : (event ?? UNKNOWN);
    return runOnKnown(given, { context, event: seen, ...OTHER_KEYS }, resultOf(params, args));
  }

  /** XState hands `spawn` to the `context` function and to those of an `assign`. */
  function assigned(given: unknown, args: Partial<ChartArgs>, params?: unknown): unknown {
    if (typeof given === 'function' && !isPure && !spawnsNothing) {
      const advice = 'If it does not, list the machine in `noSpawn`, or in `pure`';
      exploration.doubt(`its context or an assign is a function, which could spawn an agent. ${advice}`);
    }
    return resultOf(given, args, params);
  }

  function guardPart({ name, code, params }: Implementation, transition: AnyTransitionDefinition): unknown {
    if (!code) return refuse(`the unknown guard "${name}"`);
    const label = name ?? (code.name && code.name !== 'guard' ? code.name : placeOf(transition));
    return (args: ChartArgs) => {
      const verdict = resultOf(code, args, params);
      if (verdict !== UNKNOWN) return Boolean(verdict);
      exploration.assume(eitherWay(label, machine.id));
      return controls.either(label);
    };
  }

  function action(given: unknown): unknown {
    const { code, params } = implementationOf(machine, 'actions', given);
    const { type = '', assignment, event, delay } = code ?? {};
    if (!code?.resolve || HARMLESS.includes(type)) return skip;
    if (type === 'xstate.raise') {
      if (delay !== undefined) return refuse('a delayed raise');
      return raise((args) => {
        const raised = resultOf(event, args, params);
        const type = fieldOf(raised, 'type');
        return typeof type === 'string' ? Object.assign({ type }, raised) : refuse('a raise of an unknown event')();
      });
    }
    if (type !== 'xstate.assign') return refuse(type);
    return assign((args) => {
      const changes = isRecord(assignment)
        ? Object.fromEntries(Object.entries(assignment).map(([key, part]) => [key, assigned(part, args, params)]))
        : assigned(assignment, args, params);
      // Only functions read the context, so it is not followed unless they run.
      return isPure ? withChanges(args.context, changes) : {};
    });
  }

  return {
    context: () => withChanges({}, assigned(machine.config.context, {})),
    guard: (guard, transition) => mapGuard(machine, guard, (part) => guardPart(part, transition)),
    action,
    input: (input, args) => resultOf(input, args),
    output: (output) => (args: ChartArgs) => resultOf(output, args),
  };
}

/** Changes that are partly unknown may have overwritten any key. */
function withChanges(context: object, changes: unknown): ChartArgs['context'] {
  if (fieldOf(changes, '...') !== UNKNOWN) return isRecord(changes) ? { ...changes } : {};
  const forgotten = Object.fromEntries(Object.keys(context).map((key) => [key, UNKNOWN]));
  return Object.assign(forgotten, OTHER_KEYS, changes === UNKNOWN ? {} : changes);
}

/** A guard with no name is called after its transition. */
function placeOf({ source, target }: AnyTransitionDefinition): string {
  const from = stateName(source) || source.id;
  return target?.length ? `${from} → ${target.map(stateName).join(' and ')}` : `in ${from}`;
}
