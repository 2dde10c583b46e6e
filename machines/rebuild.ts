import type { AnyStateMachine } from 'xstate';
import { definitionOf } from '../core/definition.ts';
import { demand } from '../core/error.ts';
import { functionsOf, positionOf } from './callback-positions.ts';
import { type AnyOptions, INTERNAL, type Internal } from './flow.ts';
import { type RegisteredActor, stubOf } from './stubs.ts';

/**
 * Builds an agent or workflow again with changed options. What `provide` had replaced stays replaced, and each actor
 * among that passes through `adapt`.
 */
export function rebuild(
  machine: AnyStateMachine,
  changes: object,
  internal: Internal,
  adapt = (stub: RegisteredActor): RegisteredActor => stub,
): AnyStateMachine {
  const definition = definitionOf(machine);
  demand(definition?.build, `"${machine.id}" is not an agent or a workflow.`);
  const { origin, implementations: built, rules } = definition;
  const options: Partial<AnyOptions> = definition.options;
  const fresh = definition.build({
    ...options,
    ...changes,
    [INTERNAL]: { ...options[INTERNAL], origin, ...internal },
  } as never);
  if (machine.implementations === built) return fresh;

  // A rule that is added ahead of one with the same name takes over the name of its guard.
  const freshRules = Object.entries(definitionOf(fresh)?.rules ?? {});
  const guardNow = (name: string): string =>
    freshRules.find(([, { rule, hook }]) => rule === rules[name]?.rule && hook === rules[name].hook)?.[0] ?? name;
  const { actors, guards, actions, delays } = machine.implementations;
  return fresh.provide({
    actors: Object.fromEntries(
      replaced(actors, built.actors).map(([name, logic]) => [
        actorNow(built.actors[name], fresh) ?? name,
        adapt(stubOf(logic)),
      ]),
    ),
    guards: Object.fromEntries(replaced(guards, built.guards).map(([name, guard]) => [guardNow(name), guard])),
    actions: Object.fromEntries(replaced(actions, built.actions)),
    delays: Object.fromEntries(replaced(delays, built.delays)),
  });
}

/** The entries that `provide` has changed. */
function replaced<T>(now: Record<string, T>, built: Record<string, unknown>): [string, T][] {
  return Object.entries(now).filter(([name, value]) => value !== built[name]);
}

/**
 * The name that a callback's actor has in `fresh`. New functions come ahead of it in a `before` hook, so there its place
 * is counted from the end of the list.
 */
function actorNow(logic: unknown, fresh: AnyStateMachine): string | undefined {
  const { hook, functions = [], index = 0 } = positionOf(logic) ?? {};
  return hook && functionsOf(fresh, hook).at(hook.startsWith('before') ? index - functions.length : index);
}
