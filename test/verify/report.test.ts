import { router, rule, sequence } from 'agentchart';
import { formatReport, verify } from 'agentchart/testing';
import { expect, test, vi } from 'vitest';
import { and, assign, enqueueActions, fromPromise, not, raise, spawnChild } from 'xstate';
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

test("calls no model, tool, callback, rule, route or action of the user's", async () => {
  const spy = vi.fn();
  const a = plain('a', {
    tools: [toolNamed('t', { execute: spy, needsApproval: spy })],
    beforeModel: [spy, rule({ name: 'r', when: spy, reply: spy })],
    instruction: spy,
  });
  const own = chart(
    { work: fromPromise(spy) },
    { a: { entry: spy, invoke: { src: 'work', onDone: 'done' } }, done: final },
  );
  await expectOk(router({ name: 'flow', route: spy, routes: { a, own } }));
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
  const report = await verify(chart({}, { ...Object.fromEntries(states), s20: final }));
  expect(formatReport(report)).toMatch(/^Not verified.*Gave up:.*more than \d+ states/s);
}, 30_000);

const isGift = (text) => text === 'gift';
const GIFTS = { gift: true };
test.each([
  ['a regular expression', ({ context: { text } }) => ({ text, free: /gift/.test(text) })],
  ['a list', ({ context: { text } }) => ({ text, free: ['gift'].includes(text) })],
  ['a helper', ({ context: { text } }) => ({ text: text.trim(), free: isGift(text) })],
  ['a table', ({ context: { text } }) => ({ text, free: GIFTS[text] })],
  ['a set', { kinds: ({ context }) => [...new Set(['gift', context.text])] }],
])('does not know what %s makes of text that an assignment also keeps', async (_, assignment) => {
  const guard = ({ context }) => context.free ?? context.kinds.length === 1;
  const flow = chart(
    {},
    { a: { entry: assign(assignment), always: [{ guard, target: 'yes' }, 'no'] }, yes: final, no: final },
    { context: ({ input }) => ({ text: input.message, kinds: [] }) },
  );
  await expectOk(flow, { reachable: ['own.yes', 'own.no'] });
});

test.each([
  ['a variable outside', () => globalThis.flag],
  ['chance', ({ context }) => context.open && Math.random() > 2],
  ['the input', ({ context }) => context.message === 'secret'],
  ['a value made from the input', ({ context }) => context.isLong],
  ['one part of a combination', and([({ context }) => context.open, not(({ context }) => !context.message)])],
])('lets a guard that reads %s go either way', async (_, guard) => {
  const entry = assign({ isLong: ({ context }) => context.message.length > 100 });
  const flow = chart(
    {},
    { a: { entry, always: [{ guard, target: 'yes' }, 'no'] }, yes: final, no: final },
    {
      context: ({ input }) => ({ open: true, message: input.message }),
    },
  );
  const { assumptions } = await expectOk(flow, { reachable: ['own.yes', 'own.no'] });
  expect(assumptions).toContainEqual(expect.stringContaining('may go either way'));
});

test('formats a violation with its path, its test and the assumptions', async () => {
  const flow = once('a', {
    tools: [toolNamed('pay')],
    beforeModel: rule({ name: 'closed', when: ({ state }) => state.closed }),
  });
  expect(formatReport(await verify(flow, { needsApproval: ['pay'] }))).toMatchInlineSnapshot(`
    "1 violation. A turn makes at most 250 model calls, and only limits.modelCalls keeps it to that.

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
