import { createRunner, finishWhen, run, sequence, stream } from 'agentchart';
import { given, scriptedModel } from 'agentchart/testing';
import 'agentchart/vitest';
import { describe, expect, test } from 'vitest';
import { call, named, pay } from './flows.ts';

function shop(script = [call('pay', { amount: 'x' }), call('pay', { amount: 5 })], toolOptions = {}) {
  const model = scriptedModel({ greeter: () => 'Hello.', clerk: script });
  const tools = [pay({ execute: (_, { state }) => state.set('paid', true), ...toolOptions })];
  const clerk = named('clerk', { model, tools, beforeModel: [finishWhen('paid', { reply: 'Paid.' })] });
  return sequence({ name: 'shop', steps: [named('greeter', { model }), clerk] });
}

const stepped = () =>
  given(shop(), 'Pay')
    .reply('Hello.')
    .reply(call('pay', { amount: 'x' }))
    .reply(call('pay', { amount: 5 }))
    .resolve('pay', undefined, { state: { paid: true } });

async function streamed() {
  for await (const event of stream(shop(), 'Pay')) if (event.type === 'result') return event.result;
}

describe.each([
  ['a stepper', stepped],
  ["a stepper's result", () => stepped().result],
  ['a run', () => run(shop(), 'Pay')],
  ['a stream', streamed],
  ["a runner's turn", () => createRunner(shop()).run('Pay')],
])('on %s', (_, play) => {
  test('they pass for what happened, and their negations for what did not', async () => {
    const turn = await play();
    expect(turn).toHaveVisited('greeter', 'shop.clerk', 'checking', 'clerk.runningTools', 'clerk.finished');
    expect(turn).not.toHaveVisited('clerk.answered', 'failed');
    expect(turn).toHaveFired('finishWhen paid');
    expect(turn).not.toHaveFired('canRetry');
    expect(turn).toHaveCalledTool('pay', { amount: expect.any(Number) });
    expect(turn).not.toHaveCalledTool('pay', { amount: 'x' });
    expect(turn).toHaveMadeModelCalls(3);
    expect(turn).toHaveMadeModelCalls({ clerk: 2 });
    expect(turn).toHaveEndedBy({ agent: 'clerk', rule: 'finishWhen paid' });
    expect(turn).not.toBeWaitingFor({ kind: 'approval' });
  });

  test('they fail with what was found and the path', async () => {
    const it = expect(await play());
    const failing = (found) => new RegExp(`${found}[^]*Path:\n  shop: greeter → clerk`);
    expect(() => it.toHaveVisited('clerk', 'greeter')).toThrow(failing('did not enter "greeter" after "clerk"'));
    expect(() => it.toHaveFired('canRetry')).toThrow(failing('It fired "hasCalls"'));
    expect(() => it.toHaveCalledTool('pay', { amount: 6 })).toThrow(failing('It called pay.*"amount": 5'));
    expect(() => it.toHaveMadeModelCalls(2)).toThrow(failing('It made 3: 1 by "greeter", 2 by "clerk"'));
    expect(() => it.toHaveEndedBy({ tool: 'pay' })).toThrow(failing('It was ended by .*finishWhen paid'));
    expect(() => it.not.toHaveVisited('failed', 'greeter')).toThrow(failing('It visited "greeter"'));
  });
});

test('a failure reads well', async () => {
  const result = await run(shop([call('pay', { amount: 5 })]), 'Pay');
  expect(() => expect(result).toHaveMadeModelCalls(1)).toThrowErrorMatchingInlineSnapshot(`
    [Error: Expected "shop" to have made 1 model calls. It made 2: 1 by "greeter", 1 by "clerk".
    Path:
      shop: greeter → clerk ─[wasFinished]→ finished
        greeter: callingModel → answered
        clerk: checking → callingModel ─[hasCalls]→ runningTools ─[allCallsDone]→ checking ─[finishWhen paid]→ finished]
  `);
});

test('a misspelt name throws, even under not', () => {
  const at = given(shop(), 'Pay');
  expect(() => expect(at).not.toBeIn('clerk.cheking')).toThrow(/no state "clerk.cheking".*"clerk.checking"/);
  expect(() => expect(at).not.toHaveVisited('cheking')).toThrow(/no state/);
  expect(() => expect(at).not.toHaveFired('finishWhen')).toThrow(/no guard.*"finishWhen paid"/);
  expect(() => expect(at).not.toHaveCalledTool('pya')).toThrow(/no tool "pya". It has "pay"/);
  expect(() => expect(at).toHaveMadeModelCalls({ clerc: 0 })).toThrow(/no agent "clerc"/);
  expect(() => expect(at).not.toHaveEndedBy('pay')).toThrow(/takes an object/);
  expect(() => expect(at).not.toBeWaitingFor({ tool: 'pay' })).toThrow(/no option "tool"/);
});

test('a stepper says where it is and what it waits for', () => {
  const at = given(shop(), 'Pay').reply('Hello.');
  expect(at).toBeIn('clerk.callingModel');
  expect(at).not.toBeIn('greeter');
  expect(at).toBeWaitingFor({ kind: 'model', request: { agent: 'clerk' } });
  expect(() => expect(at).toBeWaitingFor({ kind: 'tool' })).toThrow(/the model of "clerk"/);
});

test('they work on promises and on errors, and refuse anything else', async () => {
  await expect(run(shop(), 'Pay')).resolves.toHaveMadeModelCalls(3);
  await expect(run(shop([{ error: 'Gone' }]), 'Pay')).rejects.toHaveVisited('clerk.failed');
  await expect(run(shop([{ error: 'Gone' }]), 'Pay')).rejects.toHaveMadeModelCalls(2);
  expect(() => expect(Promise.resolve()).not.toHaveVisited('clerk')).toThrow(/Await it first/);
  expect(() => expect(undefined).not.toHaveVisited('clerk')).toThrow(/Expected a stepper/);
});

test('a resumed turn has its whole path, and a denied tool was not called', async () => {
  const runner = createRunner(shop([call('pay', { amount: 5 }), 'Not paid.'], { needsApproval: true }));
  const paused = await runner.run('Pay');
  expect(paused).toBeWaitingFor({ kind: 'approval', name: 'pay', args: { amount: 5 } });
  const denied = await runner.resume(paused.sessionId, { [paused.pending[0].id]: { approved: false } });
  expect(denied).toHaveVisited('greeter', 'pay.awaitingApproval', 'clerk.answered');
  expect(denied).not.toHaveCalledTool('pay');
  expect(paused).not.toHaveVisited('clerk.answered');
});

test('two runners with sessions of one id keep their own paths', async () => {
  const paying = [call('pay', { amount: 5 }), 'Paid.'];
  const first = createRunner(shop(paying, { needsApproval: true }));
  const second = createRunner(
    shop([{ error: 'Busy.', retryable: true, retryAfterMs: 0 }, ...paying], { needsApproval: true }),
  );
  const { pending } = await first.run('Pay', { sessionId: 's' });
  expect(await second.run('Pay', { sessionId: 's' })).toHaveVisited('clerk.waitingToRetry');
  expect(await first.resume('s', { [pending[0].id]: { approved: true } })).not.toHaveVisited('clerk.waitingToRetry');
});

test('concurrent runs keep their own paths', async () => {
  const [paid, chatted] = await Promise.all([run(shop(), 'Pay'), run(shop(['Bye.']), 'Hi')]);
  expect(paid).toHaveCalledTool('pay');
  expect(chatted).not.toHaveCalledTool('pay');
});
