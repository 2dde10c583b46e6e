import { agent, parallel, run, sequence } from 'agentchart';
import { trace } from 'agentchart/inspect';
import { scriptedModel } from 'agentchart/testing';
import { expect, test } from 'vitest';

test('a machine is printed under the one that started it, however branches interleave', async () => {
  const model = scriptedModel(() => 'Done.');
  const branch = (name) =>
    sequence({ name, steps: [agent({ name: `${name}1`, model }), agent({ name: `${name}2`, model })] });
  const path = trace();
  await run(parallel({ name: 'both', branches: [branch('a'), branch('b')] }), 'Go.', { inspect: path.inspect });
  expect(`${path}`.match(/^ *\w+/gm)).toEqual(['both', '  a', '    a1', '    a2', '  b', '    b1', '    b2']);
});
