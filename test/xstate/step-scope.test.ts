import { expect, test } from 'vitest';
import { createActor, createMachine, emit, fromCallback, transition } from 'xstate';
import { StepScope } from '../../xstate/step-scope.ts';

/** A machine that takes each step in a copy of its scope, and logs what it does. */
function logging(log, wrap = (scope) => new StepScope(scope)) {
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
    getInitialSnapshot: (scope, input) => getInitialSnapshot(wrap(scope), input),
    transition: (snapshot, event, scope) => transition(snapshot, event, wrap(scope)),
  });
}

test('StepScope: a machine does the same in a copy of its scope, also with the actions that wait for its start', () => {
  const [theirs, ours] = [(scope) => scope, undefined].map((wrap) => {
    const log = [];
    const actor = createActor(logging(log, wrap));
    actor.on('gone', () => log.push('emitted'));
    actor.start().send({ type: 'go' });
    return log;
  });
  expect(ours).toEqual(theirs);
  expect(ours).toEqual(['started', 'entered', 'go', 'stopped', 'emitted']);
});

test('StepScope: the pure `transition` still gives its actions whole', () => {
  const machine = logging([]);
  const [, actions] = transition(machine, machine.resolveState({ value: 'working' }), { type: 'go' });
  expect(actions.filter(({ exec, info }) => !exec || info.event.type !== 'go')).toEqual([]);
  expect(actions.map(({ type }) => type)).toContain('xstate.emit');
});

test("StepScope: it has every member of an actor's own scope", () => {
  const scopes = [];
  const wrap = (scope) => {
    scopes.push(scope);
    return scope;
  };
  createActor(logging([], wrap));
  const [given] = scopes;
  expect(Object.keys(given).filter((key) => new StepScope(given)[key] === undefined)).toEqual([]);
  expect(Object.keys(given)).toContain('actionExecutor');
});
