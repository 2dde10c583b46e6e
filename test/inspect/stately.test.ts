import { toStately } from 'agentchart/inspect';
import { expect, test } from 'vitest';
import { type AnyStateMachine, createActor, createMachine } from 'xstate';
import { toDirectedGraph } from 'xstate/graph';
import mail from '../../examples/finish-after-tool.ts';
import order from '../../examples/order.ts';
import desk from '../../examples/support-desk.ts';
import japanese from '../cli/fixtures/japanese.ts';
import nested from '../cli/fixtures/nested.ts';
import { odd } from './flows.ts';

const imported = (flow: AnyStateMachine) =>
  createMachine(JSON.parse(/createMachine\((.*)\);\n$/s.exec(toStately(flow))?.[1] ?? ''));

test.each(Object.entries({ desk, order, japanese, nested, odd }))(
  'XState accepts the export of %s, and finds every target',
  (_, flow) => {
    const machine = imported(flow);
    expect(toDirectedGraph(machine).children.length).toBeGreaterThan(1);
    expect(machine.id).toBe(flow.id);
  },
);

test('the export can be simulated from the first agent to the rule that ends the last', () => {
  let isSent = false;
  const guards = { hasCalls: () => true, allCallsDone: () => true, 'finishWhen is_finish': () => isSent };
  const actor = createActor(imported(mail).provide({ guards })).start();
  expect(actor.getSnapshot().value).toEqual({ writer: 'call the model' });
  actor.send({ type: 'done' });
  actor.send({ type: 'done' });
  expect(actor.getSnapshot().value).toEqual({ mailer: 'run tools' });
  isSent = true;
  actor.send({ type: 'done' });
  expect(actor.getSnapshot().status).toBe('done');
});
