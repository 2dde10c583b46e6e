import {
  BaseLlm,
  FunctionTool,
  isFinalResponse,
  LlmAgent,
  LoopAgent,
  ParallelAgent,
  SequentialAgent,
} from '@google/adk';
import { runnerOf } from './adk.js';

const said = (text) => ({ role: 'model', parts: [{ text }] });
const isBanned = ({ userContent }) => userContent.parts.some(({ text }) => text?.includes('Paris'));

/** As ADK documents each thing. `tuned` adds every other flag that helps, and guards the root instead of the agent. */
export function kit({ ends, reply, send, tuned }) {
  const flag = tuned ? 'temp:is_finish' : 'is_finish';
  function execute(_, { state, actions, invocationContext }) {
    if (ends === 'flag') state.set(flag, true);
    if (ends === 'run') invocationContext.endInvocation = true;
    if (ends === 'loop' || (ends === 'run' && tuned))
      Object.assign(actions, { escalate: true, skipSummarization: true });
    return send();
  }
  const extras = {
    E: {
      tools: [new FunctionTool({ name: 'send', description: 'Sends.', execute })],
      beforeModelCallback: ({ context }) => (context.state.get(flag) ? { content: said('Done.') } : undefined),
    },
    G: { beforeModelCallback: ({ context }) => (isBanned(context) ? { content: said('Blocked.') } : undefined) },
  };
  const guard = tuned ? { beforeAgentCallback: (context) => (isBanned(context) ? said('Blocked.') : undefined) } : {};
  const modelOf = (name) =>
    new (class extends BaseLlm {
      async *generateContentAsync({ contents }, _streams, signal) {
        yield { content: { role: 'model', parts: [await reply(name, contents, signal)] } };
      }
    })({ model: 'scripted' });
  return {
    agent: (name) => new LlmAgent({ name, model: modelOf(name), ...extras[name] }),
    sequence: (name, subAgents) => new SequentialAgent({ name, subAgents, ...guard }),
    loop: (name, subAgents, maxIterations) => new LoopAgent({ name, subAgents, maxIterations }),
    parallel: (name, subAgents) => new ParallelAgent({ name, subAgents }),
    async session(flow) {
      const { newSession, start } = runnerOf(flow);
      const session = await newSession();
      return async (message) => {
        let answer;
        for await (const event of await start(message, session)) {
          if (event.errorCode) throw new Error(event.errorMessage);
          const [part] = event.content?.parts ?? [];
          if (part && isFinalResponse(event)) answer = part.text ?? part.functionResponse?.response.result;
        }
        return answer;
      };
    },
  };
}
