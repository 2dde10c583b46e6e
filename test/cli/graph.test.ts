import { outline, toMermaid, toStately } from 'agentchart/inspect';
import { expect, test } from 'vitest';
import { agentchart, fixture } from './command.ts';
import shop from './fixtures/shop.ts';

test.concurrent.each([
  [[], toMermaid(shop.flow)],
  [['--format', 'stately'], toStately(shop.flow)],
  [['--format', 'json'], `${JSON.stringify(outline(shop.flow), null, 2)}\n`],
])("graph %j prints the chart of a runner's flow", { timeout: 60_000 }, async (flags, stdout) => {
  expect(await agentchart(['graph', fixture('shop'), ...flags])).toEqual({ status: 0, stdout, stderr: '' });
});
