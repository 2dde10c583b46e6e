import { ask, blockWords, fanOut, finishWhen, loop, parallel, rule, sequence, step, tokenBudget } from 'agentchart';
import { eventsOf, traversalOf } from 'agentchart/testing';
import { describe, expect, test } from 'vitest';
import { createMachine, initialTransition, transition } from 'xstate';
import { getShortestPaths } from 'xstate/graph';
import * as z from 'zod';
import { calls, counted, says } from '../core/kit.ts';
import { everyKind } from './every-kind.ts';

/** Takes `[method, ...arguments]` moves, and gives the last snapshot with the states on the way. */
function play(flow, moves, state = {}) {
  const events = eventsOf(flow);
  let [snapshot] = initialTransition(flow, { message: 'Go', state });
  const path = [snapshot.value];
  for (const [method, ...args] of moves) {
    [snapshot] = transition(flow, snapshot, events[method](snapshot, ...args));
    path.push(snapshot.value);
  }
  return { path: path.join(' '), output: snapshot.output, error: snapshot.context.error };
}

describe('eventsOf an agent', () => {
  const mail = counted('mail');
  const mailer = says('mailer', {
    tools: [mail, counted('look')],
    beforeModel: finishWhen('sent', { reply: 'Done.' }),
  });

  test('finishes after a tool that sets state, and runs nothing', () => {
    const { path, output } = play(mailer, [
      ['reply', calls('mail', 'look')],
      ['toolResults', { mail: { state: { sent: true } } }],
    ]);
    expect([path, output.text, mail.runs, mailer.model.requests]).toEqual([
      'callingModel runningTools finished',
      'Done.',
      [],
      [],
    ]);
  });

  test('writes what a tool declares in `sets`, and concludes when the rounds are spent', () => {
    const tools = [counted('mail', undefined, { sets: { sent: true } }), counted('look')];
    const a = says('a', { tools, maxRounds: 1, beforeModel: finishWhen('sent') });
    expect(play(a, [['reply', calls('mail')], ['toolResults']]).path).toBe('callingModel runningTools finished');
    expect(play(a, [['reply', calls('look')], ['toolResults']]).path).toBe('callingModel runningTools concluding');
  });

  test('goes back to the model after a tool that fails, whose state is dropped', () => {
    const failed = { mail: { state: { sent: true }, error: 'Down' } };
    const { path, output } = play(mailer, [
      ['reply', calls('mail')],
      ['toolResults', failed],
      ['reply', 'Sorry'],
    ]);
    expect([path, output.text]).toEqual(['callingModel runningTools callingModel answered', 'Sorry']);
  });

  test("takes a tool's ending, be it declared or called", () => {
    const booker = says('booker', { tools: [counted('book', undefined, { ends: 'sequence' })] });
    expect(
      play(booker, [
        ['reply', calls('book')],
        ['toolResults', { book: { value: 'Booked' } }],
      ]).output,
    ).toMatchObject({ text: 'Booked', ends: 'sequence', endedBy: { tool: 'book' } });
    expect(
      play(mailer, [
        ['reply', calls('look')],
        ['toolResults', { look: { ends: 'agent', reply: 'Seen' } }],
      ]).output.text,
    ).toBe('Seen');
  });

  test('lets a tool widen the scope that it declares, but not narrow it', () => {
    const endsOf = (declared, ends) =>
      play(says('booker', { tools: [counted('book', undefined, { ends: declared })] }), [
        ['reply', calls('book')],
        ['toolResults', { book: { ends } }],
      ]).output.ends;
    expect([endsOf('run', 'agent'), endsOf('run', undefined), endsOf('agent', 'run')]).toEqual(['run', 'run', 'run']);
  });

  test('retries, and fails when the attempts are spent', () => {
    const busy = ['reply', { error: 'Busy', retryable: true }];
    const { path, error } = play(says('a', { retry: { attempts: 2 } }), [busy, ['timer'], busy]);
    expect([path, error.message]).toEqual(['callingModel waitingToRetry callingModel failed', 'Busy']);
  });

  test('waits for an approval', () => {
    const payer = says('payer', { tools: [counted('pay', undefined, { needsApproval: true })] });
    expect(play(payer, [['reply', calls('pay')], ['approvalAsked'], ['approvalDecided'], ['toolResults']]).path).toBe(
      'callingModel runningTools awaitingApproval runningTools callingModel',
    );
  });

  test('checks a reply against the schema, and counts its tokens', () => {
    const scorer = says('scorer', { outputSchema: z.object({ n: z.number() }), beforeModel: tokenBudget(100) });
    expect(
      play(scorer, [
        ['reply', 'One'],
        ['reply', '{"n":1}'],
      ]).output.output,
    ).toEqual({ n: 1 });
    expect(play(scorer, [['reply', { text: 'One', usage: { inputTokens: 100 } }]]).output.endedBy.rule).toBe(
      'tokenBudget 100',
    );
  });

  test.each([
    [{}, 'callingModel'],
    [{ value: 'Hello' }, 'answered'],
    [{ blocks: true, reply: 'No' }, 'blocked'],
    [{ state: { done: true } }, 'finished'],
    [{ error: 'Down' }, 'failed'],
  ])('after a callback with the result %j is in %s', (outcome, state) => {
    const a = says('a', { beforeModel: [function moderate() {}, finishWhen('done')] });
    expect(play(a, [['result', outcome]]).path).toBe(`moderate ${state}`);
  });

  test('transfers, and counts a call of an unknown tool as a mistake', () => {
    const owner = says('owner', { subAgents: [says('sub')], maxRepairs: 0 });
    const transfer = ['reply', calls(['transfer_to_agent', { agentName: 'sub' }])];
    expect(play(owner, [transfer, ['toolResults'], ['childDone', 'sub', { text: 'Hi' }]]).path).toBe(
      'callingModel runningTools sub answered',
    );
    expect(play(owner, [['reply', calls('nope')], ['toolResults']]).error.code).toBe('invalid_tool_call');
  });

  test('refuses an event that the snapshot does not wait for', () => {
    expect(() => play(mailer, [['toolResults']])).toThrow(
      /"callingModel", which does not wait for toolResults.*reply\(\)/,
    );
    expect(() =>
      play(mailer, [
        ['reply', calls('look')],
        ['toolResults', { mail: {} }],
      ]),
    ).toThrow(/the model called "look"/);
    expect(() => play(mailer, [['timer']])).toThrow(/does not wait for a timer/);
    expect(() => play(mailer, [['approvalAsked']])).toThrow(/does not wait for/);
    expect(() => eventsOf(createMachine({}))).toThrow(/needs an agent or a workflow/);
  });
});

