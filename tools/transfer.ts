import * as z from 'zod';
import { declared, type Tool } from './tool.ts';

export interface Target {
  name: string;
  description?: string;
}

/** The tool with which a model hands the conversation to one of `targets`, and to no other. */
export function transferTool(targets: readonly Target[]): Tool {
  const choices = targets.map(({ name, description }) => (description ? `- ${name}: ${description}` : `- ${name}`));
  return declared({
    name: 'transfer_to_agent',
    description: `Hands the conversation to the agent that is better suited to it:\n${choices.join('\n')}`,
    parameters: z.object({ agentName: z.enum(targets.map(({ name }) => name)) }),
    control: 'transfer',
  });
}
