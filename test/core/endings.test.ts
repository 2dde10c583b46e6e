import { agent, agentTool, createRunner, finishWhen, loop, parallel, rule, run, sequence } from 'agentchart';
import { scriptedModel } from 'agentchart/testing';
import { describe, expect, test } from 'vitest';
import { calls, counted, expectPaired, failure, says, sleep, uses } from './kit.ts';

const ender = (scope, name = 'e') => {
  const stop = counted('stop', () => 'sent', { ends: scope });
  return Object.assign(uses(name, [stop]), { stop });
};

describe('a finish flag', () => {
  const build = () => {
    const mail = counted('mail', (_, { state }) => state.set('is_finish', true));
    const mailer = uses('mailer', [mail], { beforeModel: [finishWhen('is_finish', { reply: 'Done.' })] });
    return { mail, flow: sequence({ name: 'flow', steps: [says('writer'), mailer] }) };
  };

  test('ends the agent with the fixed reply, in two model calls', async () => {
    expect(await run(build().flow, 'Mail it')).toMatchObject({
      status: 'finished',
      text: 'Done.',
      output: undefined,
      endedBy: { agent: 'mailer', rule: 'finishWhen is_finish' },
      usage: {
        modelCalls: 2,
        skippedModelCalls: 1,
        byAgent: { writer: { modelCalls: 1 }, mailer: { skippedModelCalls: 1 } },
      },
    });
  });

  test('lasts one turn, so the tool runs again on the next', async () => {
    const { flow, mail } = build();
    const runner = createRunner(flow);
    await runner.run('One', { sessionId: 's' });
    const second = await runner.run('Two', { sessionId: 's' });
    expect([second.text, second.usage.modelCalls, mail.runs.length]).toEqual(['Done.', 2, 2]);
  });

  test('stays set within the turn, and can leave a loop', async () => {
    const approve = counted('approve', (_, { state }) => state.set('ok', true));
    const critic = uses('critic', [approve], { beforeModel: finishWhen('ok', { ends: 'loop' }) });
    const result = await run(loop({ name: 'refine', steps: [says('writer'), critic], maxIterations: 5 }), 'Go');
    expect(result.usage.modelCalls).toBe(2);
  });

  test("without a reply, the answer is the tool's result", async () => {
    const mail = counted('mail', (_, { state }) => state.set('sent', true) ?? { id: 7 });
    expect((await run(uses('a', [mail], { beforeModel: finishWhen('sent') }), 'Go')).text).toBe('{"id":7}');
  });
});

describe('a tool that ends the run', () => {
  test('stops a sequence, and its result is the answer', async () => {
    const result = await run(sequence({ name: 's', steps: [ender('run'), says('b')] }), 'Go');
    expect(result).toMatchObject({ status: 'finished', text: 'sent', endedBy: { agent: 'e', tool: 'stop' } });
    expect(result.usage.modelCalls).toBe(1);
  });

  test('stops a loop', async () => {
    const e = ender('run');
    const result = await run(loop({ name: 'l', steps: [e, says('b')], maxIterations: 3 }), 'Go');
    expect([result.usage.modelCalls, e.stop.runs.length]).toEqual([1, 1]);
  });

  test('stops everything from any depth', async () => {
    const inner = loop({
      name: 'l',
      steps: [sequence({ name: 'i', steps: [ender('run'), says('b')] })],
      maxIterations: 2,
    });
    expect((await run(sequence({ name: 's', steps: [inner, says('c')] }), 'Go')).usage.modelCalls).toBe(1);
  });

  test('aborts the other branches of a parallel', async () => {
    let signal: AbortSignal;
    const generate = (_, call) => {
      signal = call.signal;
      return new Promise(() => {});
    };
    const slow = agent({ name: 'slow', model: { name: 'slow', generate } });
    const result = await run(parallel({ name: 'p', branches: [ender('run'), slow] }), 'Go');
    expect([result.text, signal.aborted]).toEqual(['sent', true]);
  });

  test('reaches out through an agent used as a tool', async () => {
    const model = scriptedModel([calls(['e', { request: 'Send' }])]);
    const boss = agent({ name: 'boss', model, tools: [agentTool(ender('run'))] });
    const result = await run(sequence({ name: 's', steps: [boss, says('b')] }), 'Go');
    expect(result).toMatchObject({ text: 'sent', endedBy: { agent: 'e', tool: 'stop' }, usage: { modelCalls: 2 } });
    expectPaired(result.messages);
  });

  test('lets the rest of its batch complete', async () => {
    const slow = counted('slow', () => sleep(10).then(() => 'late'));
    const result = await run(uses('a', [counted('stop', (_, { end }) => end('run', { reply: 'Bye.' })), slow]), 'Go');
    expect(result.text).toBe('Bye.');
    expect(result.messages[2].parts[1].functionResponse.response).toEqual({ output: 'late' });
  });

  test('ends nothing if it throws', async () => {
    const stop = counted('stop', (_, { end }) => {
      end('run');
      throw new Error('no');
    });
    expect(await run(uses('a', [stop]), 'Go')).toMatchObject({ status: 'answered', text: 'a done' });
  });
});

describe('scopes', () => {
  test('ending the loop skips its other steps, and its parent goes on', async () => {
    const [b, c] = [says('b'), says('c')];
    const flow = sequence({ name: 's', steps: [loop({ name: 'l', steps: [ender('loop'), b], maxIterations: 3 }), c] });
    expect(await run(flow, 'Go')).toMatchObject({ status: 'answered', text: 'c done' });
    expect([b.model.requests.length, c.model.requests.length]).toEqual([0, 1]);
  });

  test('ending the sequence ends the nearest one only', async () => {
    const inner = sequence({ name: 'i', steps: [ender('sequence'), says('b')] });
    const result = await run(sequence({ name: 's', steps: [inner, says('c')] }), 'Go');
    expect(Object.keys(result.usage.byAgent)).toEqual(['e', 'c']);
  });

  test('the widest scope of a batch wins, by how the flow nests', async () => {
    const both = () =>
      uses('e', [counted('s', () => 'S', { ends: 'sequence' }), counted('l', () => 'L', { ends: 'loop' })]);
    const inLoop = loop({ name: 'l', steps: [sequence({ name: 's', steps: [both()] })], maxIterations: 2 });
    const inSequence = sequence({ name: 's', steps: [loop({ name: 'l', steps: [both()], maxIterations: 2 })] });
    expect([(await run(inLoop, 'Go')).text, (await run(inSequence, 'Go')).text]).toEqual(['L', 'S']);
  });

  test('a declared scope with nothing to end is refused before anything runs', async () => {
    expect(() => createRunner(sequence({ name: 's', steps: [ender('loop')] }))).toThrow(/no loop around "e"/);
    const closed = says('a', { beforeModel: rule({ name: 'closed', when: () => false, ends: 'sequence' }) });
    expect((await failure(run(closed, 'Go'))).code).toBe('invalid_scope');
  });

  test('ctx.end with nothing to end fails the run', async () => {
    const error = await failure(run(uses('a', [counted('stop', (_, { end }) => end('loop'))]), 'Go'));
    expect(error.code).toBe('invalid_scope');
    expectPaired(error.result.messages);
  });

  test('a fixed reply is stored, and skips outputKey', async () => {
    const result = await run(uses('a', [counted('stop', () => 'sent', { ends: 'agent' })], { outputKey: 'out' }), 'Go');
    expect(result.state).toEqual({});
    expect(result.messages.at(-1)).toEqual({ role: 'model', parts: [{ text: 'sent' }], author: 'a', fixedBy: 'stop' });
  });
});
