import { agent, blockWords, canned, redact, run } from 'agentchart';
import { scriptedModel } from 'agentchart/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { MARK } from '../../core/typed-text.ts';

const holds = (rule, text) => rule.when({ userText: text, message: text });
const reply = { reply: 'Known.' };

test('a canned message that is only punctuation matches itself, and not other punctuation or a lone upload', () => {
  expect(['?', ' ？ ', '!', '...', ''].map((text) => holds(canned('?', reply), text))).toEqual([
    true,
    true,
    false,
    false,
    false,
  ]);
});

describe('a long run of combining marks', () => {
  test.each([
    ['two classes', '\u0316\u0301'],
    ['invisible characters between', '\u0316\u200d\u0301\u034f'],
    ['half-width sound marks', '\uff9e\u0301'],
    ['Tibetan vowels that decompose', '\u0f73\u0f75'],
    ['marks outside the basic plane', '\u{1d165}\u{1d167}'],
  ])('is normalised in short pieces: %s', (_, marks) => {
    const normalize = vi.spyOn(String.prototype, 'normalize');
    onTestFinished(() => normalize.mockRestore());
    const text = `a${marks.repeat(10_000)} Paris`;
    expect(holds(blockWords(['Paris']), text)).toBe(true);
    expect(holds(canned('Paris', reply), text)).toBe(false);
    expect(redact('Paris').rewrite(text).endsWith(' [redacted]')).toBe(true);
    expect(holds(canned(/Paris$/, reply), text.replaceAll('\u200d', ''))).toBe(true);
    expect(Math.max(...normalize.mock.contexts.map((piece) => piece.length))).toBeLessThan(100);
  });

  test('is cut whatever the marks: every character that Unicode sorts is known as one', () => {
    const isMark = new RegExp(`[${MARK}]`, 'u');
    const missed = [];
    for (let code = 0x80; code < 0x20000; code++) {
      const character = String.fromCodePoint(code);
      // U+0345 has the highest combining class, so every other mark is sorted before it.
      if (`\u0345${character}`.normalize('NFKD')[0] !== '\u0345' && !isMark.test(character)) missed.push(code);
    }
    expect(missed).toEqual([]);
  });
});

describe('canned with a regular expression', () => {
  test.each([
    [/営業時間は？/, '営業時間は？'],
    [/^営業時間は？$/, '営業時間は?'],
    [/^営業時間は\?$/, '営業時間は？'],
    [/^（至急）.+！+$/, '(至急)返品!!'],
    [/^注文[０-９]{3}$/, '注文123'],
    [/^ｶﾞｲﾄﾞ$/, 'ガイド'],
    [/^cafe\u0301$/, 'café'],
    [/^はい[。！-]$/u, 'はい!'],
    [/^well[…!]$/, 'well…'],
    [/^well…?$/, 'well'],
    [/^𝐀+$/u, 'AA'],
    [/^what's new$/i, 'What’s new'],
    [/^e–mail$/, 'e-mail'],
    [/^(?:ａ|ｂ)(?=／)/, 'b/'],
  ])('%s matches %j', (pattern, message) => expect(holds(canned(pattern, reply), message)).toBe(true));

  test.each([
    [/^営業時間は？$/, '営業時間'],
    [/^１．５$/, '1x5'],
    [/^[^？]+$/, '何？'],
    [/^[\u0080-\uffff]+$/, 'abc'],
    [/^[０-９-x]$/, 'a'],
  ])('%s does not match %j', (pattern, message) => expect(holds(canned(pattern, reply), message)).toBe(false));
});

describe('blockWords', () => {
  test.each([...'-\u2010\u2011\u2012\u2013\u2014\u2015\u2212\ufe63\uff0dーｰ'])('takes %j for a hyphen', (dash) => {
    expect(holds(blockWords(['Project-X']), `About Project${dash}X.`)).toBe(true);
    expect(holds(blockWords([`Project${dash}X`]), 'About Project-X.')).toBe(true);
    expect(holds(blockWords(['Project-X']), `About Project${dash}XY.`)).toBe(false);
  });

  test.each([...'’‘ʼ′´＇'])('takes %j for an apostrophe', (quote) =>
    expect(holds(blockWords(["O'Brien"]), `Ask O${quote}Brien`)).toBe(true),
  );

  test.each(['“X”', '„X“', '«X»', '＂X＂'])('takes %j for plain quotes', (name) =>
    expect(holds(blockWords(['plan "X"']), `the plan ${name}`)).toBe(true),
  );

  test.each([...'\u00a0\u2009\u202f\u3000\u0085\u2028\t', ' \r\n'])('takes %j for a space', (space) =>
    expect(holds(blockWords(['New York']), `In New${space}York`)).toBe(true),
  );
});

describe('an instruction', () => {
  const sent = async (instruction, state) => {
    const model = scriptedModel(['.']);
    await run(agent({ name: 'a', model, instruction }), 'Go', { state });
    return model.requests[0].instruction;
  };

  test.each(['{ plan? }', '{plan ?}', '{ plan }', '{\tplan}', '{\u3000plan？\u00a0}'])('fills %j', async (written) =>
    expect(await sent(`Plan: ${written}.`, { plan: 'pro' })).toBe('Plan: pro.'),
  );

  test('leaves out an optional key that is not set', async () => expect(await sent('A{ user:plan? }B')).toBe('AB'));

  // biome-ignore lint/suspicious/noTemplateCurlyInString: it is the text under test
  test.each(['{ "plan": 1 }', '{ plan: 1 }', '${ plan }', '{{ plan }}', '{{ plan? }}', "import { z } from 'zod'"])(
    'sends %j as written',
    async (text) => expect(await sent(text, { plan: 'pro' })).toBe(text),
  );
});
