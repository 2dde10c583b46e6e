import type { BrowserContextOptions, Page } from 'playwright-core';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startDev } from '../cli/command.ts';
import { withChromium } from './dev-page-browser.ts';

const newPage = withChromium();
let dev: Awaited<ReturnType<typeof startDev>>;
beforeAll(async () => {
  dev = await startDev('examples', 'test/cli/fixtures');
});
afterAll(() => dev.stop());

async function open(name: string, options?: BrowserContextOptions) {
  const page = await newPage(options);
  await page.goto(dev.url);
  const picker = page.getByLabel('Module');
  await picker.selectOption(await picker.locator('option', { hasText: `/${name}.ts` }).innerText());
  await page.locator('.box, [role=alert]').first().waitFor();
  return page;
}

async function say(page: Page, message: string) {
  await page.getByRole('textbox', { name: 'Message' }).fill(message);
  await page.keyboard.press('Enter');
}

const texts = (page: Page, selector: string) =>
  expect.poll(() => page.locator(selector).allTextContents(), { timeout: 15_000 });
const press = (page: Page, name: string) => page.getByRole('button', { name, exact: true }).click();

test('a guardrail is marked as fired, with the call that it saved', async () => {
  const page = await open('guardrail');
  await say(page, 'パリは？');
  await texts(page, '.label.rule.taken').toEqual(['blockWords']);
  await texts(page, '.box.visited').toEqual(['check rules', 'blocked1 call saved']);
  await texts(page, '.totals .badge').toEqual(['0 made', '1 saved']);
});

test('the keyboard steps back through a turn, and shows the chart and the request as they were', async () => {
  const page = await open('finish-after-tool');
  await say(page, 'Mail them.');
  await texts(page, '.bubble.reply p').toEqual(['The mail is sent.']);
  await texts(page, '.step.state .what').toEqual(['sets draft', 'sets is_finish']);
  await page.getByRole('listbox').focus();
  await page.keyboard.press('Home');
  for (let count = 0; count < 9; count++) await page.keyboard.press('ArrowDown');
  await texts(page, '.details').toEqual([expect.stringContaining('Send this draft with send_mail: The meeting moves')]);
  await texts(page, '.state.active .name').toEqual(['call the model']);
  await texts(page, '.label.rule.taken').toEqual([]);
  await page.keyboard.press('End');
  await texts(page, '.label.rule.taken').toEqual(['finishWhen is_finish']);
});

test('an approval is followed from the workflow down to the tool, and given by keyboard', async () => {
  const page = await open('support-desk');
  await say(page, 'I was charged twice.');
  await texts(page, '.card.waiting .name').toEqual(['triage']);
  await page.locator('.row', { hasText: 'billing' }).press('Enter');
  await page.locator('.row', { hasText: 'refund' }).press('Enter');
  await texts(page, '.crumb').toEqual(['desk', 'triage', 'billing', 'refund']);
  await texts(page, ':focus').toEqual(['refund']);
  await texts(page, '.state.active .name').toEqual(['wait for approval']);
  await page.getByRole('button', { name: 'Approve', exact: true }).press('Enter');
  await texts(page, '.bubble.reply p').toEqual([expect.stringContaining('refunded')]);
  await texts(page, '.label.taken').toEqual(expect.arrayContaining(['approved']));
  await texts(page, '.totals .badge').toEqual(['10 made', '1 saved']);
});

test('a denial gives the model its reason', async () => {
  const page = await open('shop');
  await say(page, 'pay');
  await page.getByLabel('Reason').fill('Too much');
  await press(page, 'Deny');
  await texts(page, '.bubble.reply p').toEqual([expect.stringContaining('Reason: Too much')]);
});

test('a question is answered with the type that it asks for', async () => {
  const page = await open('japanese');
  await say(page, '返品したい');
  await press(page, 'yes');
  await texts(page, '.bubble.reply p').toEqual(['true']);
  await texts(page, '.bubble.aside + .bubble.user p').toEqual(['yes']);
});

test('the second click of a double-click approves nothing', async () => {
  const page = await open('shop');
  await say(page, 'pay');
  const approve = page.getByRole('button', { name: 'Approve', exact: true });
  await approve.waitFor();
  await approve.evaluate((button) => button.dispatchEvent(new MouseEvent('click', { bubbles: true, detail: 2 })));
  await press(page, 'Deny');
  await texts(page, '.bubble.reply p').toEqual([expect.stringContaining('denied')]);
});

test("both regions of a hand-written machine's parallel state are lit", async () => {
  const page = await open('nested');
  await say(page, 'Go.');
  await texts(page, '.box.active:not(.frame) .name').toEqual(['written', 'legal']);
});

test('text streams in, Stop cancels the turn, and a failure is marked where it happened', async () => {
  const page = await open('shop');
  await say(page, 'hang');
  await texts(page, '.bubble.aside p').toEqual(['Thinking']);
  await press(page, 'Stop');
  await texts(page, '.bubble.error').toEqual(['Stopped.']);
  await say(page, 'fail');
  await texts(page, '.box.failed .name').toEqual(['call the model']);
});

test('markup in a message or reply stays text, and the Enter of an input method does not send', async () => {
  const page = await open('shop');
  const markup = '<img src=x onerror="throw 1"><b>bold</b>';
  const field = page.getByRole('textbox', { name: 'Message' });
  await field.fill('にほん');
  await field.dispatchEvent('keydown', { key: 'Enter', isComposing: true });
  await say(page, markup);
  await texts(page, '.bubble.user p, .bubble.reply p').toEqual([markup, `You said: ${markup}`]);
  expect(await page.locator('img, b').count()).toBe(0);
});

test('it follows the colour scheme of the system', async () => {
  const page = await open('guardrail', { colorScheme: 'dark' });
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  expect(await background()).toBe('rgb(20, 23, 29)');
  await page.emulateMedia({ colorScheme: 'light' });
  expect(await background()).toBe('rgb(255, 255, 255)');
});

test.each(['guardrail', 'finish-after-tool', 'end-from-tool', 'support-desk', 'order', 'japanese', 'nested'])(
  'in %s, no label overlaps another or is cut off',
  async (name) => {
    const page = await open(name);
    await say(page, 'Paris');
    await page.locator('.step.end').waitFor();
    const faults = () =>
      page.evaluate(() => {
        const parts = [...document.querySelectorAll('.box:not(.frame), .label, .frame > .name, .frame > .head .name')];
        const overlap = (a: DOMRect, b: DOMRect) =>
          a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
        const covered = parts.filter((a) =>
          parts.some((b) => a !== b && overlap(a.getBoundingClientRect(), b.getBoundingClientRect())),
        );
        const cut = [...document.querySelectorAll('.canvas :is(.name, .label, .about, .row span)')].filter(
          (text) => text.scrollWidth > text.clientWidth + 1,
        );
        return [...covered, ...cut].map((part) => part.textContent);
      });
    await page.evaluate(() => new Promise((resolve) => requestIdleCallback(resolve)));
    expect(await faults()).toEqual([]);
  },
);
