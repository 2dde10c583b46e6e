import { agent, router, sequence, step } from 'agentchart';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { call, expectExact, expectNear, messageIn, play, range, resultIn, SOURCES, toolOf, tryFinding } from './kit.ts';

/** An agent that looks up its message, and then says `say(result, id)`. */
function lookUp(result, say, chats = range(10).map((index) => `A-${index}`)) {
  return {
    flow: (model, added) =>
      agent({ name: 'desk', model, tools: [toolOf('look_up', ({ id }) => result(id), added.look_up)], ...added.desk }),
    reply(request) {
      const [id, response] = [messageIn(request), resultIn(request)];
      return response ? say(response.output ?? response, id) : call('look_up', { id });
    },
    chats,
  };
}

describe.each(SOURCES)('in %s', (source) => {
  describe('a reply that restates a result', () => {
    test('word for word is saved by `ends`', async () => {
      const tried = await tryFinding(
        lookUp(
          (id) => `${id} has shipped.`,
          (result) => result,
        ),
        source,
        'restated-result',
      );
      expect(tried.finding.lines).toEqual([{ where: "to the tool 'look_up'", code: "ends: 'agent'" }]);
      expect(tried.saved.modelCalls).toBe(10);
      expectExact(tried);
    });

    test('in fixed words is saved by `finishWhen`, and the odd answer is named', async () => {
      const scenario = lookUp(
        (id) => ({ sent: id !== 'A-4' }),
        ({ sent }) => (sent ? 'Mail verschickt.' : 'Das ging schief.'),
      );
      const tried = await tryFinding(scenario, source, 'restated-result');
      expect(tried.finding.lines[1].code).toBe(
        "beforeModel: [finishWhen('look_up_done', { reply: 'Mail verschickt.' })]",
      );
      expect(tried.finding.changedTurns).toMatchObject([{ message: 'A-4', was: 'Das ging schief.' }]);
      expectExact(tried);
    });

    test.each([
      ['English', ({ order }, id) => `Order ${id} costs ${order['total price']} and is ${order.status}.`],
      ['Japanese', ({ order }, id) => `ご注文${id}は${order['total price']}円で、${order.status}です。`],
      ['Arabic', ({ order }, id) => `الطلب ${id} بسعر ${order['total price']}`],
    ])('in a %s template is saved by a rule, which leaves other results to the model', async (_, template) => {
      const result = (id) =>
        id === 'A-3'
          ? { missing: true }
          : { order: { 'total price': 100 + 7 * id.slice(2), status: id < 'A-5' ? 'packed' : 'sent' } };
      const tried = await tryFinding(
        lookUp(result, (found, id) => (found.missing ? 'Which order?' : template(found, id))),
        source,
        'restated-result',
      );
      expect(tried.changed).toEqual([]);
      expect(tried.saved.modelCalls).toBeGreaterThanOrEqual(9);
      expectExact(tried);
    });

    test('in varying words is saved too, and each of those answers is named', async () => {
      const forms = ['It is #.', 'It is #.', 'Status: #', 'Good news, # it is!'];
      const scenario = lookUp(
        (id) => ({ stage: `stage ${id.slice(2)}` }),
        ({ stage }, id) => forms[id.slice(2) % 4].replace('#', stage),
      );
      const tried = await tryFinding(scenario, source, 'restated-result');
      expect(tried.changed).toHaveLength(4);
      expectExact(tried);
    });

    test.each([
      [
        'English',
        (id) => `Order ${id} has shipped.`,
        [
          'Your order # has shipped!',
          'Good news: # has shipped.',
          'I checked, and # has now shipped.',
          '# has just shipped, thanks for waiting.',
        ],
      ],
      [
        'German',
        (id) => `${id} wurde verschickt.`,
        [
          'Gute Nachricht: # wurde verschickt!',
          'Ihre Bestellung # wurde verschickt.',
          'Verschickt wurde # bereits.',
          'Ja, # wurde schon verschickt.',
        ],
      ],
      [
        'Chinese',
        (id) => `订单${id}已经发货`,
        ['您的订单#已经发货了。', '好消息，订单#已经发货！', '查到了：订单#已经发货。', '已经发货，订单号是#。'],
      ],
    ])('in %s that is worded anew each time is saved by `ends`', async (_, result, forms) => {
      const scenario = lookUp(result, (_, id) => forms[id.slice(2)].replace('#', id), ['A-0', 'A-1', 'A-2', 'A-3']);
      const tried = await tryFinding(scenario, source, 'restated-result');
      expect([tried.finding.lines[0].code, tried.changed.length]).toEqual(["ends: 'agent'", 4]);
      expectExact(tried);
    });

    test('is never put in words that are true of only some results', async () => {
      const scenario = lookUp(
        (id) => `Order ${id} ${id < 'A-6' ? 'has shipped' : 'is delayed'}`,
        (result, id) => (result.endsWith('shipped') ? `Your order ${id} has shipped.` : `Sorry, ${id} is delayed.`),
      );
      const { after } = await tryFinding(scenario, source, 'restated-result');
      expect(after.answers.filter((answer) => answer.includes('is delayed'))).toHaveLength(4);
    });

    test('after a bare acknowledgement is saved without naming one user to another', async () => {
      const replies = {
        'bo@x.org': 'I have looked up Bob.',
        'an@x.org': 'Done, I looked Ann up.',
        'cy@x.org': 'OK, that was Cyril.',
      };
      const scenario = lookUp(
        () => ({ ok: true }),
        (_, id) => replies[id],
        Object.keys(replies),
      );
      const { findings } = await play(scenario, source);
      expect(findings[0].changedTurns.map(({ wouldBe }) => wouldBe)).toEqual(['Done.', 'Done.', 'Done.']);
    });

    test('is not found when the reply after an acknowledgement is about something else', async () => {
      const advice = { tea: 'Brew it for longer.', rice: 'Rinse it first.', eggs: 'Boil them gently.' };
      expect(
        (
          await play(
            lookUp(
              () => 'ok',
              (_, id) => advice[id],
              Object.keys(advice),
            ),
            source,
          )
        ).findings,
      ).toEqual([]);
    });

    test('is not found when the model draws a conclusion', async () => {
      const result = (id) => ({ id, days: 10 * id.slice(2) });
      const say = ({ id, days }) => `${id} is ${days > 40 ? 'too old for' : 'due'} a refund.`;
      expect((await play(lookUp(result, say), source)).findings).toEqual([]);
    });

    test('is not found when the model often goes on to another tool', async () => {
      const scenario = lookUp(
        (id) => id,
        (result, id) => (result === id && id > 'A-5' ? call('look_up', { id: 'more' }) : result),
      );
      expect((await play(scenario, source)).findings).toEqual([]);
    });
  });

  describe('a request that was made before', () => {
    const translate = (reply, chats, options = {}) => ({
      flow: (model, added) => agent({ name: 'translator', model, ...options, ...added.translator }),
      reply,
      chats,
    });
    const echo = (request) => `«${messageIn(request)}»`;

    test('is saved by `cache`, with its tool calls', async () => {
      const scenario = lookUp(
        (id) => ({ id, stock: 3 }),
        (_, id) => (id === 'tea' ? 'Plenty is left.' : 'Order soon.'),
        ['tea', 'coffee', 'tea'],
      );
      const tried = await tryFinding(scenario, source, 'repeated-request');
      expect(tried.saved.modelCalls).toBe(2);
      expectExact(tried);
    });

    test('names the turns that had another answer', async () => {
      let count = 0;
      const tried = await tryFinding(
        translate(() => `Joke ${count++ % 3}`, ['Joke', 'Joke', 'Joke']),
        source,
        'repeated-request',
      );
      expect(tried.finding.changedTurns).toMatchObject([{ was: 'Joke 1', wouldBe: 'Joke 0' }, { was: 'Joke 2' }]);
      expectExact(tried);
    });

    test('is found within a session that sends no history', async () => {
      const tried = await tryFinding(
        translate(echo, [['cat', 'dog', 'cat', 'dog']], { history: 'none' }),
        source,
        'repeated-request',
      );
      expect(tried.saved.modelCalls).toBe(2);
      expectExact(tried);
    });

    test('is not found when the history or the instruction differs', async () => {
      expect(
        (
          await play(
            translate(echo, [
              ['one', 'cat'],
              ['two', 'cat'],
            ]),
            source,
          )
        ).findings,
      ).toEqual([]);
      const chats = ['fr', 'de'].map((language) => ({ text: 'cat', state: { language } }));
      expect((await play(translate(echo, chats, { instruction: 'Into {language}.' }), source)).findings).toEqual([]);
    });
  });

  describe('a router that goes one way', () => {
    const desk = (routeOf) => ({
      flow: (model, added) =>
        router({
          name: 'desk',
          routes: { 請求: agent({ name: 'billing', model }), other: agent({ name: 'other', model }) },
          ...(added.desk ?? { model }),
        }),
      reply: (request) =>
        request.outputSchema
          ? JSON.stringify({ route: routeOf(Number(messageIn(request))) })
          : `About ${messageIn(request)}`,
      chats: range(20).map(String),
    });

    test('is saved by `route`', async () => {
      const tried = await tryFinding(
        desk(() => '請求'),
        source,
        'one-way-router',
      );
      expect(tried.finding.lines[0].code).toBe("route: () => '請求'");
      expectExact(tried);
    });

    test('names the turn that went elsewhere', async () => {
      const { findings } = await play(
        desk((index) => (index === 7 ? 'other' : '請求')),
        source,
      );
      expect(findings).toMatchObject([
        { changedTurns: [{ turn: source === 'recording' ? 8 : 1, message: '7', was: 'other' }] },
      ]);
    });

    test('is not found when one turn in five goes elsewhere', async () => {
      expect(
        (
          await play(
            desk((index) => (index % 5 ? '請求' : 'other')),
            source,
          )
        ).findings,
      ).toEqual([]);
    });

    test('is not suggested for an agent that is only named like a chooser', async () => {
      const { findings } = await play(
        {
          flow: (model) => agent({ name: 'gift_chooser', model, subAgents: [agent({ name: 'toys', model })] }),
          reply: ({ agent }) => (agent === 'toys' ? 'A kite.' : call('transfer_to_agent', { agentName: 'toys' })),
          chats: ['A', 'B', 'C', 'A', 'B', 'C'],
        },
        source,
      );
      const own = findings.filter(({ agent }) => agent === 'gift_chooser');
      expect(own.map(({ kind }) => kind).sort()).toEqual(['one-way-router', 'repeated-request']);
      for (const { lines } of own) expect(lines[0].where).toMatch(/^to the agent 'gift_chooser'/);
    });

    test('is found in an agent that only transfers', async () => {
      const scenario = {
        flow: (model, added) =>
          agent({
            name: 'triage',
            model,
            subAgents: [agent({ name: 'billing', model, ...added.billing })],
            ...added.triage,
          }),
        reply: (request) =>
          request.agent === 'triage'
            ? call('transfer_to_agent', { agentName: 'billing' })
            : `About ${messageIn(request)}`,
        chats: range(6).map((index) => [`Invoice ${index}`, `And ${index}?`]),
      };
      const { finding, saved, changed } = await tryFinding(scenario, source, 'one-way-router');
      expect([finding.saving.modelCalls, saved.modelCalls, changed]).toEqual([6, 6, []]);
      expect(saved.cost).toBeGreaterThanOrEqual(finding.saving.cost);
    });
  });

  describe('a message that always gets one answer', () => {
    const thanks = (forms, reply) => ({
      flow: (model, added) => agent({ name: 'desk', model, ...added.desk }),
      reply: (request) => (messageIn(request).startsWith('Topic') ? `On ${messageIn(request)}` : reply(request)),
      chats: forms.map((form, index) => [`Topic ${index}`, form]),
    });

    test.each([
      [['Thanks!', 'thanks', ' THANKS. '], 'You are welcome.'],
      [['営業時間は？', '営業時間は?', '営業時間は'], '9時から17時までです。'],
      [['Спасибо', 'спасибо!', 'СПАСИБО'], 'Пожалуйста.'],
    ])('is saved by `canned`, however %j is typed', async (forms, reply) => {
      const tried = await tryFinding(
        thanks(forms, () => reply),
        source,
        'fixed-answer',
      );
      expect(tried.saved.modelCalls).toBe(3);
      expectExact(tried);
    });

    test('is not found when the answer depends on the conversation', async () => {
      const scenario = thanks(['Yes', 'Yes', 'Yes', 'Yes'], ({ contents }) => `Booked: ${contents[0].parts[0].text}`);
      expect((await play(scenario, source)).findings).toEqual([]);
    });

    test('is not found when the answer comes from a tool', async () => {
      const scenario = lookUp(
        () => ({ open: true }),
        () => 'We are open.',
        [['Open?', 'Open?', 'Open?', 'Open?']],
      );
      expect((await play(scenario, source)).findings).toEqual([]);
    });
  });

  describe('rounds of repair', () => {
    const described = ({ lines: [{ code }] }) => ({
      describe: (schema) => new Function('schema', `return schema${code}`)(schema),
    });
    const chats = range(6).map((index) => `Fault ${index}`);

    test('of arguments are saved if the model heeds the description', async () => {
      const scenario = {
        flow(model, { describe = (schema) => schema }) {
          const parameters = describe(z.object({ priority: z.enum(['low', 'high']) }));
          return agent({ name: 'clerk', model, tools: [toolOf('file', () => 'filed', { parameters, ends: 'agent' })] });
        },
        reply: (request) =>
          call('file', {
            priority:
              resultIn(request) || request.tools[0].parameters.description?.includes('priority') ? 'high' : 'urgent',
          }),
        chats,
      };
      const { finding, saved, after } = await tryFinding(scenario, source, 'repair-rounds', described);
      expect([finding.saving.modelCalls, saved.modelCalls, after.findings]).toEqual([6, 6, []]);
      expect(finding.evidence.join()).toMatch(/priority: Invalid option/);
    });

    test('of an answer are counted one by one', async () => {
      let attempt = 0;
      const scenario = {
        flow: (model, { describe = (schema) => schema }) =>
          agent({ name: 'rater', model, outputSchema: describe(z.object({ stars: z.number() })) }),
        reply: ({ outputSchema }) =>
          outputSchema.description || ++attempt % 3 === 0 ? '{"stars": 5}' : `Five stars, take ${attempt}`,
        chats,
      };
      const { finding, saved } = await tryFinding(scenario, source, 'repair-rounds', described);
      expect([finding.saving.modelCalls, saved.modelCalls]).toEqual([12, 12]);
      expectNear(finding.saving.cost, saved.cost);
    });

    test('are not found in the errors of a tool', async () => {
      const fail = () => Promise.reject(new Error('The service is down.'));
      expect(
        (
          await play(
            lookUp(fail, () => 'Try later.'),
            source,
          )
        ).findings,
      ).toEqual([]);
    });
  });
});

