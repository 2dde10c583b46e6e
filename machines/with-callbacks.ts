import type { AnyStateMachine } from 'xstate';
import { type Callbacks, entriesOf, HOOKS, type Hook, isRule } from '../callbacks/hooks.ts';
import { actorsOf, definitionOf, demandOptions, isMachine, machinesIn } from '../core/definition.ts';
import { demand } from '../core/error.ts';
import type { Tool } from '../tools/tool.ts';
import { mapValues } from './chart.ts';
import { type AnyOptions, INTERNAL } from './flow.ts';
import { rebuild } from './rebuild.ts';
import type { Routes } from './router.ts';
import type { Machines } from './sequence.ts';
import type { RegisteredActor } from './stubs.ts';
import type { StateOf, WithRules } from './types.ts';

/** The options of the builders that hold other machines. */
interface Children {
  steps?: Machines;
  branches?: Machines;
  each?: AnyStateMachine;
  routes?: Routes;
  subAgents?: Machines;
  tools?: readonly Tool[];
}

/**
 * A copy of a flow in which every agent, at any depth, has these callbacks too. They wrap an agent's own: the `before`
 * ones run first, and the others last.
 */
export function withCallbacks<M extends AnyStateMachine, Rules extends string = never>(
  flow: M,
  callbacks: Callbacks<StateOf<M>, Hook, Rules>,
): WithRules<M, Rules>;
export function withCallbacks(flow: AnyStateMachine, callbacks: Callbacks): AnyStateMachine {
  demand(isMachine(flow), 'withCallbacks needs an agent, a workflow or an XState machine.');
  demandOptions(callbacks, HOOKS, 'withCallbacks');
  const copies = new Map<AnyStateMachine, AnyStateMachine>();
  const copyOnce = (machine: AnyStateMachine): AnyStateMachine =>
    copies.getOrInsertComputed(machine, () => copy(machine));
  const copyActor = (logic: RegisteredActor): RegisteredActor => (isMachine(logic) ? copyOnce(logic) : logic);

  function copy(machine: AnyStateMachine, isSubAgent = false): AnyStateMachine {
    const definition = definitionOf(machine);
    if (!definition) {
      demandRegistered(machine);
      return machine.provide({ actors: mapValues(machine.implementations.actors, copyActor) });
    }
    const options: Partial<AnyOptions> & Children = definition.options;
    const { steps, branches, each, routes, subAgents, tools } = options;
    const callsModel = definition.kind === 'agent' || definition.kind === 'decide';
    const changes = {
      ...(steps && { steps: steps.map(copyOnce) }),
      ...(branches && { branches: branches.map(copyOnce) }),
      ...(each && { each: copyOnce(each) }),
      ...(routes && { routes: mapValues(routes, copyOnce) }),
      ...(subAgents && { subAgents: subAgents.map((sub) => copy(sub, true)) }),
      ...(tools && {
        tools: tools.map((tool) => (tool.machine ? { ...tool, machine: copyOnce(tool.machine) } : tool)),
      }),
      ...(callsModel && around(options, callbacks, isSubAgent)),
    };
    // A router keeps the callbacks for the agent that chooses its route.
    const internal = routes ? { callbacks: around(options[INTERNAL]?.callbacks ?? {}, callbacks, false) } : {};
    return rebuild(machine, changes, internal, copyActor);
  }
  return copyOnce(flow);
}

/** An agent's `own` callbacks, with the `added` ones around them. */
function around(own: Callbacks, added: Callbacks, isSubAgent: boolean): Callbacks {
  return Object.fromEntries(
    HOOKS.map((hook) => {
      // A sub-agent's answer passes its owner's `afterAgent`, where a function would otherwise see it a second time.
      const outer = entriesOf(added, hook).filter((entry) => !isSubAgent || hook !== 'afterAgent' || isRule(entry));
      const inner = entriesOf(own, hook);
      return [hook, hook.startsWith('before') ? [...outer, ...inner] : [...inner, ...outer]];
    }),
  );
}

/** `provide` cannot reach an agent that is invoked inline, and it must not be left out unnoticed. */
function demandRegistered(machine: AnyStateMachine): void {
  const inline = actorsOf(machine).slice(Object.keys(machine.implementations.actors).length);
  const missed = inline.filter(isMachine).flatMap(machinesIn).find(definitionOf);
  demand(
    !missed,
    `withCallbacks cannot reach "${missed?.id}", which "${machine.id}" invokes inline. Register it in setup({ actors }).`,
  );
}
