import type { AnyStateMachine } from 'xstate';
import * as z from 'zod';
import { demandOptions, isMachine, nameOf } from '../core/definition.ts';
import { demand } from '../core/error.ts';
import type { NameOf } from '../core/machine-types.ts';
import type { State } from '../core/state.ts';
import { declared, type Tool, type ToolOptions } from './tool.ts';

const OPTIONS = ['name', 'description', 'ends', 'sets', 'when', 'needsApproval', 'answeredBy', 'deadlineMs'] as const;

export type AgentToolOptions = Partial<Pick<ToolOptions<{ request: string }>, (typeof OPTIONS)[number]>>;

/**
 * Lets a model call an agent, workflow or hand-written machine with `{ request }`. It sees the request and the state,
 * not the conversation, and shares the turn's budget. Its answer is the result.
 */
export function agentTool<M extends AnyStateMachine, Name extends string = NameOf<M>>(
  machine: M,
  options?: AgentToolOptions & { name?: Name },
): Tool<NoInfer<Name>, { args: { request: string }; input: { message: string; state: State } }>;
export function agentTool(machine: AnyStateMachine, options: AgentToolOptions = {}): Tool {
  demand(isMachine(machine), 'agentTool needs an agent, a workflow or an XState machine.');
  demandOptions(options, OPTIONS, `agentTool of "${nameOf(machine)}"`);
  return declared({
    name: nameOf(machine),
    description: machine.config.description ?? `Asks ${nameOf(machine)} and returns its answer.`,
    ...(options as Partial<Tool>),
    parameters: z.object({ request: z.string().regex(/\S/).describe('The task, with all the context that it needs.') }),
    machine,
  });
}
