import { loop, router, rule, sequence } from 'agentchart';
import { formatReport, verify } from 'agentchart/testing';
import { expect, test, vi } from 'vitest';
import { assign, enqueueActions, fromPromise, raise, spawnChild } from 'xstate';
import { chart, expectOk, final, model, once, plain, runPrinted, toolNamed, violation } from './kit.ts';

test.each(['guardrail', 'finish-after-tool', 'end-from-tool', 'order', 'support-desk'])(
  'the example %s verifies',
  async (name) => {
    await expectOk((await import(`../../examples/${name}.ts`)).default);
  },
);

test('proves that the support desk refunds only with approval', async () => {
  await expectOk((await import('../../examples/support-desk.ts')).default, { needsApproval: ['refund'] });
});

test("calls no model, tool or other function of the user's", async () => {
  const spy = vi.fn();
  const a = plain('a', {
    tools: [toolNamed('t', { execute: spy, needsApproval: spy })],
    beforeModel: [spy, rule({ name: 'r', when: spy, reply: spy })],
    instruction: spy,
  });
  const own = chart(
    { work: fromPromise(spy) },
    {
      a: {
        entry: [spy, assign(spy), assign({ key: spy })],
        invoke: { src: 'work', input: spy, onDone: [{ guard: spy, target: 'done' }, 'done'] },
      },
      done: final,
    },
    { context: spy, output: spy },
  );
  const again = loop({ name: 'again', steps: [a], maxIterations: 2, until: spy }).provide({
    guards: { wasBlocked: spy },
  });
  await expectOk(router({ name: 'flow', route: spy, routes: { again, own } }), { noSpawn: ['own'] });
  expect([spy.mock.calls, model.requests]).toEqual([[], []]);
});

test.each([
  ['spawnChild', spawnChild('a')],
  ['enqueueActions', enqueueActions(() => {})],
  ['spawn', assign({ child: ({ spawn }) => spawn('a') })],
  ['a delayed raise', raise({ type: 'go' }, { delay: 1 })],
])('gives up on %s, and then claims nothing', async (what, entry) => {
  const own = chart({ a: once('a') }, { a: { entry, always: 'done' }, done: final });
  expect(await verify(sequence({ name: 'flow', steps: [own] }), { unreachable: ['a.answered'] })).toMatchObject({
    ok: false,
    maxModelCalls: 250,
    gaveUp: [expect.stringContaining(what)],
  });
});

test('gives up on a machine with too many states', async () => {
  const toss = (index) => (side) => [side, { target: `s${index + 1}`, actions: assign({ [`coin${index}`]: side }) }];
  const states = Array.from({ length: 20 }, (_, index) => [
    `s${index}`,
    { on: Object.fromEntries(['heads', 'tails'].map(toss(index))) },
  ]);
  const report = await verify(chart({}, { ...Object.fromEntries(states), s20: final }), { pure: ['own'] });
  expect(formatReport(report)).toMatch(/^Not verified.*Gave up:.*more than \d+ states/s);
}, 30_000);

test('formats a violation with its path, its test and the assumptions', async () => {
  const flow = once('a', {
    tools: [toolNamed('pay')],
    beforeModel: rule({ name: 'closed', when: ({ state }) => state.closed }),
  });
  expect(formatReport(await verify(flow, { needsApproval: ['pay'] }))).toMatchInlineSnapshot(`
    "1 violation. A turn makes at most 40 model calls.

      expected  without retries    at most
             2               26         40  calls by a

    needsApproval: "pay" can run without approval.
      a: starts [not closed] → checking → callingModel
      a: the model calls pay → runningTools

      test("\\"pay\\" can run without approval.", () => {
        const at = given(flow, "Hello")
          .reply({ calls: [{ name: "pay" }] }, { agent: "a" });
        expect(at.effects.map(({ name }) => name)).not.toContain("pay");
      });

    Assumed:
      - Guard "closed" of "a" may go either way."
  `);
});

test("keeps a rule's name as text in a printed test", async () => {
  const name = 'x\nthrow new TypeError() //\u001b[2J';
  const flow = once('a', { beforeAgent: rule({ name, when: ({ userText }) => userText === 'Hello', reply: 'No.' }) });
  const properties = { unreachable: ['a.finished'] };
  const found = await violation(flow, 'unreachable', properties);
  expect(() => runPrinted(found, flow)).toThrow('a.finished');
  expect(formatReport(await verify(flow, properties))).not.toContain('\u001b');
});

test('refuses what is not a flow', async () => {
  await expect(verify(undefined)).rejects.toMatchObject({ code: 'invalid_definition' });
});

test('a large cost is written to the cent, and not rounded down', async () => {
  const report = {
    ...(await verify(plain('a'))),
    expectedCost: 0.01234,
    maxCostWithoutRetries: 12.34,
    maxCost: 1234.56,
  };
  expect(formatReport(report)).toMatch(/\$0\.0123 +\$12\.34 +\$1,234\.56/);
});
