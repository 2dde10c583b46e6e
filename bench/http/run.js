// Times createHandler beside the AI SDK's own route, over loopback. See docs/http.md for how to run it.
// An argument picks the rows whose names contain it.
import assert from 'node:assert';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { request } from 'node:http';

const ROUNDS = 5;
const ROWS = [
  { name: 'A short reply', chunks: 1, requests: 200 },
  { name: '1,000 chunks at once', chunks: 1000, requests: 5 },
  { name: '1,000 chunks, a tick apart', chunks: 1000, spaced: true, requests: 5 },
  { name: 'After 200 messages', chunks: 1, earlier: 200, requests: 10 },
  { name: 'After three 3 MB photos', chunks: 1, earlier: 6, photoBytes: 3_000_000, requests: 4 },
  { name: 'With three 2 MB photos', chunks: 1, newPhotos: 3, photoBytes: 2_000_000, requests: 4 },
];

/** A row's earlier messages, as the client sends them and as agentchart's runner is given them, and its new parts. */
function conversation({ earlier = 0, newPhotos = 0, photoBytes = 0 }) {
  const text = 'An earlier message of an ordinary length. '.repeat(5);
  const data = Buffer.alloc(photoBytes, 7).toString('base64');
  const file = { type: 'file', mediaType: 'image/png', url: `data:image/png;base64,${data}` };
  const sent = [];
  const asked = [];
  for (let at = 0; at < earlier; at++) {
    const photos = photoBytes && at % 2 === 0 ? [data] : [];
    const files = photos.map(() => file);
    sent.push({ id: `m${at}`, role: at % 2 ? 'assistant' : 'user', parts: [...files, { type: 'text', text }] });
    const uploads = photos.map((data) => ({ inlineData: { mimeType: 'image/png', data } }));
    if (at % 2 === 0) asked.push({ messageId: `m${at}`, parts: [...uploads, { text }], reply: text });
  }
  return { asked, sent, parts: [...Array(newPhotos).fill(file), { type: 'text', text: 'Hello' }] };
}

/** Gives the milliseconds until the first byte of the body, the first text and the end. */
async function timed(port, body, chunks) {
  const start = performance.now();
  const headers = { 'content-type': 'application/json' };
  const [response] = await once(request({ host: '127.0.0.1', port, method: 'POST', headers }).end(body), 'response');
  const times = {};
  let text = '';
  for await (const piece of response.setEncoding('utf8')) {
    times.byte ??= performance.now() - start;
    if (piece.includes('word')) times.text ??= performance.now() - start;
    text += piece;
  }
  times.end = performance.now() - start;
  assert.equal(text.match(/"delta":"word "/g).length, chunks);
  return times;
}

async function started(name) {
  const child = fork(new URL('server.js', import.meta.url), [name]);
  const [port] = await once(child, 'message');
  const cpuAfter = async (message) => {
    child.send(message);
    return (await once(child, 'message'))[0];
  };
  return { name, port, cpuAfter, child };
}

const median = (values) => Number(values.toSorted((a, b) => a - b)[values.length >> 1].toPrecision(3));
const servers = [await started('agentchart'), await started('ai')];
console.log(`Median milliseconds for one request, on Node ${process.versions.node}. CPU is the server's.`);
for (const row of ROWS.filter(({ name }) => name.includes(process.argv[2] ?? ''))) {
  const { asked, sent, parts } = conversation(row);
  // Where there are earlier messages, all requests go to the thread that has them.
  const bodies = Array.from({ length: row.requests }, (_, at) => {
    const messages = [...sent, { id: `new-${at}`, role: 'user', parts }];
    return Buffer.from(JSON.stringify({ id: `thread-${asked.length ? 0 : at}`, messages, trigger: 'submit-message' }));
  });
  const samples = servers.map(() => ({ byte: [], text: [], end: [], cpu: [] }));
  // The servers take turns, so that other work on the machine slows both alike. The first round only warms up.
  for (let round = 0; round <= ROUNDS; round++) {
    for (const [at, { port, cpuAfter }] of servers.entries()) {
      const before = await cpuAfter({ row, asked });
      const all = [];
      for (const body of bodies) all.push(await timed(port, body, row.chunks));
      all.push({ cpu: ((await cpuAfter({})) - before) / row.requests });
      if (round) for (const [key, ms] of all.flatMap(Object.entries)) samples[at][key].push(ms);
    }
  }
  const table = samples.map(({ byte, text, end, cpu }, at) => [
    servers[at].name,
    { 'first byte': median(byte), 'first text': median(text), end: median(end), CPU: median(cpu) },
  ]);
  console.log(row.name);
  console.table(Object.fromEntries(table));
}
for (const { child } of servers) child.disconnect();
