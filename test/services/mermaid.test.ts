import { createRequire } from 'node:module';
import { createRunner } from 'agentchart';
import { toMermaid, trace } from 'agentchart/inspect';
import { expect, test } from 'vitest';
import endFromTool from '../../examples/end-from-tool.ts';
import order from '../../examples/order.ts';
import desk from '../../examples/support-desk.ts';
import japanese from '../cli/fixtures/japanese.ts';
import nested from '../cli/fixtures/nested.ts';
import { ODD_NAMES, odd } from '../inspect/flows.ts';
import { withChromium } from './dev-page-browser.ts';

const newPage = withChromium();

async function render(diagram: string) {
  const page = await newPage();
  await page.addScriptTag({ path: createRequire(import.meta.url).resolve('mermaid/dist/mermaid.min.js') });
  await page.evaluate(async (source) => {
    document.body.innerHTML = (await globalThis.mermaid.render('diagram', source)).svg;
  }, diagram);
  return { page, labels: await page.locator('svg text, svg foreignObject').allTextContents() };
}

test.each([
  [desk, 'finishWhen sent'],
  [endFromTool, '✓ a tool ends it'],
  [order, '✓ ship [isPaid]'],
  [japanese, '営業時間外'],
  [nested, 'done [isReady]'],
])('Mermaid draws a composition with its path (%#)', async (flow, label) => {
  const path = trace();
  await createRunner(flow, { inspect: path.inspect }).run('I was charged twice.');
  const { page, labels } = await render(toMermaid(flow, { path }));
  expect(labels).toContain(label);
  expect(labels.filter((text) => /^s\d+$/.test(text))).toEqual([]);
  expect(await page.locator('.visited').count()).toBeGreaterThan(1);
});

test('odd names come out as they were written', async () => {
  const { page, labels } = await render(toMermaid(odd));
  // A label that is wrapped loses the space at the break.
  const unspaced = (texts: string[]) => texts.map((text) => text.replaceAll(' ', ''));
  const written = ODD_NAMES.flatMap((name) => [name, `on ${name}`, `in ${name}`]);
  expect(unspaced(labels)).toEqual(expect.arrayContaining(unspaced(written)));
  expect(await page.locator('img, strong, code, math').count()).toBe(0);
});
