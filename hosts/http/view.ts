import type { AnyStateMachine } from 'xstate';
import { definitionsIn, type Kind } from '../../core/definition.ts';
import type { EndedBy } from '../../core/outcome.ts';
import { keysWhere, type State } from '../../core/state.ts';
import type { Tool } from '../../tools/tool.ts';
import type { HandlerOptions } from './options.ts';

/** What a client may see of one flow. */
export interface View {
  /** It happened inside an agent that is used as a tool, whose work is for its caller alone. */
  isInner(path: string): boolean;
  /** What a tool, step, fan-out or hand-written machine gives is data for later steps, unless it is the turn's answer. */
  givesData(source: EndedBy): boolean;
  showsArgs(tool: string): boolean;
  showsResult(tool: string): boolean;
  /** Nothing if no key is shown. */
  stateOf(state: State): State | undefined;
}

/** Hides state and tool data unless the options list them. */
export function viewOf(flow: AnyStateMachine, { showState, showTools = [] }: HandlerOptions): View {
  const definitions = definitionsIn(flow);
  const namesOf = (wanted: Kind): string[] => definitions.flatMap(({ kind, name }) => (kind === wanted ? name : []));
  const fanOuts = namesOf('fanOut');
  const data = [...namesOf('step'), ...fanOuts];
  const tools = definitions.flatMap(({ kind, options }) => (kind === 'toolCall' ? (options as Tool) : []));
  const delegates = tools.flatMap(({ name, machine }) => (machine ? name : []));
  // The actor of a call is named `tool#index`, and so is that of a fan-out's item.
  const isDelegation = (id: string, at: number, ids: string[]): boolean =>
    id.includes('#') && delegates.includes(nameIn(id)) && !fanOuts.includes(nameIn(ids[at - 1]));
  const gated = tools.flatMap(({ name, needsApproval }) => (needsApproval ? name : []));
  return {
    isInner: (path) => path.split('/').some(isDelegation),
    givesData: ({ agent, tool, rule }) =>
      Boolean(tool ?? rule) || data.includes(agent) || !definitions.some(({ name }) => name === agent),
    showsArgs: (tool) => showTools.includes(tool) || gated.includes(tool),
    showsResult: (tool) => showTools.includes(tool),
    stateOf: (state) => (showState?.length ? keysWhere(state, (key) => showState.includes(key)) : undefined),
  };
}

function nameIn(actorId = ''): string {
  return actorId.replace(/#\d+$/, '');
}
