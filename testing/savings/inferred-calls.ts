import type { AnyStateMachine } from 'xstate';
import { definitionsIn } from '../../core/definition.ts';
import { isToolWork, type Message } from '../../core/message.ts';
import type { CallRecord } from '../../core/turn-record.ts';
import { isKind } from '../definitions.ts';
import type { Agents } from './flow-facts.ts';

/** The record of a call, or the little of one that can be inferred: its agent, and its message or choice. */
export type KnownCall = Pick<CallRecord, 'agent' | 'gave'> & Partial<CallRecord>;

/** Turns of 0.1.0 and imported ones have no record of calls. Each reply of an agent is taken as one, and so is a router's choice. */
export function callInference(
  flow: AnyStateMachine | undefined,
  agents: Agents,
): (turn: readonly Message[]) => KnownCall[] {
  const routers = (flow ? definitionsIn(flow) : []).flatMap((router) => {
    if (!isKind(router, 'router') || !router.options.model) return [];
    const members = Object.entries(router.options.routes).map(([route, machine]) => ({
      route,
      names: definitionsIn(machine).map((definition) => definition.name),
    }));
    return { agent: `${router.name}_chooser`, members };
  });
  return (turn) => {
    const authors = new Set(turn.map(({ author }) => author));
    const choices = routers.flatMap(({ agent, members }): KnownCall[] => {
      const [taken, other] = members.filter(({ names }) => names.some((name) => authors.has(name)));
      return taken && !other ? [{ agent, gave: 'answer', text: JSON.stringify({ route: taken.route }) }] : [];
    });
    const replies = turn.flatMap((reply, message): KnownCall[] => {
      const { role, author: agent, fixedBy, summarises } = reply;
      if (role !== 'model' || !agent || fixedBy || summarises !== undefined || (flow && !agents.has(agent))) return [];
      return [{ agent, message, gave: isToolWork(reply) ? 'calls' : 'answer' }];
    });
    return [...choices, ...replies];
  };
}
