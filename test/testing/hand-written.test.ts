import { ask, blockWords, sequence } from 'agentchart';
import { given } from 'agentchart/testing';
import { expect, test } from 'vitest';
import { assign, createMachine, fromCallback, fromPromise, log, raise, setup, spawnChild, stopChild } from 'xstate';
import { named, untouched } from './flows.ts';

const checkout = setup({
  actors: { charge: fromPromise(untouched), listen: fromCallback(untouched) },
  actions: { notify: untouched },
  guards: { isPositive: ({ event }) => event.amount > 0 },
}).createMachine({
  id: 'checkout',
  context: {},
  initial: 'open',
  states: {
    open: {
      invoke: { src: 'listen' },
      on: { pay: { guard: 'isPositive', target: 'paying' } },
      after: { 60000: 'expired' },
    },
    paying: {
      initial: 'charging',
      states: {
        charging: {
          invoke: {
            src: 'charge',
            input: ({ event }) => event.amount,
            onDone: {
              target: '#checkout.paid',
              actions: [assign({ receipt: ({ event }) => event.output }), { type: 'notify', params: { to: 'shop' } }],
            },
            onError: '#checkout.open',
          },
        },
      },
    },
    paid: { type: 'final' },
    expired: { type: 'final' },
  },
  output: ({ context }) => ({ text: context.receipt ?? 'Expired.' }),
});

test("a machine's own events, actors and actions are stepped without running its code", () => {
  const paying = given(checkout).send({ type: 'pay', amount: 5 });
  expect([paying.states, paying.guards]).toEqual([['checkout.paying.charging'], ['isPositive']]);
  expect(paying.effects).toEqual([{ kind: 'actor', agent: 'checkout', name: 'charge', input: 5 }]);
  const paid = paying.resolve('charge', 'R-1');
  expect(paid.actions).toEqual([{ type: 'notify', params: { to: 'shop' } }]);
  expect(paid.snapshot.output).toEqual({ text: 'R-1' });
  expect(paying.reject('charge', 'Declined').states).toEqual(['checkout.open']);
});

test('a guard that refuses leaves it where it is, and an unknown event is an error', () => {
  const open = given(checkout);
  expect(open.send({ type: 'pay', amount: 0 })).toMatchObject({ states: ['checkout.open'], guards: [] });
  expect(() => open.send({ type: 'pya' })).toThrow(/no running machine has an event "pya". Their events: "pay"\./i);
  expect(() => open.send('pay')).toThrow(/An event is an object/);
});

test('inside a workflow it gets its events and timers, and its answer goes on', () => {
  const at = given(sequence({ name: 'shop', steps: [checkout, named('thanks')] }), 'Buy');
  const paid = at.send({ type: 'pay', amount: 5 }).resolve('charge', 'R-1');
  expect(JSON.stringify(paid.effects[0].request.contents)).toContain('R-1');
  expect(at.wait().trail.visited).toContain('checkout.expired');
});

test('an inline actor is named after its state, and its unhandled failure fails the run', () => {
  const job = createMachine({
    id: 'job',
    initial: 'busy',
    states: { busy: { invoke: { src: fromPromise(untouched) } } },
  });
  expect(given(job, 'Go').reject('job.busy', 'Broken').error.message).toMatch(/Broken/);
});

test('a chat machine with no message gives each agent that it invokes a turn of its own', () => {
  const guide = named('guide', { beforeModel: [blockWords(['Paris'], { reply: 'No.' })] });
  const chat = setup({ actors: { guide } }).createMachine({
    id: 'chat',
    context: {},
    initial: 'idle',
    states: {
      idle: { on: { message: 'answering' } },
      answering: {
        invoke: {
          src: 'guide',
          input: ({ event }) => ({ message: event.text }),
          onDone: { target: 'idle', actions: assign({ last: ({ event }) => event.output.text }) },
        },
      },
    },
  });
  const first = given(chat).send({ type: 'message', text: 'Kyoto?' }).reply('Yes.');
  expect(first.snapshot.context.last).toBe('Yes.');
  const second = first.send({ type: 'message', text: 'Paris?' });
  expect([second.snapshot.context.last, second.modelCalls]).toEqual(['No.', { guide: 1 }]);
});

test('a timer that sets itself again at once is refused', () => {
  const spin = createMachine({
    id: 'spin',
    initial: 'a',
    states: { a: { after: { 0: { target: 'a', reenter: true } } } },
  });
  expect(() => given(spin).wait(1)).toThrow(/More than 10000 timers/);
});

test('parallel states, spawned actors and built-in actions work as they do in XState', () => {
  const desk = setup({ actors: { fetch: fromPromise(untouched) } }).createMachine({
    id: 'desk',
    type: 'parallel',
    entry: [spawnChild('fetch', { id: 'first', input: 1 }), raise({ type: 'ring' }, { delay: 10 }), log('Open')],
    states: {
      bell: {
        initial: 'quiet',
        states: { quiet: { on: { ring: 'ringing' } }, ringing: { entry: stopChild('first') } },
      },
      lamp: { initial: 'off', states: { off: {} } },
    },
  });
  expect(given(desk).effects.map(({ name }) => name)).toEqual(['fetch', 'timer']);
  const rung = given(desk).wait();
  expect([rung.states.toSorted(), rung.effects]).toEqual([['desk.bell.ringing', 'desk.lamp.off'], []]);
  expect(rung.trail.visited).toEqual(['desk.bell.quiet', 'desk.lamp.off', 'desk.bell.ringing']);
});

test('a deadline over a question leaves the turn paused, and withdraws the question when it passes', () => {
  const timed = setup({ actors: { age: ask({ name: 'age', question: 'How old?' }) } }).createMachine({
    id: 'timed',
    initial: 'asking',
    states: { asking: { invoke: { src: 'age' }, after: { 1000: 'late' } }, late: { type: 'final' } },
    output: { text: 'Too late.' },
  });
  expect(given(timed, 'Go').result.status).toBe('paused');
  expect(given(timed, 'Go').wait().result).toMatchObject({ text: 'Too late.', pending: [] });
});
