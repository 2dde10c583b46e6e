import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

const usageMetadata = { promptTokenCount: 10, candidatesTokenCount: 5, totalTokenCount: 15 };

function body(part, isLast) {
  const candidate = { content: { role: 'model', parts: [part] }, ...(isLast && { finishReason: 'STOP' }) };
  return JSON.stringify({ candidates: [candidate], usageMetadata });
}

/** Serves `script` as the Gemini API on loopback until the process ends, and gives its address. */
export async function serveGemini(script) {
  const server = createServer(async (request, response) => {
    const { contents } = await json(request);
    if (request.url.includes(':streamGenerateContent')) {
      response.setHeader('content-type', 'text/event-stream');
      let left = script.row.chunks;
      for await (const text of script.chunks()) response.write(`data: ${body({ text }, --left === 0)}\r\n\r\n`);
      return response.end();
    }
    const { text, call } = await script.next(contents.length);
    response.setHeader('content-type', 'application/json');
    response.end(body(call ? { functionCall: call, thoughtSignature: 'c2lnbmVk' } : { text }, true));
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}
