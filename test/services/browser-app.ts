import { useMachine } from '@xstate/react';
import { agent, blockWords, createRunner, sequence, tool } from 'agentchart';
import { createElement as h, StrictMode, useState } from 'react';
import { createRoot } from 'react-dom/client';
import * as z from 'zod';

// The page of the browser test. The model answers when the test calls `reply`.

const model = {
  name: 'manual',
  generate: (request, { signal }) =>
    new Promise((resolve) => {
      globalThis.call = { request, signal };
      globalThis.reply = (part) => {
        globalThis.call = undefined;
        resolve({ parts: [part] });
      };
    }),
};
const add = (needsApproval) =>
  tool({
    name: 'add',
    description: 'Adds.',
    parameters: z.object({ a: z.number(), b: z.number() }),
    needsApproval,
    execute: ({ a, b }, { state }) => state.set('sum', a + b),
  });
const guardrail = blockWords(['Paris'], { reply: 'Blocked.' });
const flow = sequence({
  name: 'flow',
  steps: [
    agent({ name: 'adder', model, tools: [add(false)], beforeModel: [guardrail] }),
    agent({ name: 'teller', model, instruction: 'The sum is {sum}.' }),
  ],
});
globalThis.runner = createRunner(agent({ name: 'gated', model, tools: [add(true)] }));

function Turn({ message }) {
  const [{ value, output }] = useMachine(flow, { input: { message } });
  return h('output', null, output ? `${output.status}: ${output.text} (${output.usage.modelCalls})` : `in ${value}`);
}

function App() {
  const [isShown, show] = useState(true);
  const message = new URLSearchParams(location.search).get('message');
  return h(
    'main',
    null,
    isShown && message && h(Turn, { message }),
    h('button', { onClick: () => show(false), type: 'button' }, 'Close'),
  );
}

const app = h(App);
createRoot(document.getElementById('app')).render(location.search.includes('strict') ? h(StrictMode, null, app) : app);