describe('eventsOf a workflow', () => {
  const [a, b] = [says('a'), says('b')];

  test.each([
    [{ text: 'One' }, 'b'],
    [{ ends: 'sequence' }, 'finished'],
    [{ status: 'blocked' }, 'blocked'],
    [{ error: 'Down' }, 'failed'],
  ])('after a step with the outcome %j is in %s', (outcome, state) => {
    expect(play(sequence({ name: 'all', steps: [a, b] }), [['childDone', 'a', outcome]]).path).toBe(`a ${state}`);
  });

  test("gives a loop its step's state, and a rule the user's message", () => {
    const afterAgent = rule({
      name: 'echo',
      when: ({ userText, written }) => userText === 'Go' && written.includes('good'),
      reply: 'Echo',
    });
    const rounds = loop({ name: 'rounds', steps: [a], maxIterations: 9, until: ({ state }) => state.good, afterAgent });
    expect(
      play(rounds, [
        ['childDone', 'a'],
        ['childDone', 'a', { state: { good: true } }],
      ]).path,
    ).toBe('a a finished');
  });

  test('merges branches, and the items of a fan-out', () => {
    const both = play(parallel({ name: 'both', branches: [a, b] }), [
      ['childDone', 'b', { text: 'B' }],
      ['childDone', 'a'],
      ['result'],
    ]);
    expect([both.path, both.output.text]).toEqual(['running running merging answered', 'B']);
    const each = fanOut({ name: 'each', over: 'items', each: a, concurrency: 2 });
    const item = ['childDone', 'a', { output: 1 }];
    expect(play(each, [item, item, item, ['result']], { items: [1, 2, 3] }).path).toBe(
      'running running running merging answered',
    );
  });

  test("takes a step's result and a question's answer", () => {
    expect(play(step({ name: 's', run() {} }), [['result', { value: { n: 1 } }]]).output.output).toEqual({ n: 1 });
    expect(play(ask({ name: 'q', question: 'Where?' }), [['result', { value: 'Kyoto' }]]).output.text).toBe('Kyoto');
  });
});

describe('traversalOf', () => {
  test.each(Object.entries(everyKind))(
    'reaches every state in which the %s can rest, and calls none of its code',
    (_, flow) => {
      const paths = getShortestPaths(flow, traversalOf(flow));
      const resting = Object.values(flow.states).filter(({ always }) => !always?.some(({ guard }) => !guard));
      expect(resting.map(({ key }) => key).filter((key) => !paths.some(({ state }) => state.value === key))).toEqual(
        [],
      );
      expect(paths.length).toBeLessThan(300);
    },
  );

  test('says which guard a path assumes', () => {
    const flow = says('a', { beforeModel: blockWords(['Paris']) });
    const [path] = getShortestPaths(flow, { ...traversalOf(flow), toState: (state) => state.matches('blocked') });
    expect(path.steps.map(({ state, event }) => [state.value, event.assumes])).toEqual([
      ['checking', undefined],
      ['blocked', 'blockWords'],
    ]);
  });

  test('has few paths for many branches', () => {
    const flow = parallel({ name: 'all', branches: Array.from({ length: 40 }, (_, index) => says(`a${index}`)) });
    const paths = getShortestPaths(flow, traversalOf(flow));
    expect([paths.some(({ state }) => state.matches('answered')), paths.length < 400]).toEqual([true, true]);
  });
});
