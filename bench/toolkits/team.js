import { agent, blockWords, parallel, sequence, tool } from 'agentchart';
import * as z from 'zod';

/** Agents behind a guardrail, in sequence or in parallel. Each has a tool that ends it, and answers `text`. */
export function teamOf(agents, text, { inParallel } = {}) {
  const model = { name: 'scripted', generate: async () => ({ parts: [{ text }] }) };
  const parameters = z.object({ to: z.string() });
  const tools = [tool({ name: 'send', description: 'Sends.', parameters, ends: 'agent', execute: () => 'sent' })];
  const members = Array.from({ length: agents }, (_, index) => agent({ name: `agent_${index}`, model, tools }));
  const root = { name: 'team', beforeAgent: [blockWords(['Paris'])] };
  return inParallel ? parallel({ ...root, branches: members }) : sequence({ ...root, steps: members });
}
