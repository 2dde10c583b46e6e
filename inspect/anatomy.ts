import type { AnyActorLogic, AnyStateMachine, AnyStateNode, AnyTransitionDefinition } from 'xstate';
import { entriesOf, HOOKS } from '../callbacks/hooks.ts';
import type { Rule } from '../callbacks/rule.ts';
import { type Definition, definitionsIn } from '../core/definition.ts';
import type { Tool } from '../tools/tool.ts';

// How diagrams, the testing kit, the hosts and the command read the parts of a machine.

/** An actor's name in `setup({ actors })`. An inline actor has none, and goes by its id, such as `machine.state`. */
export function actorName({ src, id }: { src: unknown; id: string }): string {
  return typeof src === 'string' && !src.startsWith('xstate.') ? src : id.replace(/^\d+\./, '');
}

/** Gives `refund` for an agent's actor named `tool refund`, and nothing for an actor that runs no tool. */
export function toolNameOf(src: unknown): string | undefined {
  return typeof src === 'string' && src.startsWith('tool ') ? src.slice('tool '.length) : undefined;
}

/** A state's name, which is `outer.inner` for a nested state and `''` for the machine as a whole. */
export function stateName({ path }: AnyStateNode): string {
  return path.join('.');
}

/** The transitions that leave a state, the eventless ones first. */
export function transitionsOf(node: AnyStateNode): AnyTransitionDefinition[] {
  return [node.always ?? [], ...node.transitions.values()].flat();
}

/** An inline guard goes by the name of its function. */
export function guardName({ guard }: AnyTransitionDefinition): string | undefined {
  if (typeof guard === 'function') return guard.name;
  return typeof guard === 'object' ? guard.type : guard;
}

/** The logic of each actor that a state invokes. It is `undefined` where a named actor has no implementation. */
export function invokedBy({ config, machine }: AnyStateNode): (AnyActorLogic | undefined)[] {
  const { actors } = machine.implementations;
  return [config.invoke ?? []].flat().map(({ src }) => (typeof src === 'string' ? actors[src] : src) as AnyActorLogic);
}

/** The rules of all hooks, in the order in which a turn meets them. */
export function rulesOf(definition: Definition | undefined): Rule[] {
  const options = definition?.options ?? {};
  return HOOKS.flatMap((hook) => entriesOf(options, hook)).filter((entry): entry is Rule => 'when' in entry);
}

/** The tools that an agent was given, which leaves out the one for transfers. */
export function toolsOf(definition: Definition | undefined): readonly Tool[] {
  return (definition?.options as { tools?: Tool[] } | undefined)?.tools ?? [];
}

/** The tools of every agent in a flow. */
export function toolsIn(flow: AnyStateMachine): Tool[] {
  return definitionsIn(flow).flatMap(toolsOf);
}

/** The names of the tools and questions in a flow that someone other than the user answers. */
export function ownedNamesIn(flow: AnyStateMachine): string[] {
  return definitionsIn(flow).flatMap(({ name, options }) =>
    'answeredBy' in options && options.answeredBy ? name : [],
  );
}

/** The state key whose list a fan-out works through. Other machines have none. */
export function listKeyOf(definition: Definition | undefined): string | undefined {
  return definition?.kind === 'fanOut' && 'over' in definition.options ? String(definition.options.over) : undefined;
}
