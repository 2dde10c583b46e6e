import { AgentError, agent, run } from 'agentchart';
import { toMermaid, trace } from 'agentchart/inspect';
import { scriptedModel } from 'agentchart/testing';
import { expect, test } from 'vitest';
import { createActor, createMachine } from 'xstate';
import endFromTool from '../../examples/end-from-tool.ts';
import guardrail from '../../examples/guardrail.ts';
import desk from '../../examples/support-desk.ts';

const classed = (diagram: string, name: string) =>
  new RegExp(`class (\\S+) ${name}`)
    .exec(diagram)?.[1]
    ?.split(',')
    .map((id) => new RegExp(`"(.*)" as ${id}\\n`).exec(diagram)?.[1]);

test('an agent is drawn with its rules and without its plumbing', () => {
  expect(toMermaid(guardrail)).toMatchInlineSnapshot(`
    "stateDiagram-v2
      state "travel" as s4 {
        state "check rules" as s0
        [*] --> s0
        state "blocked" as s1
        state "call the model" as s2
        state "answered" as s3
        s0 --> s1: blockWords
        s0 --> s2
        s2 --> s3: text
      }
    "
  `);
});

test('a composition is drawn down to the approval of a tool', () => {
  const diagram = toMermaid(desk);
  for (const words of [
    'blockWords',
    'transfer to billing',
    'wait for approval',
    'policy',
    'redact',
    'after round 3',
    'finishWhen sent',
  ])
    expect(diagram).toContain(words);
});

test("a run's path ticks the rule that fired, and leaves the model unmarked", async () => {
  const path = trace();
  await run(guardrail, 'Paris?', { inspect: path.inspect });
  const diagram = toMermaid(guardrail, { path });
  expect(diagram.match(/✓.*/g)).toEqual(['✓ blockWords']);
  expect(classed(diagram, 'visited')).toEqual(['check rules', 'blocked']);
});

test('an ending that a tool decides on at run time is drawn once it has been taken', async () => {
  const path = trace();
  await run(endFromTool, 'A person, please.', { inspect: path.inspect });
  expect(toMermaid(endFromTool)).not.toContain('finished');
  expect(toMermaid(endFromTool, { path }).match(/✓.*/g)).toEqual([
    '✓ tool calls',
    '✓ a tool ends it',
    '✓ ended early',
    '✓ ended early',
  ]);
});

test('a failed run shows its retries, and marks where it failed', async () => {
  const model = scriptedModel(() => {
    throw new AgentError('model_error', 'Busy.', { retryable: true, retryAfterMs: 0 });
  });
  const flow = agent({ name: 'unlucky', model });
  const path = trace();
  await expect(run(flow, 'Hi', { inspect: path.inspect })).rejects.toThrow('Busy.');
  const diagram = toMermaid(flow, { path });
  expect(classed(diagram, 'visited')).toEqual(['wait to retry']);
  expect(classed(diagram, 'failed')).toEqual(['call the model']);
});

test('of two events that lead to one state, only the one that was sent is ticked', () => {
  const order = createMachine({
    id: 'order',
    initial: 'open',
    states: { open: { on: { ship: 'closed', cancel: 'closed' } }, closed: {} },
  });
  const path = trace();
  createActor(order, { inspect: path.inspect }).start().send({ type: 'cancel' });
  expect(toMermaid(order, { path }).match(/✓.*/g)).toEqual(['✓ cancel']);
});
