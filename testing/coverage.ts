import type { AnyStateMachine, AnyTransitionDefinition, InspectionEvent } from 'xstate';
import { actorsOf, definitionOf, isMachine, machinesIn, nameOf, statesOf } from '../core/definition.ts';
import { demand } from '../core/error.ts';
import { guardName, stateName, transitionsOf } from '../inspect/anatomy.ts';
import { ambient, type Observer } from '../runner/observer.ts';
import { live, parentOf } from '../xstate/actors.ts';
import { transitionsTaken } from '../xstate/snapshots.ts';

/** A transition, and whether anything took it. */
export interface CoveredTransition {
  /** The chart of a tool call is `agent/tool`. */
  machine: string;
  /** `''` is any state of the machine. */
  from: string;
  /** An event, `done`, `error` or `after …`. Absent when the state passes on by itself. */
  on?: string;
  guard?: string;
  /** Absent when it stays where it is. */
  to?: string;
  taken: boolean;
}

/** A count in progress: each field gives what has been taken so far. */
export interface Coverage {
  readonly transitions: CoveredTransition[];
  /** The transitions that were never taken. */
  readonly missed: CoveredTransition[];
  /** The guards that never fired, as `machine: guard`. */
  readonly missedGuards: string[];
  /** Stops counting. */
  stop(): void;
  /** For each machine, how many transitions were taken and which were not. */
  toString(): string;
}

/**
 * Counts the transitions that steppers and runs take from now on, in `flows` and every machine below them. With no
 * flows, it covers whatever runs.
 */
export function coverage(...flows: AnyStateMachine[]): Coverage {
  demand(flows.every(isMachine), 'coverage takes agents, workflows and XState machines.');
  const roots = new Set(flows);
  // The key is a machine's config, which it shares with the copies that `provide` makes.
  const taken = new WeakMap<object, Set<string>>();
  const inspect = (event: InspectionEvent): void => {
    const actor = live(event.actorRef);
    const { logic } = actor;
    if (!isMachine(logic)) return;
    if (event.type === '@xstate.actor' && !parentOf(actor) && !flows.length) roots.add(logic);
    if (event.type !== '@xstate.microstep') return;
    const keys = taken.get(logic.config) ?? new Set();
    taken.set(logic.config, keys);
    for (const transition of transitionsTaken(event)) keys.add(keyOf(transition));
  };
  const observer: Observer = () => ({ inspect });
  ambient.add(observer);

  function transitions(): CoveredTransition[] {
    const machines = [...roots].flatMap(machinesIn);
    const owners = new Map(machines.flatMap((owner) => actorsOf(owner).map((logic) => [logic, nameOf(owner)])));
    const all = machines.flatMap((machine) => {
      const owner = definitionOf(machine)?.kind === 'toolCall' ? `${owners.get(machine)}/` : '';
      return statesOf(machine.root)
        .flatMap(transitionsOf)
        .map((transition) => ({
          machine: owner + nameOf(machine),
          ...described(transition),
          taken: taken.get(machine.config)?.has(keyOf(transition)) ?? false,
        }));
    });
    return merged(all);
  }

  return {
    get transitions() {
      return transitions();
    },
    get missed() {
      return transitions().filter((transition) => !transition.taken);
    },
    get missedGuards() {
      const guarded = transitions().filter(({ guard }) => guard);
      const label = ({ machine, guard }: CoveredTransition): string => `${machine}: ${guard}`;
      const fired = new Set(guarded.filter((transition) => transition.taken).map(label));
      return [...new Set(guarded.map(label))].filter((guard) => !fired.has(guard));
    },
    stop: () => void ambient.delete(observer),
    toString: () => formatCoverage(transitions()),
  };
}

/** Merges the entries for the same transition, which counts as taken if any copy of its machine took it. */
export function merged(transitions: readonly CoveredTransition[]): CoveredTransition[] {
  const byKey = new Map<string, CoveredTransition>();
  for (const transition of transitions) {
    const key = `${transition.machine}: ${arrow(transition)}`;
    if (!byKey.get(key)?.taken) byKey.set(key, transition);
  }
  return [...byKey.values()];
}

/** The total, and then each machine with the transitions that were never taken. */
export function formatCoverage(transitions: readonly CoveredTransition[]): string {
  const share = (some: readonly CoveredTransition[]): string =>
    `${some.filter(({ taken }) => taken).length} of ${some.length}`;
  const lines = [...Map.groupBy(transitions, ({ machine }) => machine)].flatMap(([name, own]) => {
    return [`${name}: ${share(own)}`, ...own.flatMap((one) => (one.taken ? [] : `  never: ${arrow(one)}`))];
  });
  return [`Transitions taken: ${share(transitions)}`, ...lines].join('\n');
}

function arrow({ from, on, guard, to }: CoveredTransition): string {
  const label = [on, guard && `[${guard}]`].filter(Boolean).join(' ');
  return `${from || '(any state)'} ${label && `─${label}`}→ ${to ?? '(stays)'}`;
}

function positionOf(transition: AnyTransitionDefinition): [siblings: AnyTransitionDefinition[], index: number] {
  const { source, eventType } = transition;
  const siblings = (eventType ? source.transitions.get(eventType) : source.always) ?? [];
  return [siblings, siblings.indexOf(transition)];
}

function keyOf(transition: AnyTransitionDefinition): string {
  return `${transition.source.id} ${transition.eventType} ${positionOf(transition)[1]}`;
}

function described(transition: AnyTransitionDefinition): Omit<CoveredTransition, 'machine' | 'taken'> {
  const { source, target } = transition;
  const [siblings, index] = positionOf(transition);
  const name = guardName(transition);
  // Inline guards, and one guard with different params, have the same name.
  const isShared = name !== undefined && siblings.filter((sibling) => guardName(sibling) === name).length > 1;
  return {
    from: stateName(source),
    on: eventName(transition),
    guard: isShared ? `${name} #${index + 1}` : name,
    to: target?.map(stateName).join(', '),
  };
}

function eventName(transition: AnyTransitionDefinition): string | undefined {
  const { source, eventType } = transition;
  if ('delay' in transition) return `after ${transition.delay}`;
  const [, outcome, actor] = /^xstate\.(done|error|snapshot)\.(?:actor\.)?(.*)/.exec(eventType) ?? [];
  if (!outcome) return eventType || undefined;
  return source.invoke.length > 1 && source.invoke.some(({ id }) => id === actor) ? `${outcome} of ${actor}` : outcome;
}
