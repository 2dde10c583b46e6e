import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { createActor, createMachine, setup } from 'xstate';
import { dueAt, parseAfter, restoreTimers, savedTimers, timersOf } from '../../xstate/timers.ts';

beforeEach(() => vi.useFakeTimers({ now: 1000 }));
afterEach(() => vi.useRealTimers());

const child = createMachine({
  id: 'child',
  initial: 'one',
  states: { one: { after: { 100: 'two' } }, two: { after: { 50: 'three' } }, three: {} },
});
const parent = setup({ actors: { child } }).createMachine({ invoke: { id: 'below', src: 'child' } });
const valueIn = (root) => root.getSnapshot().children.below.getSnapshot().value;

test("timersOf and dueAt: the system's snapshot has `_scheduledEvents`, each with its start and its delay", () => {
  expect(timersOf(createActor(parent).start()).map(dueAt)).toEqual([1100]);
});

test('savedTimers and parseAfter: the event of a timer is `xstate.after.<delay>.<state id>`, and is its id too', () => {
  const type = 'xstate.after.100.child.one';
  expect(savedTimers(createActor(parent).start())).toEqual([
    { source: ['below'], target: ['below'], id: type, event: { type }, dueAt: 1100 },
  ]);
  expect(parseAfter(type)).toEqual({ delay: '100', stateId: 'child.one' });
});

test.each([
  [60, 'one', 40],
  [120, 'two', 30],
])('restoreTimers: a restored actor has no timers until `scheduler` is given them, %i ms on', (passed, value, left) => {
  const first = createActor(parent).start();
  const [snapshot, timers] = [first.getPersistedSnapshot(), savedTimers(first)];
  first.stop();
  vi.advanceTimersByTime(passed);
  const restored = createActor(parent, { snapshot }).start();
  expect(timersOf(restored)).toEqual([]);
  restoreTimers(restored, timers);
  vi.advanceTimersByTime(left - 1);
  expect(valueIn(restored)).toBe(value);
  vi.advanceTimersByTime(1);
  expect(valueIn(restored)).not.toBe(value);
});

test('restoreTimers: the clock is given no negative delay for a timer that is overdue', () => {
  const delays = [];
  const clock = { setTimeout: (_, delay) => delays.push(delay), clearTimeout() {} };
  const first = createActor(parent).start();
  const [snapshot, timers] = [first.getPersistedSnapshot(), savedTimers(first)];
  first.stop();
  vi.advanceTimersByTime(1000);
  const restored = createActor(parent, { snapshot, clock }).start();
  restoreTimers(restored, timers);
  expect([valueIn(restored), Math.min(...delays)]).toEqual(['three', 0]);
});
