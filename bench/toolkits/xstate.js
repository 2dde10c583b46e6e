// The floor: the least that a machine can do for the same steps. No session, budget, timeout, retry or error path.
import { assign, createActor, fromPromise, setup, toPromise } from 'xstate';

function agentOf(script, { finishesAfterTool = false, expert } = {}) {
  const [tool] = script.tools;
  const record = assign(({ context, event }) => {
    context.messages.push(event.output);
    return { last: event.output };
  });
  return setup({
    actors: {
      model: fromPromise(({ input }) => script.next(input.length)),
      tool: expert ?? fromPromise(async ({ input }) => ({ text: await tool.execute(tool.parameters.parse(input)) })),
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
    output: ({ context }) => context.last,
  });
}

const turnsOf = (machine, script) => () => async () =>
  (await toPromise(createActor(machine, { input: script.message }).start())).text;

export const chat = (script) => turnsOf(agentOf(script), script);

export function pipeline(script) {
  const actions = assign(({ event }) => ({ text: event.output.text }));
  const step = (src, target) => ({
    invoke: { src, input: ({ context }) => context.text, onDone: { target, actions } },
  });
  const machine = setup({
    actors: { writer: agentOf(script), mailer: agentOf(script, { finishesAfterTool: true }) },
  }).createMachine({
    context: ({ input }) => ({ text: input }),
    initial: 'writer',
    states: { writer: step('writer', 'mailer'), mailer: step('mailer', 'done'), done: { type: 'final' } },
    output: ({ context }) => context,
  });
  return turnsOf(machine, script);
}

/** An agent whose tool is a second agent. After a transfer it ends with that agent's answer. */
function team(script, finishesAfterTool) {
  script.handOverTool();
  return turnsOf(agentOf(script, { finishesAfterTool, expert: agentOf(script) }), script);
}

export const transfer = (script) => team(script, true);
export const delegate = (script) => team(script, false);
