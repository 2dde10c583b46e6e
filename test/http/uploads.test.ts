import { agent } from 'agentchart';
import { scriptedModel } from 'agentchart/testing';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { readBody } from '../../hosts/http/body.ts';
import { body, contents, served } from './kit.ts';

const file = (mimeType, value, filename?) => ({
  type: 'document',
  source: { type: 'data', value, mimeType },
  metadata: { filename },
});
const photo = (bytes) => file('image/jpeg', Buffer.alloc(bytes, 7).toString('base64'), 'photo.jpg');

async function listening(options) {
  const model = scriptedModel(() => 'Seen.');
  return { model, ...(await served(agent({ name: 'eye', model }), options)) };
}

test('a thread goes on however many photos the client sends again', async () => {
  const { client, model } = await listening({ maxMessageBytes: 100_000 });
  const { chat, say } = client();
  for (let count = 0; count < 5; count++) await say([photo(30_000)]);
  await say('Which is best?');
  expect(contents(chat).at(-1)).toBe('assistant: Seen.');
  expect(model.requests.at(-1).contents).toHaveLength(11);
});

test.each([
  ['too large', photo(200_000), 413, /over the limit of 100000 bytes. Send a smaller file/],
  ['of the wrong kind', file('application/zip', 'AAAA', 'a.zip'), 415, /"a.zip" is of a type .* image\/\*/],
  ['of no kind', file('', 'AAAA'), 415, /The file is of a type/],
  ['empty', file('image/png', '', 'a.png'), 400, /"a.png" is empty/],
  ['not base64', file('image/png', 'no!', 'a.png'), 400, /not valid base64/],
])('an upload that is %s gets a clear error, and the thread goes on', async (_, part, status, message) => {
  const { client, model, errors } = await listening({ maxMessageBytes: 100_000 });
  const { say } = client();
  await expect(say([part])).rejects.toMatchObject({ status, payload: { message: expect.stringMatching(message) } });
  await say('Hello');
  expect(model.requests.map(({ contents }) => contents)).toEqual([[{ role: 'user', parts: [{ text: 'Hello' }] }]]);
  expect(errors).toEqual([]);
});

test('the kinds that are taken can be chosen', async () => {
  const send = async (uploads) =>
    (await (await listening({ uploads })).post(body([file('application/zip', 'AAAA')]))).status;
  expect([await send(['application/zip']), await send(['*/*']), await send([])]).toEqual([200, 200, 415]);
});

test.each([
  ['notes.md', '', 'AAAA', 'text/markdown'],
  ['ORDERS.CSV', 'application/vnd.ms-excel', 'AAAA', 'text/csv'],
  ['a.txt', 'Text/Plain; charset=UTF-8', 'AA\r\nAA', 'text/plain'],
  ['a.png', 'image/png', 'data:image/png;base64,AAAA', 'image/png'],
])('%s, sent as a browser or a tool sends it, arrives clean', async (name, type, value, mimeType) => {
  const { client, model } = await listening();
  await client().say([file(type, value, name)]);
  expect(model.requests[0].contents[0].parts[0].inlineData).toEqual({ mimeType, data: 'AAAA' });
});

test('the history links to an upload, which only its sender can download, and never as a page', async () => {
  const { client, get } = await listening();
  await client().say([file('text/html', btoa('<script>1</script>'), '../領収書"\r\nx: <b>.html')]);
  const [{ source, metadata }] = (await (await get('t/messages')).json()).messages[0].content;
  expect(metadata.filename).toBe('../領収書"\r\nx: <b>.html');
  const response = await get(source.value);
  expect(await response.text()).toBe('<script>1</script>');
  expect(Object.fromEntries(response.headers)).toMatchObject({
    'content-disposition': `attachment; filename*=UTF-8''${encodeURIComponent('.._領収書"__x: <b>.html')}`,
    'content-security-policy': "sandbox; default-src 'none'",
    'x-content-type-options': 'nosniff',
  });
  expect((await get(source.value, 'u2')).status).toBe(404);
});

test('a message from the history can be edited with its link in it, but only by its sender', async () => {
  const { client, get, post, model } = await listening();
  await client().say([file('image/png', 'AAAA'), { type: 'text', text: 'What is it?' }]);
  const [message] = (await (await get('t/messages')).json()).messages;
  message.content[1].text = 'Who is it?';
  const edit = body('', { messages: [message] });
  expect((await post(edit, { headers: { 'x-user': 'u2' } })).status).toBe(400);
  await (await post(edit)).text();
  expect(model.requests[1].contents).toMatchObject([
    { parts: [{ inlineData: { data: 'AAAA' } }, { text: 'Who is it?' }] },
  ]);
});

test('a long string is read whole wherever a chunk ends: in plain text, an escape or an emoji', async () => {
  const plain = 'A'.repeat(70);
  const content = `${plain}\\u00e9${plain}\\ud83d${plain}${'😀'.repeat(30)}\\\\${plain}\\"${plain}`;
  const text = `{"messages":[${' '.repeat(1001)}{"content":"${content}","${plain}":1,"role":"user"}]}`;
  const bytes = new TextEncoder().encode(text);
  for (let size = 1; size < 100; size++) {
    const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
      bytes.subarray(at * size, (at + 1) * size),
    );
    const request = { headers: new Headers({ 'content-type': 'application/json' }), body: ReadableStream.from(chunks) };
    const { asked } = await readBody(request, [], { maxBodyBytes: 1e9, maxMessageBytes: 1000 });
    expect(asked).toEqual({ message: JSON.parse(text).messages[0], isTooLarge: false });
  }
});

test('base64 with line breaks in the place of its padding reaches the model clean', async () => {
  const { client, model } = await listening();
  await client().say([file('text/plain', 'aGVs\r\nbG8hIQ')]);
  expect(model.requests[0].contents[0].parts[0].inlineData.data).toBe('aGVsbG8hIQ==');
});

test('a body, small or over the limit, is read as JSON.parse reads it, however it is cut into chunks', async () => {
  const message = fc.record({
    role: fc.constantFrom('user', 'assistant'),
    content: fc.jsonValue({ stringUnit: 'grapheme' }),
  });
  const given = fc.record({ state: fc.jsonValue(), messages: fc.array(message), resume: fc.jsonValue() });
  const reads = async (value, size, padding) => {
    const bytes = new TextEncoder().encode(' '.repeat(padding) + JSON.stringify(value, null, size % 2));
    const stream = new ReadableStream({
      start(stream) {
        stream.enqueue(bytes.subarray(0, padding));
        for (let at = padding; at < bytes.length; at += size) stream.enqueue(bytes.subarray(at, at + size));
        stream.close();
      },
    });
    const request = { headers: new Headers({ 'content-type': 'application/json' }), body: stream };
    const { fields, asked, replies } = await readBody(request, ['resume'], {
      maxBodyBytes: 1e9,
      maxMessageBytes: 50_000,
    });
    const { messages, resume } = JSON.parse(JSON.stringify(value));
    const last = messages.findLastIndex(({ role }) => role === 'user');
    expect([fields, asked?.message, replies]).toEqual([
      { messages: [], resume },
      messages[last],
      messages.slice(last + 1),
    ]);
  };
  await fc.assert(fc.asyncProperty(given, fc.integer({ min: 1, max: 60 }), fc.constantFrom(0, 50_001), reads), {
    seed: 16,
    numRuns: 200,
  });
});
