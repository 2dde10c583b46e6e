// The floor: the least that a machine can do for the same steps. No session, budget, timeout, retry or error path.
import { assign, createActor, fromPromise, setup, toPromise } from 'xstate';

function agentOf(script, { finishesAfterTool = false } = {}) {
  const [tool] = script.tools;
  const record = assign(({ context, event }) => {
    context.messages.push(event.output);
    return { last: event.output };
  });
  return setup({
    actors: {
      model: fromPromise(({ input }) => script.next(input.length)),
      tool: fromPromise(async ({ input }) => ({ text: await tool.execute(tool.parameters.parse(input)) })),
    },
  }).createMachine({
    context: ({ input }) => ({ messages: [{ text: input }], last: undefined }),
    initial: 'callingModel',
    states: {
      callingModel: {
        invoke: {
          src: 'model',
          input: ({ context }) => context.messages,
          onDone: [
            { guard: ({ event }) => event.output.call, target: 'runningTool', actions: record },
            { target: 'done', actions: record },
          ],
        },
      },
      runningTool: {
        invoke: {
          src: 'tool',
          input: ({ context }) => context.last.call.args,
          onDone: { target: finishesAfterTool ? 'done' : 'callingModel', actions: record },
        },
      },
      done: { type: 'final' },
    },
    output: ({ context }) => context.last.text,
  });
}

const turnsOf = (machine, script) => () => () => toPromise(createActor(machine, { input: script.message }).start());

export const chat = (script) => turnsOf(agentOf(script), script);

export function pipeline(script) {
  const actions = assign(({ event }) => ({ text: event.output }));
  const step = (src, target) => ({
    invoke: { src, input: ({ context }) => context.text, onDone: { target, actions } },
  });
  const machine = setup({
    actors: { writer: agentOf(script), mailer: agentOf(script, { finishesAfterTool: true }) },
  }).createMachine({
    context: ({ input }) => ({ text: input }),
    initial: 'writer',
    states: { writer: step('writer', 'mailer'), mailer: step('mailer', 'done'), done: { type: 'final' } },
    output: ({ context }) => context.text,
  });
  return turnsOf(machine, script);
}
