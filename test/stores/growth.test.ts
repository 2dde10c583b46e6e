import { agent, ask, createRunner, loop, sequence, step, tool } from 'agentchart';
import { scriptedModel } from 'agentchart/testing';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { FLOWS } from '../../bench/toolkits/growth-flows.js';
import { meteredMemory, meteredSqlite } from '../../bench/toolkits/metered-stores.js';
import { frozenJson, thawed } from '../../core/json.ts';
import { changesOf, withChanges } from '../../sessions/state-changes.ts';
import { calls, isToolResponse } from '../core/kit.ts';
import { approving } from '../core/runners.ts';

// These tests count characters, which do not depend on the machine. Time and memory are measured in the benchmark.

/** A store that adds the characters that it is given to `meter.written`. */
const counted = (storeFor) => (meter) => storeFor({ add: (text) => (meter.written += text.length) });
const METERED_STORES = { memoryStore: counted(meteredMemory), SQLite: counted(meteredSqlite) };

async function measure(flow, size) {
  const meter = { written: 0, sent: 0 };
  const onRequest = (request) => (meter.sent += JSON.stringify(request).length);
  await flow(size, { store: METERED_STORES.SQLite(meter), onRequest });
  return meter;
}

test.each(Object.entries(FLOWS))(
  '%s: ten times the size writes and sends at most 15 times as much',
  async (_, flow) => {
    const [small, large] = [await measure(flow, 5), await measure(flow, 50)];
    expect(large.written).toBeGreaterThan(small.written);
    expect(large.written).toBeLessThanOrEqual(15 * small.written);
    expect(large.sent).toBeLessThanOrEqual(15 * small.sent);
  },
);

describe.each(Object.entries(METERED_STORES))('on %s', (_, storeFor) => {
  const document = 'x'.repeat(1e6);
  const count = ({ state }) => state.add('count', 1);
  const counting = (options) =>
    agent({
      name: 'desk',
      model: scriptedModel((request) => (isToolResponse(request) ? 'Done.' : calls('count'))),
      tools: [tool({ name: 'count', description: 'Counts.', execute: (_, context) => count(context), ...options })],
    });
  const addField = ({ state }) => state.update('file', (file) => ({ ...file, seen: (file.seen ?? 0) + 1 }));

  test.each([
    ['by a step', () => step({ name: 'count', run: count })],
    ['by a tool', () => counting({})],
    ['across a pause', () => counting({ needsApproval: true })],
    ['in an object whose other field changes', () => step({ name: 'count', run: addField })],
  ])('a large value that is left alone %s is not written again', async (_, make) => {
    const meter = { written: 0 };
    const runner = createRunner(make(), { store: storeFor(meter) });
    await runner.createSession({ sessionId: 's', state: { document, file: { body: `${document}y` } } });
    meter.written = 0;
    for (const message of ['One', 'Two', 'Three']) {
      const result = await runner.run(message, { sessionId: 's' });
      if (result.status === 'paused') await runner.resume('s', approving(result));
    }
    expect(meter.written).toBeLessThan(document.length / 10);
    const { state } = await runner.getSession('s');
    expect([state.document === document, state.count ?? state.file.seen]).toEqual([true, 3]);
  });

  test("the user's text is whole after many long answers", async () => {
    const answers = Array.from({ length: 6 }, (_, at) => `${at}`.repeat(300));
    const questions = loop({ name: 'all', steps: [ask({ name: 'one', question: 'And?' })], maxIterations: 6 });
    const flow = sequence({
      name: 'form',
      steps: [questions, step({ name: 'echo', run: ({ userText }) => userText })],
    });
    const runner = createRunner(flow, { store: storeFor({ written: 0 }) });
    let result = await runner.run('Go', { sessionId: 's' });
    for (const value of answers) result = await runner.resume('s', { [result.pending[0].id]: { value } });
    expect(result.text).toBe(['Go', ...answers].join('\n'));
  });

  test('the answers, sources and files of a turn are whole and in order after many pauses', async () => {
    const pages = Array.from({ length: 12 }, (_, page) => `page-${page}`);
    async function execute(_, { cite, files, state }) {
      const page = pages[state.get('count') ?? 0];
      count({ state });
      cite({ id: page });
      await files.save(page, new Uint8Array(1), { mimeType: 'text/plain' });
      return page;
    }
    const read = tool({ name: 'read', description: 'Reads.', needsApproval: true, execute });
    const model = scriptedModel([...pages.map(() => calls('read')), 'Done.']);
    const runner = createRunner(agent({ name: 'desk', model, tools: [read] }), { store: storeFor({ written: 0 }) });
    let result = await runner.run('Go', { sessionId: 's' });
    for (const by of pages) result = await runner.resume('s', approving(result), { by });
    const [{ answers, sources, files }] = (await runner.getSession('s')).turns;
    expect([answers.map(({ by }) => by), sources.map(({ id }) => id), files.map(({ name }) => name)]).toEqual([
      pages,
      pages,
      pages,
    ]);
  });
});

describe('the changes between two states', () => {
  // There are few keys and values, so that two states often share fields, and the start of a list or a text.
  const keys = ['a', 'b', 'c', '0', '10', '1000000000', 'constructor', 'value'];
  const recordOf = (names, value) =>
    fc.array(fc.tuple(fc.constantFrom(...names), value), { maxLength: 5 }).map(Object.fromEntries);
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, 0, 1, false, '', 'a', 'ab', '\ud83d', '\ud83d\ude00'),
      fc.array(tie('value'), { maxLength: 2 }),
      recordOf([...keys, '__proto__'], tie('value')),
    ),
  }));
  const state = recordOf(keys, value).map((one) => frozenJson(one, { what: 'State', code: 'invalid_state' }));
  const stored = (before, after) => JSON.parse(JSON.stringify(changesOf(before, after)));

  test('lead from the one to the other, key order included', () => {
    const property = fc.property(state, state, (before, after) => {
      expect(JSON.stringify(withChanges(before, [stored(before, after)]))).toBe(JSON.stringify(after));
    });
    return fc.assert(property, { seed: 19, numRuns: 3000 });
  });

  test('can be applied many at a time, and alter neither the first state nor themselves', () => {
    const property = fc.property(fc.array(state, { minLength: 2, maxLength: 6 }), (states) => {
      const lists = states.slice(1).map((after, at) => stored(states[at], after));
      const given = JSON.stringify([states[0], lists]);
      expect(JSON.stringify(withChanges(states[0], lists))).toBe(JSON.stringify(states.at(-1)));
      expect(JSON.stringify([states[0], lists])).toBe(given);
    });
    return fc.assert(property, { seed: 19, numRuns: 1000 });
  });

  test('start from a whole copy of a wide object, even with a field named __proto__', () => {
    const json = `{"__proto__":{"a":1},${Array.from({ length: 200 }, (_, at) => `"key_${at}":${at}`)}}`;
    const copy = thawed(frozenJson(JSON.parse(json), { what: 'State', code: 'invalid_state' }));
    expect([JSON.stringify(copy), Object.getPrototypeOf(copy)]).toEqual([json, Object.prototype]);
  });

  test('keep a wide object a plain one', () => {
    const wide = Object.fromEntries(Array.from({ length: 200 }, (_, at) => [`key_${at}`, at]));
    const after = frozenJson({ wide: { ...wide, last: true } }, { what: 'State', code: 'invalid_state' });
    expect(withChanges({ wide }, [stored({ wide }, after)])).toStrictEqual({ wide: { ...wide, last: true } });
  });
});
