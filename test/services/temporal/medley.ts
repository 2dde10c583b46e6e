import { AgentError, agent, agentTool, ask, fallback, fanOut, router, sequence, step, tool } from 'agentchart';
import { scriptedModel } from 'agentchart/testing';
import { toolResult } from '../../../examples/model.ts';

const echo = scriptedModel(({ instruction, contents }) => `${instruction} (${contents.length})`);
const down = scriptedModel(() => Promise.reject(new AgentError('model_error', 'Down.', { status: 403 })));
const broken = tool({ name: 'broken', description: 'Fails.', execute: () => Promise.reject(new Error('Jammed.')) });

const lead = agent({
  name: 'lead',
  model: scriptedModel((request) =>
    toolResult(request)
      ? JSON.stringify(request.contents.at(-1).parts.map((part) => part.functionResponse.response))
      : { calls: [{ name: 'broken' }, { name: 'expert', args: { request: 'Help' } }] },
  ),
  tools: [broken, agentTool(agent({ name: 'expert', description: 'Knows.', model: echo, instruction: 'Expert' }))],
  beforeTool: ({ tool, set }) => set(`saw_${tool}`, true),
  onToolError: ({ error }) => ({ recovered: [error.code, error.message] }),
  afterModel: ({ text }) => (text ? text.toUpperCase() : undefined),
});

const backed = agent({
  name: 'backed',
  model: down,
  history: { compactAfter: 1, keep: 0, model: scriptedModel(() => 'A summary.') },
  beforeModel({ request }) {
    request.instruction = 'Edited';
  },
  onModelError: [({ error, set }) => set('status', error.status), fallback(echo)],
});

/** Every kind of task and wait that the examples lack. */
export const medley = sequence({
  name: 'medley',
  steps: [
    ask({ name: 'colour', question: 'Which colour?', outputKey: 'colour' }),
    step({ name: 'list', run: ({ state }) => state.set('items', ['a', 'b', 'c']) }),
    fanOut({ name: 'all', over: 'items', each: agent({ name: 'each', model: echo, instruction: '{colour} {item}' }) }),
    router({ name: 'pick', routes: { lead }, route: () => 'lead' }),
    backed,
  ],
});
