// Every kind of flow as a function of a size N. The benchmark runs each on every store, and test/stores/growth.test.ts
// counts the bytes of each. `on` has the `store`, and may have `onRequest`, which is shown each request to a model.
import assert from 'node:assert/strict';
import { setImmediate } from 'node:timers/promises';
import {
  agent,
  agentTool,
  ask,
  blockWords,
  createRunner,
  fanOut,
  loop,
  parallel,
  router,
  sequence,
  step,
  tool,
} from 'agentchart';
import { assign, setup } from 'xstate';

export const range = (length) => Array.from({ length }, (_, index) => index);
const NOTE = 'x'.repeat(200);
const DAY = 86_400_000;

/** An agent that makes `rounds` rounds of `calls` calls in each turn, and then answers. */
export function helper({ onRequest, rounds = 0, calls = 1, ...options } = {}) {
  let count = 0;
  async function generate(request) {
    onRequest?.(request);
    if (++count % (rounds + 1) === 0) return { parts: [{ text: 'Done.' }] };
    const functionCall = (at) => ({ name: 'work', args: { request: `${count} ${at}` } });
    return { parts: range(calls).map((at) => ({ functionCall: functionCall(at) })) };
  }
  return agent({ name: 'helper', model: { name: 'scripted', generate }, maxRounds: rounds + 1, ...options });
}

const work = (options) => tool({ name: 'work', description: 'Works.', execute: () => NOTE, ...options });
const working = (rounds, options, more) => helper({ rounds, tools: [work(options)], ...more });
const agents = (size, options) => range(size).map((at) => helper({ name: `agent_${at}`, ...options }));
const steps = (size, run) => range(size).map((at) => step({ name: `step_${at}`, run }));
const looping = (one, maxIterations) => loop({ name: 'all', steps: [one], maxIterations });
const changing = (change) => step({ name: 'change', run: ({ state }) => void change(state) });

export function overItems(items, each) {
  const list = step({ name: 'list', run: () => items, outputKey: 'items' });
  return sequence({ name: 'flow', steps: [list, fanOut({ name: 'all', over: 'items', each })] });
}

/** A new session of a new user. `finish` gives a paused result one answer at a time, until it is paused no more. */
function chatWith(flow, { store }) {
  const runner = createRunner(flow, { store, limits: { modelCalls: 100_000 } });
  const sessionId = crypto.randomUUID();
  const say = (options) => runner.run('Go', { sessionId, userId: sessionId, ...options });
  const answer = ({ id, kind }) =>
    kind === 'event'
      ? runner.send(sessionId, { type: 'next' })
      : runner.resume(sessionId, { [id]: kind === 'approval' ? { approved: true } : { value: NOTE } });
  async function finish(first) {
    let result = first;
    while (result.status === 'paused') result = await answer(result.pending[0]);
    assert.equal(result.status, 'answered');
  }
  return { runner, sessionId, say, answer, finish };
}

/** Plays turns in one session, and answers each wait. `optionsAt` gives the options of each turn. */
export async function play(flow, on, turns = 1, optionsAt = (_turn) => ({})) {
  const { say, finish } = chatWith(flow, on);
  for (const turn of range(turns)) await finish(await say(optionsAt(turn)));
  return say;
}

/** Leaves N runs waiting in one session, and then finishes them, the oldest first. */
async function parking(flow, size, on) {
  const { say, finish } = chatWith(flow, on);
  const paused = [];
  for (const _ of range(size)) paused.push(await say());
  assert(paused.every(({ status }) => status === 'paused'));
  for (const result of paused) await finish(result);
  return say;
}

/** An agent that calls its tool for each message, with new arguments, and answers once it has the result. */
function desk(options) {
  let count = 0;
  async function generate({ contents }) {
    const functionCall = { name: 'work', args: { count: ++count } };
    return { parts: [contents.at(-1).parts[0].functionResponse ? { text: 'Done.' } : { functionCall }] };
  }
  return agent({ name: 'desk', model: { name: 'scripted', generate }, tools: [work(options)] });
}

/** A hand-written machine that runs an agent N times. With `waits`, it waits for an event before each. */
function handWritten(size, waits) {
  const next = waits ? 'waiting' : 'working';
  return setup({ actors: { helper: helper() } }).createMachine({
    id: 'parent',
    context: { rounds: 0 },
    initial: next,
    states: {
      waiting: { on: { next: 'working' }, after: { [DAY]: 'done' } },
      working: {
        entry: assign({ rounds: ({ context }) => context.rounds + 1 }),
        invoke: { src: 'helper', onDone: 'checking' },
      },
      checking: { always: [{ guard: ({ context }) => context.rounds < size, target: next }, 'done'] },
      done: { type: 'final' },
    },
  });
}

const withField = (name) => (state) =>
  state.update('notes', (notes = {}) => ({ ...notes, [name(Object.keys(notes).length)]: NOTE }));
const addField = withField((count) => `note_${count}`);
const addText = (state) => state.update('notes', (notes = '') => notes + NOTE);
const addItem = (state) => state.append('notes', NOTE);
const addShared = (state) => state.add('user:count', 1);

let made = 0;
const saving = {
  execute: (_, { files }) => files.save(`file-${made++}.txt`, new Uint8Array(100), { mimeType: 'text/plain' }),
};
const citing = { execute: (_, { cite }) => cite({ url: `https://example.com/${made++}`, snippet: NOTE }) };
const approved = { needsApproval: true };
const managed = { needsApproval: true, answeredBy: 'manager', deadlineMs: DAY };
const pass = () => undefined;
const hooks = { beforeModel: pass, afterModel: pass, beforeTool: pass, afterTool: pass };

