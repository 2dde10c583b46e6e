import * as z from 'zod';
import type { Message } from '../core/message.ts';
import { declared, type Tool } from './tool.ts';

export const TRANSFER_TOOL = 'transfer_to_agent';

export interface Target {
  name: string;
  description?: string;
}

/** The tool with which a model hands the conversation to one of `targets`, and to no other. */
export function transferTool(targets: readonly Target[]): Tool {
  const choices = targets.map(({ name, description }) => (description ? `- ${name}: ${description}` : `- ${name}`));
  return declared({
    name: TRANSFER_TOOL,
    description: `Hands the conversation to the agent that is better suited to it:\n${choices.join('\n')}`,
    parameters: z.object({ agentName: z.enum(targets.map(({ name }) => name)) }),
    control: 'transfer',
  });
}

/** The agent that a batch's responses say the conversation went to. */
export function transferIn({ parts }: Message): string | undefined {
  const done = parts.find(({ functionResponse: call }) => call?.name === TRANSFER_TOOL && call.response.transferredTo);
  const target = done?.functionResponse?.response.transferredTo;
  return typeof target === 'string' ? target : undefined;
}
