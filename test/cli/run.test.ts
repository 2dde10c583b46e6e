import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { agentchart, fixture, start } from './command.ts';

const shop = fixture('shop');
const folder = mkdtempSync(join(tmpdir(), 'agentchart-'));
afterAll(() => rmSync(folder, { recursive: true }));

describe('agentchart run', { concurrent: true, timeout: 60_000 }, () => {
  test('prints only the answer to a pipe', async () => {
    const ran = await agentchart(['run', 'examples/finish-after-tool.ts', 'Mail', 'the team']);
    expect(ran).toEqual({ status: 0, stdout: 'The mail is sent.\n', stderr: '' });
  });

  test('takes piped lines as the turns and approvals of one session, and shows escape codes as text', async () => {
    const { stdout, status } = await agentchart(
      ['run', shop],
      '\ufeffhi\r\n\r\npay\r\nＹ\r\npay\nNo, too much\ncount\nescape',
    );
    expect(stdout.split('\n')).toEqual([
      'You said: hi',
      'You said: {"paid":5}',
      expect.stringMatching(/denied.*Reason: too much/),
      '11 messages',
      'a\\u001b[2J\\u001b]0;title\\u0007\\u009b31mb',
      '',
    ]);
    expect(status).toBe(0);
  });

  test('ends a piped line only at a line feed or a carriage return', async () => {
    const { stdout } = await agentchart(['run', shop], 'a\u2028b\u2029c\rd\n');
    expect(stdout).toBe('You said: a\u2028b\u2029c\nYou said: d\n');
  });

  test('does not take a piped line that is no clear yes as approval', async () => {
    const { stdout, status } = await agentchart(['run', shop, '--json'], 'pay\nyesterday I paid\ny\n');
    expect(JSON.parse(stdout)).toMatchObject({ status: 'paused', pending: [{ tool: 'pay', args: { amount: 5 } }] });
    expect(status).toBe(3);
  });

  test('answers a question with the type that it asks for, from the given state', async () => {
    const { stdout } = await agentchart(
      ['run', fixture('japanese'), '返品', '--json', '--state', '{"shop":"京都"}'],
      'はい\n',
    );
    expect(JSON.parse(stdout.split('\n')[1] as string)).toMatchObject({ output: true, state: { shop: '京都' } });
  });

  const plainTerminal = 'Object.assign(process.stdout,{isTTY:true,getColorDepth:()=>1})';
  const inTerminal = { NODE_OPTIONS: `--import=data:text/javascript,${plainTerminal}` };

  test('says in a terminal that a guardrail has withdrawn a reply, and prints its replacement once', async () => {
    const { stdout } = await agentchart(['run', fixture('guarded'), 'Tell me'], '', inTerminal);
    expect(stdout).toMatch(
      /^clerk: This reply.*\n {2}A guardrail has withdrawn that reply.\nclerk: I cannot say.\n {2}blocked/,
    );
  });

  test('reads all of standard input as the message "-"', async () => {
    expect((await agentchart(['run', shop, '-'], 'one\r\ntwo\r\n')).stdout).toBe('You said: one\ntwo\n');
  });

  test('stops a pipe at a failed turn, with its code and no stack', async () => {
    const { stdout, stderr, status } = await agentchart(['run', shop, '--json'], 'fail\nhi\n');
    expect(JSON.parse(stdout)).toMatchObject({ status: 'failed', error: { code: 'model_error' } });
    expect(stderr).toBe('error: The model "parrot" failed: The model is down.\n');
    expect(status).toBe(1);
  });

  test("cancels the turn on Ctrl-C, and keeps the module's logging off standard output", async () => {
    const { child, printed, ended } = start(['run', shop, 'hang']);
    await printed('stderr', /hanging/);
    child.kill('SIGINT');
    expect(await ended).toEqual({ status: 130, stdout: '', stderr: 'hanging\nCancelled.\n' });
  });

  test('takes digits as text where only text fits', async () => {
    const { stdout } = await agentchart(['run', fixture('postcode'), 'Hi'], '12345\n');
    expect(stdout).toBe('12345\n');
  });

  test('refuses piped lines that are not UTF-8', async () => {
    const refused = { status: 1, stdout: '', stderr: expect.stringContaining('not UTF-8') };
    expect(await agentchart(['run', shop], Buffer.from('\ufeffHi\r\n', 'utf16le'))).toMatchObject(refused);
  });

  test.each(['utf8', 'utf16le'] as const)(
    'reads an untidy %s environment file, under what is set',
    async (encoding) => {
      const file = join(folder, encoding);
      const lines = [
        '\ufeffFOLDER="C:\\data\\"',
        'FIRST="one" # note',
        'EMPTY= ',
        'BARE=x # note',
        '  ',
        '  # QUOTED=old',
        '\texport QUOTED = "a # \\"#b\\""',
        "KEPT='file'",
      ];
      writeFileSync(file, lines.join('\r\n'), encoding);
      const { stdout } = await agentchart(['run', shop, 'env', '--env', file], '', { KEPT: 'shell' });
      expect(JSON.parse(stdout)).toEqual(['one', 'a # \\"#b\\"', 'shell']);
    },
  );

  test.each([
    [['missing.ts'], 1, /^error: There is no file "missing.ts"/],
    [['examples/model.ts'], 1, /^error: The default export of .* must be an agent/],
    [[fixture('script')], 1, /^error: Loading .* failed: The script was run.*\n$/],
    [[fixture('deaf'), 'Hi'], 1, /^error: The flow waits for something/],
    [[shop, '--state', '[]'], 2, /must be a JSON object/],
  ])('says what is wrong with %j', async (args, status, message) => {
    expect(await agentchart(['run', ...args])).toMatchObject({
      status,
      stdout: '',
      stderr: expect.stringMatching(message),
    });
  });
});
