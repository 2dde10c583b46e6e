// One toolkit's process. A toolkit exports a function for each task: `task(script, row)` builds the flow and gives
// `open`; `open()` makes fresh sessions and gives `turn`; `turn()` gives the answer. Only `turn` is timed.
import assert from 'node:assert/strict';
import { setTimeout } from 'node:timers/promises';
import { playWorkload } from '../bill/play.js';
import { playEnding } from './ending.js';
import { serveGemini } from './gemini-server.js';
import { Script } from './script.js';

const toolkit = await import(process.argv[2]);
let row;
let script;
let open;
let turn;
let turnsLeft;

async function reopen() {
  turn = await open();
  turnsLeft = 1;
  if (row.isFirstTurn) return;
  // A stored conversation may grow by a tenth. Its first turn, which fills caches, is measured by rows of its own.
  turnsLeft = row.history ? row.history / 20 : 1000;
  if (row.history && toolkit.keepsHistory?.(row)) script.check(await turn());
}

const commands = {
  ending: (ending) => playEnding(toolkit, ending),
  bill: (workload) => playWorkload(toolkit, workload),

  flowTitles: async () => toolkit.flowTitles(),

  /** Runs one shape of the growth table. Memory is read while its runner and store are still in use. */
  async growth({ shape, size, database }) {
    let written = 0;
    const before = await memoryUsed();
    const add = (text) => {
      written += Buffer.byteLength(text);
    };
    const work = await toolkit[shape.flow ? 'flow' : shape.id](size, { database, add }, shape);
    written = 0;
    const start = performance.now();
    turn = [work, await work()];
    const ms = performance.now() - start;
    const memory = Math.max(0, (await memoryUsed()) - before);
    turn = undefined;
    return { ms, written, memory };
  },

  async prepare(given) {
    row = given;
    script = new Script(row);
    open = await toolkit[row.task](script, { ...row, baseUrl: row.gemini && (await serveGemini(script)) });
    turnsLeft = 0;
  },

  /** Runs turns for `ms`, and gives their mean in milliseconds, which takes in garbage collection. */
  async time(ms) {
    const end = performance.now() + ms;
    let [total, turns, stop] = [0, 0, 0];
    do {
      if (turnsLeft === 0) await reopen();
      turnsLeft--;
      const start = performance.now();
      const answer = await turn();
      stop = performance.now();
      total += (row.measure === 'firstToken' ? script.firstTokenAt : stop) - start;
      turns++;
      script.check(answer);
    } while (stop < end);
    return total / turns / (row.per ?? 1);
  },

  /** Gives the bytes that each run holds while all of them wait for the model. */
  async heap() {
    await reopen();
    const before = await heapUsed();
    const { promise, resolve } = Promise.withResolvers();
    script.gate = promise;
    const runs = Array.from({ length: row.atOnce }, () => turn());
    while (script.modelCalls < row.atOnce) await Promise.race([setTimeout(10), ...runs.slice(0, 1)]);
    const during = await heapUsed();
    script.gate = undefined;
    resolve();
    for (const answer of await Promise.all(runs)) assert.equal(answer, script.answer);
    assert.equal(script.modelCalls, row.atOnce);
    script.modelCalls = 0;
    return (during - before) / row.atOnce;
  },
};

async function heapUsed() {
  await setTimeout(10);
  globalThis.gc();
  return process.memoryUsage().heapUsed;
}

/** Node keeps buffers and some long strings outside the heap, and frees them after the collection that finds them dead. */
async function memoryUsed() {
  await heapUsed();
  return (await heapUsed()) + process.memoryUsage().external;
}

process.on('message', ({ command, argument }) =>
  commands[command](argument).then(
    (value) => process.send({ value }),
    (error) => process.send({ error: error.stack ?? String(error) }),
  ),
);
process.on('disconnect', () => process.exit());
process.send({});
