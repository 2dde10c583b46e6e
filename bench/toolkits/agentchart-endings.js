import { agent, blockWords, createRunner, finishWhen, loop, parallel, sequence, tool } from 'agentchart';

export function kit({ ends, reply, send }) {
  function execute(_, { state, end }) {
    if (ends === 'flag') state.set('is_finish', true);
    else end(ends);
    return send();
  }
  const extras = {
    E: {
      tools: [tool({ name: 'send', description: 'Sends.', execute })],
      beforeModel: ends === 'flag' ? [finishWhen('is_finish', { reply: 'Done.' })] : [],
    },
    G: { beforeModel: [blockWords(['Paris'], { reply: 'Blocked.' })] },
  };
  const generate = async ({ agent, contents }, { signal }) => ({ parts: [await reply(agent, contents, signal)] });
  return {
    agent: (name) => agent({ name, model: { name: 'scripted', generate }, ...extras[name] }),
    sequence: (name, steps) => sequence({ name, steps }),
    loop: (name, steps, maxIterations) => loop({ name, steps, maxIterations }),
    parallel: (name, branches) => parallel({ name, branches }),
    session(flow) {
      const runner = createRunner(flow);
      return async (message) => (await runner.run(message, { sessionId: 'session' })).text;
    },
  };
}