describe('an agent whose answer a later step needs', () => {
  const tracked = lookUp(
    (id) => `${id} has shipped.`,
    (result) => result,
  );

  test('still fills its outputKey', async () => {
    const log = step({ name: 'log', run: ({ state }) => `Logged: ${state.get('status')}` });
    const flow = (model, added) =>
      sequence({
        name: 'all',
        steps: [tracked.flow(model, { ...added, desk: { outputKey: 'status', ...added.desk } }), log],
      });
    const tried = await tryFinding({ ...tracked, flow }, 'sessions', 'restated-result');
    expect(tried.after.answers[0]).toBe('Logged: A-0 has shipped.');
    expectExact(tried);
  });

  test('is not told to skip its outputSchema', async () => {
    const scenario = lookUp((id) => ({ id }), JSON.stringify);
    const flow = (model) => scenario.flow(model, { desk: { outputSchema: z.object({ id: z.string() }) } });
    expect((await play({ ...scenario, flow })).findings).toEqual([]);
  });
});

test('what only one user was told is not suggested for all', async () => {
  const { findings } = await play({
    flow: (model) => agent({ name: 'desk', model }),
    reply: (request) => (messageIn(request) === 'Who am I?' ? 'You are u1.' : 'Hello.'),
    chats: [range(3).map(() => ({ text: 'Who am I?', userId: 'u1' })), { text: 'Hi', userId: 'u2' }],
  });
  expect(findings).toEqual([]);
});
