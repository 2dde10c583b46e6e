import { expect, test, vi } from 'vitest';
import { assign, createActor, createMachine, fromCallback, spawnChild, transition } from 'xstate';
import { assignContext, stopChildren, throwing } from '../../xstate/actions.ts';

function parentWith(actions) {
  const stopped = vi.fn();
  const worker = fromCallback(() => stopped);
  const machine = createMachine({
    context: { reason: 'Out of order' },
    entry: [spawnChild(worker, { id: 'a' }), spawnChild(worker, { id: 'b' })],
    on: { go: { actions } },
  });
  return { machine, stopped, actor: createActor(machine) };
}

test('stopChildren: XState calls `resolve` of an action in a pure transition, and `execute` only in an actor', () => {
  const { machine, stopped, actor } = parentWith(stopChildren);
  const [next] = transition(machine, actor.start().getSnapshot(), { type: 'go' });
  expect([next.children, stopped.mock.calls.length]).toEqual([{}, 0]);
  actor.send({ type: 'go' });
  expect([actor.getSnapshot().children, stopped.mock.calls.length]).toEqual([{}, 2]);
});

test('throwing: what a deferred function throws fails the actor, after the work that was deferred before', () => {
  const { stopped, actor } = parentWith([throwing(({ reason }) => new Error(reason)), stopChildren]);
  const error = vi.fn();
  actor.subscribe({ error });
  actor.start().send({ type: 'go' });
  expect([error.mock.calls, stopped.mock.calls.length]).toEqual([[[new Error('Out of order')]], 2]);
});

test("assignContext: it gives the snapshot that XState's own `assign` gives, and leaves the one before as it was", () => {
  const double = ({ context, event }) => ({ count: context.count * 2 + event.more });
  const [theirs, ours] = [assign(double), assignContext(double)].map((action) => {
    const machine = createMachine({
      context: { count: 1, kept: true },
      initial: 'idle',
      states: { idle: { tags: 'resting', on: { go: { actions: [action, action] } } } },
    });
    const actor = createActor(machine).start();
    const before = actor.getSnapshot();
    actor.send({ type: 'go', more: 1 });
    const { type, assignment } = action;
    return [before.context, { ...actor.getSnapshot(), machine: undefined, _nodes: undefined }, type, assignment];
  });
  expect(ours).toEqual(theirs);
  expect(ours.slice(0, 2)).toMatchObject([{ count: 1 }, { context: { count: 7, kept: true } }]);
});
