import { execFileSync } from 'node:child_process';
import { blockWords, run, sequence } from 'agentchart';
import { coverage, given, scriptedModel } from 'agentchart/testing';
import { expect, onTestFinished, test } from 'vitest';
import { call, named, pay } from './flows.ts';
import { door } from './reported/door.ts';

function covering(...flows) {
  const covered = coverage(...flows);
  onTestFinished(covered.stop);
  return covered;
}

const guide = () =>
  named('guide', { model: scriptedModel(() => 'Yes.'), beforeModel: [blockWords(['Paris'], { reply: 'No.' })] });

test('it lists what was never taken, in plain words', () => {
  const covered = covering(door);
  given(door).send({ type: 'push', key: true });
  expect(String(covered)).toMatchInlineSnapshot(`
    "Transitions taken: 1 of 3
    door: 1 of 3
      never: shut ─push [hasCode]→ open
      never: open ─after 5000→ shut"
  `);
  expect(covered.missedGuards).toEqual(['door: hasCode']);
});

test('steppers and real runs add up, at any depth', async () => {
  const flow = sequence({ name: 'trip', steps: [guide()] });
  const covered = covering(flow);
  const checks = () => covered.missed.filter(({ from }) => from === 'checking').map(({ to }) => to);
  expect(checks()).toEqual(['blocked', 'callingModel']);
  await run(flow, 'Kyoto?');
  expect(checks()).toEqual(['blocked']);
  given(flow, 'Paris?');
  expect(checks()).toEqual([]);
  expect(covered.missedGuards).toContain('guide: canRetry');
  expect(String(covered)).not.toContain('xstate');
});

test('a provided copy counts, another machine of the same name does not, and nothing does after stop', () => {
  const flow = guide();
  const covered = covering(flow);
  given(guide(), 'Paris?');
  expect(covered.missedGuards).toContain('guide: blockWords');
  given(flow.provide({}), 'Paris?');
  expect(covered.missedGuards).not.toContain('guide: blockWords');
  covered.stop();
  given(flow, 'Kyoto?').reply({ error: 'Busy', retryable: true });
  expect(covered.missedGuards).toContain('guide: canRetry');
});

test("with no flow it covers what runs, and keeps two agents' uses of one tool apart", () => {
  const covered = covering();
  const tools = [pay({ needsApproval: true })];
  const flow = sequence({ name: 'shop', steps: [named('a', { tools }), named('b', { tools })] });
  given(flow, 'Pay')
    .reply(call('pay', { amount: 1 }))
    .deny();
  expect(covered.missedGuards.filter((guard) => guard.endsWith('denied'))).toEqual(['b/pay: denied']);
});

test('the reporter adds up the files of a Vitest run', () => {
  const args = ['node_modules/vitest/vitest.mjs', 'run', '--config', 'test/testing/reported/vitest.config.ts'];
  expect(execFileSync(process.execPath, args, { encoding: 'utf8' })).toContain(
    'Transitions taken: 2 of 3\ndoor: 2 of 3\n  never: open ─after 5000→ shut\n',
  );
}, 60_000);
