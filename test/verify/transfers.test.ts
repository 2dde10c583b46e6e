import { verify } from 'agentchart/testing';
import { expect, test } from 'vitest';
import { exploreFlow } from '../../testing/verify/explore-flow.ts';
import { expectReproduced, plain, toolNamed, violation } from './kit.ts';

const several = (count, make) => Array.from({ length: count }, (_, at) => make(`n${at}`));

test('a printed test names the agent of each transfer on its path', async () => {
  const subAgents = [
    plain('first', { transferTo: [] }),
    plain('second', { afterModel: [function look() {}] }),
    plain('third', { tools: [toolNamed('refund')], transferTo: [] }),
  ];
  const flow = plain('desk', { subAgents });
  const found = await violation(flow, 'unreachable', { unreachable: ['second.transferred'] });
  expect(found.test).toContain('agentName: "second"');
  expectReproduced(found, flow);
  expectReproduced(await violation(flow, 'needsApproval', { needsApproval: ['refund'] }), flow);
});

test('the bounds of sub-agents that all transfer do not depend on their number', async () => {
  const boundsFor = async (count) => {
    const flow = plain('desk', { maxRounds: 4, subAgents: several(count, plain) });
    const { byAgent, ok, maxModelCalls, boundBy } = await verify({ flow, options: { limits: { modelCalls: 9999 } } });
    return { ok, maxModelCalls, boundBy, owner: byAgent.desk, last: byAgent[`n${count - 1}`] };
  };
  const few = await boundsFor(2);
  expect(few).toMatchObject({ ok: true, boundBy: 'structure' });
  expect(await boundsFor(8)).toEqual(few);
});

test('ten times the tools give at most ten times the edges, although a callback may replace any reply', () => {
  const edgesFor = (count) => {
    const flow = plain('desk', { tools: several(count, toolNamed), afterModel: [function look() {}] });
    return exploreFlow(flow, {}, 250).root.nodes.flatMap(({ edges }) => edges).length;
  };
  expect(edgesFor(20)).toBeLessThan(10 * edgesFor(2));
});
