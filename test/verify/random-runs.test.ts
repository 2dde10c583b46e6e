import {
  agent,
  agentTool,
  createRunner,
  fallback,
  fanOut,
  loop,
  parallel,
  router,
  rule,
  sequence,
  step,
  tool,
} from 'agentchart';
import { scriptedModel, verify } from 'agentchart/testing';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { assign } from 'xstate';
import * as z from 'zod';
import { chart, final } from './kit.ts';

/** A random flow whose model, tools, rules and callbacks act at random, most often in the way that costs most. */
function randomFlow(pick) {
  let count = 0;
  const maybe = (options) => pick([{}, {}, options]);
  const act = ({ end, block }) =>
    pick([() => {}, () => {}, () => {}, () => block?.('No.'), () => end(pick(['agent', 'run']))])();
  const model = scriptedModel(({ tools, outputSchema }) => {
    const { name = 'nothing', parameters } = pick(tools) ?? {};
    const call = { name, args: { request: 'Go', agentName: pick(parameters?.properties?.agentName?.enum ?? []) } };
    const answer = outputSchema ? JSON.stringify({ route: pick(['a', 'b']) }) : 'Done.';
    const busy = { error: 'Busy.', retryable: true, retryAfterMs: 0 };
    return pick([busy, { calls: [call] }, { calls: [call, { name: 'nothing' }] }, answer, answer, answer, 'Text.']);
  });
  const leaf = (options = {}) =>
    agent({
      name: `n${count++}`,
      model,
      retry: { attempts: pick([1, 2, 3]) },
      maxRepairs: pick([0, 1, 2]),
      ...maybe({ onModelError: pick([fallback(model), () => pick([undefined, 'Stand-in.'])]) }),
      ...maybe({ beforeModel: pick([act, rule({ name: 'r', when: () => pick([true, false, false]), reply: 'No.' })]) }),
      ...maybe({ afterModel: () => pick([undefined, { calls: [{ name: 'nothing' }] }]) }),
      ...options,
    });
  const flow = (depth) => {
    const name = `n${count++}`;
    const inner = () => flow(depth - 1);
    const leaves = [
      leaf,
      leaf,
      () => leaf({ outputSchema: z.object({ route: z.string() }) }),
      () => step({ name, run: act }),
    ];
    const rounds = pick([1, 2, 3]);
    const parents = [
      () => sequence({ name, steps: [inner(), inner()], ...maybe({ afterAgent: act }) }),
      () => loop({ name, steps: [inner()], maxIterations: rounds, ...maybe({ until: () => pick([true, false]) }) }),
      () => parallel({ name, branches: [inner(), inner()] }),
      () => fanOut({ name, over: 'list', each: inner(), maxItems: 2 }),
      () =>
        router({ name, routes: { a: inner(), b: inner() }, ...pick([{ model }, { route: () => pick(['a', 'b']) }]) }),
      () => leaf({ subAgents: [leaf({ transferTo: [] }), sequence({ name, steps: [inner()] })] }),
      () =>
        leaf({
          tools: [
            pick([
              () => agentTool(inner(), { ends: 'agent' }),
              () => tool({ name, description: '', execute: (_, context) => act(context) }),
            ])(),
          ],
        }),
      () => {
        const again = [{ guard: ({ context }) => context.round < rounds, target: 'busy', reenter: true }, 'done'];
        const entry = assign({ round: ({ context }) => context.round + 1 });
        const busy = { entry, invoke: { src: 'inner', onDone: again, onError: again } };
        return chart({ inner: inner() }, { busy, done: final }, { id: name, context: { round: 0 } });
      },
    ];
    return pick(depth ? parents : leaves)();
  };
  return flow(pick([0, 1, 1, 2, 2]));
}

test('random runs of random flows never make more than maxModelCalls, nor enter a state called unreachable', async () => {
  const seen = { structural: 0, reached: 0 };
  await fc.assert(
    fc.asyncProperty(fc.infiniteStream(fc.noBias(fc.nat())), async (numbers) => {
      const flow = randomFlow((options) => options[numbers.next().value % options.length]);
      const visited = new Set();
      const inspect = ({ type, snapshot }) =>
        type === '@xstate.microstep' && visited.add(`${snapshot.machine.id}.${snapshot.value}`);
      const runner = createRunner(flow, { limits: { modelCalls: 200 }, inspect });
      let most = 0;
      for (let turn = 0; turn < 10; turn++) {
        const { usage } = await runner.run('Go', { state: { list: [1, 2] } }).catch((error) => error.result);
        most = Math.max(most, usage.modelCalls);
      }
      const { maxModelCalls, boundBy, gaveUp, violations } = await verify(runner, { reachable: [...visited] });
      expect([gaveUp, violations.filter(({ property }) => /reachable/i.test(property))]).toEqual([[], []]);
      expect(most).toBeLessThanOrEqual(maxModelCalls);
      seen.structural += Number(boundBy === 'structure');
      seen.reached += Number(most > 0 && most === maxModelCalls);
    }),
    { seed: 5, numRuns: 80, endOnFailure: true },
  );
  // The budget alone would pass the test above.
  expect(seen.structural).toBeGreaterThan(50);
  expect(seen.reached).toBeGreaterThan(3);
}, 30_000);
