import { AgentError, agent, createRunner, run, sequence } from 'agentchart';
import { scriptedModel } from 'agentchart/testing';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { calls, counted } from './kit.ts';

const down = new Error('The log sink is down.');

/** A turn with a retry, so that XState is also entered from a timer. */
function paying() {
  const pay = counted('pay');
  const busy = new AgentError('model_error', 'Busy.', { retryable: true });
  const model = scriptedModel([{ error: busy }, calls('pay'), 'Paid.']);
  return {
    pay,
    flow: sequence({ name: 's', steps: [agent({ name: 'a', model, tools: [pay], retry: { delayMs: 1 } })] }),
  };
}

beforeEach(() => void vi.spyOn(console, 'error').mockImplementation(() => {}));
afterEach(() => vi.restoreAllMocks());

describe.each([
  [
    'throws',
    () => {
      throw down;
    },
  ],
  ['rejects', () => Promise.reject(down)],
])('what %s is logged once, and changes neither the turn nor what others see', (_, fail) => {
  test.each(['event', 'inspect', 'end'])("an observer's %s", async (key) => {
    const { flow, pay } = paying();
    const other = vi.fn();
    const runner = createRunner(flow, { observers: [() => ({ [key]: fail }), () => ({ [key]: other })] });
    expect((await runner.run('Pay')).text).toBe('Paid.');
    expect(pay.runs).toHaveLength(1);
    expect(other).toHaveBeenCalled();
    expect(console.error).toHaveBeenCalledExactlyOnceWith(expect.stringContaining('observer'), down);
  });

  test.each([
    ['the inspect option', { inspect: fail }],
    ['an observer as it starts', { observers: [fail] }],
  ])('%s', async (_, options) => {
    expect((await run(paying().flow, 'Pay', options)).text).toBe('Paid.');
    expect(console.error).toHaveBeenCalledOnce();
  });
});
