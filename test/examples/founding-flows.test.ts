import { createRunner, run } from 'agentchart';
import { given } from 'agentchart/testing';
import 'agentchart/vitest';
import { describe, expect, test } from 'vitest';
import help from '../../examples/end-from-tool.ts';
import mail from '../../examples/finish-after-tool.ts';
import travel from '../../examples/guardrail.ts';

describe('the guardrail', () => {
  test.each(['What should I see in Paris?', 'ＰＡＲＩＳ', 'パリに行く'])(
    'blocks "%s" with no model call',
    (message) => {
      const blocked = given(travel, message);
      expect(blocked).toBeIn('blocked');
      expect(blocked.guards).toEqual(['blockWords']);
      expect(blocked).toHaveMadeModelCalls(0);
    },
  );

  test('lets the next message through, without the blocked one', () => {
    const contents = [{ role: 'user', parts: [{ text: 'A comparison?' }] }];
    expect(given(travel, 'Paris?').say('A comparison?')).toBeWaitingFor({ kind: 'model', request: { contents } });
  });

  test('runs', async () => {
    expect(await run(travel, 'Paris?')).toHaveEndedBy({ rule: 'blockWords' });
    expect(await run(travel, 'Kyoto?')).toHaveVisited('checking', 'callingModel', 'answered');
  });
});

describe('finishing after a tool', () => {
  const drafted = given(mail, 'Mail the team').reply('See you on Friday.');
  const sending = drafted.reply({ calls: [{ name: 'send_mail', args: { to: 'team@example.com' } }] });

  test('the mailer is given the draft', () => {
    const instruction = expect.stringContaining('See you on Friday.');
    expect(drafted).toBeWaitingFor({ agent: 'mailer', request: { instruction } });
  });

  test('the flag saves the last model call, and a failed tool does not', () => {
    const sent = sending.resolve('send_mail', {}, { state: { is_finish: true } });
    expect(sent).toHaveEndedBy({ rule: 'finishWhen is_finish' });
    expect(sending.reject('send_mail', 'The server is down.')).toBeIn('mailer.callingModel');
  });

  test('every turn takes two model calls', async () => {
    const runner = createRunner(mail);
    for (const message of ['Mail the team', 'And again']) {
      const result = await runner.run(message, { sessionId: 'one' });
      expect(result).toHaveCalledTool('send_mail', { to: 'team@example.com' });
      expect(result).toHaveMadeModelCalls({ writer: 1, mailer: 1 });
    }
  });
});

describe('ending from a tool', () => {
  test('the tool ends the run from two levels down', async () => {
    const result = await run(help, 'I want a person.');
    expect(result).toHaveEndedBy({ agent: 'helper', tool: 'call_a_person' });
    expect(result).not.toHaveVisited('reviewer', 'reporter');
    expect(result.text).toBe('A person will take it from here.');
  });

  test('without it, the report follows three rounds', () => {
    const rounds = [1, 2, 3].reduce((at) => at.reply('Help.').reply('Review.'), given(help, 'Help me.'));
    expect(rounds).toBeIn('reporter.callingModel');
    expect(rounds).toHaveMadeModelCalls({ helper: 3, reviewer: 3 });
  });
});
