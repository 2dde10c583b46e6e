import type { AnyStateMachine } from 'xstate';
import { definitionsIn } from '../../core/definition.ts';
import type { AgentOptions } from '../../machines/agent/options.ts';
import { isKind } from '../definitions.ts';
import { literal, type SuggestedLine } from './literals.ts';

/** An agent's options, and whether it runs for the items of a fan-out. */
export type AgentFacts = AgentOptions & { isItem: boolean };

/** A flow's agents by name, routers' choosers included. Empty when the flow is not known. */
export type Agents = ReadonlyMap<string, AgentFacts>;

export function agentsIn(flow: AnyStateMachine | undefined): Agents {
  const all = flow ? definitionsIn(flow) : [];
  const inFanOuts = all.filter((one) => isKind(one, 'fanOut')).flatMap(({ options }) => definitionsIn(options.each));
  const items = new Set(inFanOuts.map(({ name }) => name));
  const agents = all.filter((one) => isKind(one, 'agent') || isKind(one, 'decide'));
  return new Map(agents.map(({ name, options }) => [name, { ...options, isItem: items.has(name) }]));
}

/**
 * What else an agent needs if a fixed reply is to stand in for its answer, since such a reply skips `outputKey` and
 * `outputSchema`. Gives nothing for an agent with a schema, whose output no line would bring back.
 */
export function fixedReplyLines(agent: string, agents: Agents): SuggestedLine[] | undefined {
  const { outputSchema, outputKey } = agents.get(agent) ?? {};
  if (outputSchema) return undefined;
  if (!outputKey) return [];
  const code = `afterAgent: [({ text, set }) => void set(${literal(outputKey)}, text)]`;
  return [{ where: `to the agent ${literal(agent)}, to fill its outputKey`, code }];
}
