// Runs under a heap cap, and prints what it found as JSON.
import { agent, createRunner, fanOut, run, sequence, tool } from 'agentchart';
import { scriptedModel } from 'agentchart/testing';

const modelOf = (script) => scriptedModel(script, { keepRequests: false });
const callsThenAnswers = modelOf(({ contents }) =>
  contents.at(-1).parts[0].functionResponse ? 'Done' : { calls: [{ name: 't' }] },
);
const using = (execute) =>
  agent({ name: 'a', model: callsThenAnswers, tools: [tool({ name: 't', description: '', execute })] });
const nest = (depth, wrap, leaf) => Array.from({ length: depth }).reduce(wrap, leaf);
const plain = using(() => 'ok');

async function refusals() {
  const toolSays = async (execute) =>
    (await run(using(execute), 'Go')).messages[2].parts[0].functionResponse.response.error;
  const attempts = {
    message: () => run(plain, 'x'.repeat(40_000_000)),
    result: () => toolSays(() => Array(1000).fill('x'.repeat(1_000_000))),
    sharedReferences: () => toolSays(() => nest(60, (inner) => [inner, inner], 'x'.repeat(100))),
    valueDepth: () =>
      toolSays((_, { state }) =>
        state.set(
          'k',
          nest(100_000, (inner) => [inner], 1),
        ),
      ),
    flowDepth: async () => nest(100_000, (inner, _, index) => sequence({ name: `s${index}`, steps: [inner] }), plain),
    batch: () => run(agent({ name: 'a', model: modelOf(() => ({ calls: Array(100_000).fill({ name: 't' }) })) }), 'Go'),
    items: () =>
      run(fanOut({ name: 'f', over: 'items', each: plain }), 'Go', { state: { items: Array(100_000).fill(1) } }),
  };
  const found = {};
  for (const [name, attempt] of Object.entries(attempts)) found[name] = await attempt().catch(({ message }) => message);
  return found;
}

/** The heap after each 20,000 turns: half of them one-off, half on sessions that are then deleted. */
async function soak() {
  const runner = createRunner(plain);
  const { signal } = new AbortController();
  const heap = [];
  for (let pair = 1; pair <= 50_000; pair++) {
    const sessionId = `s${Math.ceil(pair / 10)}`;
    await run(plain, 'Go', { signal });
    await runner.run('Go', { sessionId, signal });
    if (pair % 10 === 0) await runner.deleteSession(sessionId);
    if (pair % 10_000) continue;
    globalThis.gc();
    heap.push(process.memoryUsage().heapUsed);
  }
  return heap;
}

console.log(JSON.stringify(await { refusals, soak }[process.argv[2]]()));
