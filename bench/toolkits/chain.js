import { agent, blockWords, sequence, tool } from 'agentchart';
import * as z from 'zod';

/** A sequence of agents that answer `text`, each with a guardrail and a tool that ends it. */
export function chainOf(agents, text) {
  const model = { name: 'scripted', generate: async () => ({ parts: [{ text }] }) };
  const parameters = z.object({ to: z.string() });
  const tools = [tool({ name: 'send', description: 'Sends.', parameters, ends: 'agent', execute: () => 'sent' })];
  const beforeModel = [blockWords(['Paris'])];
  const steps = Array.from({ length: agents }, (_, index) =>
    agent({ name: `agent_${index}`, model, tools, beforeModel }),
  );
  return sequence({ name: 'chain', steps });
}
