import { expect, test } from 'vitest';
import { createActor, createMachine, emit, fromCallback, transition } from 'xstate';
import { inStepScope } from '../../xstate/step-scope.ts';

/** A machine that takes each step in a copy of its scope, and logs what it does. */
function logging(log, wrap = inStepScope) {
  const machine = createMachine({
    initial: 'working',
    states: {
      working: {
        entry: () => log.push('entered'),
        invoke: { src: fromCallback(() => log.push('started') && (() => log.push('stopped'))) },
        on: { go: { target: 'done', actions: [({ event }) => log.push(event.type), emit({ type: 'gone' })] } },
      },
      done: {},
    },
  });
  const { getInitialSnapshot, transition } = machine;
  return Object.assign(machine, {
    getInitialSnapshot: (scope, input) => wrap(scope, (own) => getInitialSnapshot(own, input)),
    transition: (snapshot, event, scope) => wrap(scope, (own) => transition(snapshot, event, own)),
  });
}

test('inStepScope: a machine does the same in a copy of its scope, also with the actions that wait for its start', () => {
  const [theirs, ours] = [(scope, step) => step(scope), inStepScope].map((wrap) => {
    const log = [];
    const actor = createActor(logging(log, wrap));
    actor.on('gone', () => log.push('emitted'));
    actor.start().send({ type: 'go' });
    return log;
  });
  expect(ours).toEqual(theirs);
  expect(ours).toEqual(['started', 'entered', 'go', 'stopped', 'emitted']);
});

test('inStepScope: the pure `transition` still gives its actions whole', () => {
  const machine = logging([]);
  const [, actions] = transition(machine, machine.resolveState({ value: 'working' }), { type: 'go' });
  expect(actions.filter(({ exec, info }) => !exec || info.event.type !== 'go')).toEqual([]);
  expect(actions.map(({ type }) => type)).toContain('xstate.emit');
});
