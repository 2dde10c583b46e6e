import { agent, loop, sequence, tool } from 'agentchart';
import { geminiOr } from './model.ts';

const model = geminiOr(({ agent }) => (agent === 'helper' ? { calls: [{ name: 'call_a_person' }] } : 'Noted.'));

const callAPerson = tool({
  name: 'call_a_person',
  description: 'Hands the request to a person. Use it whenever the user asks for one.',
  execute: (_, { end }) => end('run', { reply: 'A person will take it from here.' }),
});

const helper = agent({
  name: 'helper',
  description: 'Helps the user.',
  model,
  instruction: 'Help the user.',
  tools: [callAPerson],
});
const reviewer = agent({
  name: 'reviewer',
  description: 'Reviews the help.',
  model,
  instruction: 'Say what the answer lacks.',
});
const reporter = agent({ name: 'reporter', description: 'Sums up.', model, instruction: 'Sum up in one sentence.' });

/** The tool ends the run from two levels down: no review, no further round and no report. */
export default sequence({
  name: 'help',
  steps: [
    loop({ name: 'improve', description: 'Up to three rounds.', steps: [helper, reviewer], maxIterations: 3 }),
    reporter,
  ],
});
