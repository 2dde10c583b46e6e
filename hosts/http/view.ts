import type { AnyStateMachine } from 'xstate';
import { definitionOf, definitionsIn, type Kind, machinesIn } from '../../core/definition.ts';
import type { EndedBy } from '../../core/outcome.ts';
import { keysWhere, type State } from '../../core/state.ts';
import { ownedNamesIn, toolsIn } from '../../inspect/anatomy.ts';
import { isWaitingResult } from '../../turn/merge.ts';
import { CALL_FAILED } from './failure.ts';
import type { HandlerSettings } from './options.ts';
import type { ChatEvent, UserWait } from './protocol.ts';
import { isEditable } from './waits.ts';

/** Stands in for the result of a call that waits for someone else. */
export const WAITING: object = { waiting: true };

/** What a client may see of one flow, in a stream and in a history alike. */
export interface View {
  /** Whether the path is inside an agent that is used as a tool, whose work is for its caller alone. */
  isInner(path: string): boolean;
  /** Whether the text is data for later steps, which is shown only if it is the turn's answer. */
  givesData(source: EndedBy): boolean;
  /** Whether this is an agent whose stored text has passed every output rule that applies to it. */
  isHeard(author: string): boolean;
  /** Whether this is an `ask` that the user answers. */
  asksUser(author: string): boolean;
  isEditable(wait: UserWait): boolean;
  argsOf(tool: string, args: object): object;
  resultOf(callId: string, tool: string, response: object, failed: boolean): ChatEvent;
  /** Gives nothing if no key is shown. */
  stateOf(state: State): State | undefined;
}

/** Hides state and tool data unless the options list them. */
export function viewOf(flow: AnyStateMachine, settings: HandlerSettings): View {
  const { showState, showTools } = settings;
  const definitions = definitionsIn(flow);
  const namesOf = (wanted: Kind): string[] => definitions.flatMap(({ kind, name }) => (kind === wanted ? name : []));
  const fanOuts = namesOf('fanOut');
  const data = [...namesOf('step'), ...fanOuts];
  const tools = toolsIn(flow);
  const delegates = tools.flatMap(({ name, machine }) => (machine ? name : []));
  // The actor of a call is named `tool#index`, and so is that of a fan-out's item.
  const isDelegation = (id: string, at: number, ids: string[]): boolean =>
    id.includes('#') && delegates.includes(nameIn(id)) && !fanOuts.includes(nameIn(ids[at - 1]));
  const owned = ownedNamesIn(flow);
  const userApproves = tools.flatMap(({ name, needsApproval }) => (needsApproval && !owned.includes(name) ? name : []));
  const userAsks = namesOf('ask').filter((name) => !owned.includes(name));
  // What these write is stored before an output rule above them has read it.
  const unchecked = machinesIn(flow)
    .filter((machine) => definitionOf(machine)?.checksText)
    .flatMap((machine) => definitionsIn(machine).slice(1))
    .map(({ name }) => name);
  const heard = namesOf('agent').filter((name) => !unchecked.includes(name) && !data.includes(name));
  return {
    isInner: (path) => path.includes('#') && path.split('/').some(isDelegation),
    givesData: ({ agent, tool, rule }) =>
      Boolean(tool ?? rule) ||
      data.includes(agent) ||
      owned.includes(agent) ||
      !definitions.some(({ name }) => name === agent),
    isHeard: (author) => heard.includes(author),
    asksUser: (author) => userAsks.includes(author),
    isEditable: (wait) => isEditable(wait, settings),
    argsOf: (tool, args) => (showTools.includes(tool) || userApproves.includes(tool) ? args : {}),
    resultOf(callId, tool, response, failed) {
      if (failed) return { type: 'error', callId, tool, error: CALL_FAILED };
      // The history has a stand-in for the result of a call that was still waiting when the user went on.
      const content = isWaitingResult(response) ? WAITING : showTools.includes(tool) ? response : { done: true };
      return { type: 'result', callId, tool, content };
    },
    stateOf: (state) => (showState.length ? keysWhere(state, (key) => showState.includes(key)) : undefined),
  };
}

function nameIn(actorId = ''): string {
  return actorId.replace(/#\d+$/, '');
}
