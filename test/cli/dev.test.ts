import { afterAll, beforeAll, expect, test } from 'vitest';
import { statusOf } from '../inspect/http.ts';
import { fixture, startDev } from './command.ts';

const mail = 'examples/finish-after-tool.ts';
let dev: Awaited<ReturnType<typeof startDev>>;
beforeAll(async () => {
  dev = await startDev(fixture('shop').replace(/shop\.ts$/, ''), mail);
}, 60_000);
afterAll(() => dev.stop());

const post = (route: string, body: object) => fetch(dev.url + route, { method: 'POST', body: JSON.stringify(body) });

test('it offers the modules that have a default export, and no script', async () => {
  const modules = await (await fetch(`${dev.url}modules`)).json();
  expect(modules).toEqual(expect.arrayContaining([fixture('shop'), mail]));
  expect(modules).not.toContain(fixture('script'));
});

test('it loads no file that it does not offer', async () => {
  const response = await post('outline', { module: fixture('script') });
  expect([response.status, await response.text()]).toEqual([400, 'This module is not being served.']);
});

test('it answers only its own page', async () => {
  expect(await statusOf(dev.url)).toBe(200);
  expect(await statusOf(new URL('/modules', dev.url).href)).toBe(403);
  expect(await statusOf(`${dev.url}modules`, { origin: 'http://127.0.0.1:1' })).toBe(403);
});

test('it serves the licences of the libraries in its page', async () => {
  expect(await (await fetch(`${dev.url}licenses.txt`)).text()).toMatch(/elkjs.*Eclipse Public License.*preact.*MIT/s);
});

test('a turn is reported parent first, with each request and the move that saved a call', {
  timeout: 60_000,
}, async () => {
  const text = await (await post('turn', { module: mail, sessionId: 'one', message: 'Mail them.' })).text();
  const entries = text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const moves = entries.filter(({ type }) => type === 'move');
  expect(moves.slice(2, 6).map(({ machine, to }) => `${machine} ${to}`)).toEqual([
    'writer answered',
    'mail mailer',
    'mailer checking',
    'mailer callingModel',
  ]);
  expect(moves.filter(({ saved }) => saved)).toMatchObject([{ guard: 'finishWhen is_finish', to: 'finished' }]);
  expect(entries.flatMap(({ request }) => request?.agent ?? [])).toEqual(['writer', 'mailer']);
  expect(entries.at(-1).result.text).toBe('The mail is sent.');
});
