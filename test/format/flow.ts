import {
  agent,
  agentTool,
  ask,
  blockWords,
  decide,
  fallback,
  fanOut,
  finishWhen,
  loop,
  parallel,
  redact,
  router,
  sequence,
  step,
  tool,
} from 'agentchart';
import { scriptedModel } from 'agentchart/testing';
import { setup } from 'xstate';
import * as z from 'zod';

/** The flow that wrote format-1.sql. It has every kind of chart, and must stay as it is. */
export function storedFlow(effect: (name: string) => unknown) {
  const model = scriptedModel(({ agent, contents, tools }) => {
    if (agent === 'pick_chooser') return '{"route":"work"}';
    if (!tools.length || contents.at(-1).parts[0].functionResponse) return `${agent} done`;
    return { calls: tools.map(({ name }) => ({ name, args: { request: 'Pay', agentName: 'clerk' } })) };
  });
  const logging = (name, options = {}) =>
    tool({
      name,
      description: name,
      execute: async (_, { state }) => {
        state.update('log', (log = []) => [...log, name]);
        return (await effect(name)) ?? 'ok';
      },
      ...options,
    });
  const payer = agent({
    name: 'payer',
    model,
    tools: [logging('pay', { needsApproval: true }), logging('look')],
    beforeModel: [finishWhen('never'), () => {}],
    afterModel: redact('secret'),
    onModelError: fallback(model),
    beforeTool: () => {},
    onToolError: () => {},
    afterTool: () => {},
    history: { compactAfter: 9 },
  });
  const clerk = agent({ name: 'clerk', model, tools: [agentTool(payer)], transferTo: [] });
  const questions = fanOut({
    name: 'questions',
    over: 'items',
    each: ask({ name: 'question', question: '{item}?' }),
    outputKey: 'answers',
  });
  const choose = decide({ name: 'choose', model, events: { go: z.object({}) } });
  const mine = setup({ actors: { choose, questions } }).createMachine({
    id: 'mine',
    initial: 'choosing',
    states: {
      choosing: { invoke: { src: 'choose' }, on: { go: 'asking' } },
      asking: { invoke: { src: 'questions', onDone: 'done' } },
      done: { type: 'final' },
    },
  });
  const count = step({
    name: 'count',
    run({ state }) {
      for (const key of ['turns', 'user:turns', 'app:turns']) state.update(key, (turns = 0) => turns + 1);
    },
  });
  const work = parallel({ name: 'work', branches: [agent({ name: 'triage', model, subAgents: [clerk] }), mine] });
  const closing = loop({
    name: 'closing',
    steps: [agent({ name: 'mailer', model, tools: [logging('mail')] })],
    maxIterations: 1,
  });
  return sequence({
    name: 'stored',
    beforeAgent: blockWords(['Paris']),
    afterAgent: redact('secret'),
    steps: [count, router({ name: 'pick', model, routes: { work } }), closing],
  });
}

/** The flow that wrote format-1-entries.sql, for the entries that the other's journal lacks. It must stay as it is. */
export function entriesFlow() {
  const model = scriptedModel(({ contents, tools }) => {
    const result = contents.at(-1).parts[0].functionResponse?.response.output;
    return result ?? (tools.length ? { calls: [{ name: 'delegate', args: { request: 'Request' } }] } : 'A secret');
  });
  const count = step({
    name: 'count',
    run: ({ state }) => state.update('app:stats', (stats) => ({ ...stats, orders: 2 })),
  });
  const each = agent({ name: 'each', model });
  const notes = fanOut({ name: 'notes', over: 'items', each, afterAgent: redact('secret') });
  const mine = setup({ actors: { notes } }).createMachine({
    id: 'mine',
    initial: 'noting',
    states: { noting: { invoke: { src: 'notes', onDone: 'done' } }, done: { type: 'final' } },
  });
  const echo = step({ name: 'echo', run: ({ message }) => message });
  const delegate = sequence({ name: 'delegate', steps: [ask({ name: 'question', question: 'Where?' }), echo] });
  const boss = agent({ name: 'boss', model, tools: [agentTool(delegate)] });
  return sequence({ name: 'entries', beforeAgent: blockWords(['Paris']), steps: [count, mine, boss] });
}

export const answersTo = (pending) =>
  Object.fromEntries(pending.map(({ id, kind }) => [id, kind === 'input' ? { value: 'Yes' } : { approved: true }]));