/** By their titles. Each gives something that keeps its runner alive, so that its memory can be measured. */
export const FLOWS = {
  'N turns': (size, on) => play(helper(), on, size),
  'N turns with a window': (size, on) => play(helper({ onRequest: on.onRequest, history: { window: 2 } }), on, size),
  'N turns with summaries': (size, on) => play(helper({ history: { compactAfter: 4 } }), on, size),
  'N turns with a `messageId`': (size, on) => play(working(1), on, size, (turn) => ({ messageId: `m${turn}` })),
  'N turns, every second an edit': (size, on) =>
    play(helper(), on, size, (turn) => ({ messageId: `m${turn}`, replaces: turn % 2 ? `m${turn - 1}` : undefined })),
  'N rounds of a tool': (size, on) => play(working(size), on),
  'N rounds of a tool, with hooks and a `messageId`': (size, on) =>
    play(working(size, {}, hooks), on, 1, () => ({ messageId: 'm' })),
  'N calls at once': (size, on) => play(working(1, {}, { calls: size }), on),
  'N calls of an agent as a tool': (size, on) =>
    play(helper({ rounds: size, tools: [agentTool(helper({ name: 'work', description: 'Works.' }))] }), on),
  'N turns with a transfer'(size, on) {
    const functionCall = { name: 'transfer_to_agent', args: { agentName: 'agent_0' } };
    const model = { name: 'scripted', generate: async () => ({ parts: [{ functionCall }] }) };
    return play(agent({ name: 'front', model, subAgents: agents(1) }), on, size);
  },
  'N turns through a router': (size, on) =>
    play(router({ name: 'all', routes: { help: helper(), other: agents(1)[0] }, route: () => 'help' }), on, size),
  'A sequence of N steps': (size, on) => play(sequence({ name: 'all', steps: steps(size, () => NOTE) }), on),
  'A sequence of N guarded agents': (size, on) =>
    play(sequence({ name: 'all', steps: agents(size, { beforeModel: blockWords(['Paris']) }) }), on),
  'A loop of an agent, N times': (size, on) => play(looping(helper(), size), on),
  'N parallel agents': (size, on) => play(parallel({ name: 'all', branches: agents(size) }), on),
  'N parallel steps that end one by one'(size, on) {
    let before = Promise.resolve();
    function run() {
      before = before.then(() => setImmediate('done'));
      return before;
    }
    return play(parallel({ name: 'all', branches: steps(size, run) }), on);
  },
  'A fan-out of an agent over N items of 1 kB'(size, on) {
    const texts = range(size).map((at) => `${at} `.padEnd(1000, 'x'));
    return play(overItems(texts, helper({ onRequest: on.onRequest, instruction: 'Summarise {item}' })), on);
  },
  'A fan-out of N steps': (size, on) => play(overItems(range(size), step({ name: 'each', run: () => 'done' })), on),
  'A fan-out of N steps that set a key': (size, on) =>
    play(
      overItems(
        range(size),
        changing((state) => state.set(`key_${state.get('item')}`, true)),
      ),
      on,
    ),
  'A fan-out of N steps that append': (size, on) => play(overItems(range(size), changing(addItem)), on),
  'A hand-written parent that runs an agent N times': (size, on) => play(handWritten(size, false), on),
  'A hand-written parent that waits for N events': (size, on) => play(handWritten(size, true), on),
  'N turns with an approval': (size, on) => play(working(1, approved), on, size),
  'N approvals in one turn': (size, on) => play(working(size, approved), on),
  'N approvals in one turn that each add a field': (size, on) =>
    play(working(size, { ...approved, execute: (_, { state }) => addField(state) }), on),
  'N questions in one turn': (size, on) => play(looping(ask({ name: 'question', question: 'Go on?' }), size), on),
  'N runs that wait for a manager': (size, on) => parking(desk(managed), size, on),
  'N runs that wait for an event': (size, on) => parking(handWritten(1, true), size, on),
  async 'N approvals by a manager, with a message after each'(size, on) {
    let isChatting = false;
    const chat = step({ name: 'chat', run: () => 'Hello.' });
    const flow = router({
      name: 'all',
      routes: { chat, work: working(size, managed) },
      route: () => (isChatting ? 'chat' : 'work'),
    });
    const { say, answer } = chatWith(flow, on);
    let result = await say();
    isChatting = true;
    for (const _ of range(size)) {
      await say();
      result = await answer(result.pending[0]);
    }
    assert.equal(result.status, 'answered');
    return say;
  },
  'N turns that save a file': (size, on) => play(working(1, saving), on, size),
  'N files in one turn': (size, on) => play(working(size, saving), on),
  'N sources in one turn': (size, on) => play(working(size, citing), on),
  'N turns that add a field': (size, on) => play(changing(addField), on, size),
  'N turns that add a field named by a number': (size, on) =>
    play(changing(withField((count) => 1e6 - count)), on, size),
  'N turns that add text': (size, on) => play(changing(addText), on, size),
  'N turns that append': (size, on) => play(changing(addItem), on, size),
  'N turns that add to a `user:` key': (size, on) => play(changing(addShared), on, size),
  'A loop that adds a field N times': (size, on) => play(looping(changing(addField), size), on),
  'A loop that adds text N times': (size, on) => play(looping(changing(addText), size), on),
  'A loop that appends N times': (size, on) => play(looping(changing(addItem), size), on),
  'A loop that adds to a `user:` key N times': (size, on) => play(looping(changing(addShared), size), on),
};
