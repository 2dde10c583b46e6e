// Serves an agent over AG-UI, and talks to it as a chat front end would: npx tsx examples/http.ts
import type { AddressInfo } from 'node:net';
import { HttpAgent } from '@ag-ui/client';
import { serve } from '@hono/node-server';
import { agent, createRunner, tool } from 'agentchart';
import { createHandler } from 'agentchart/http';
import * as z from 'zod';
import { geminiOr, toolResult } from './model.ts';

const refund = tool({
  name: 'refund',
  description: 'Refunds an order.',
  parameters: z.object({ order: z.string() }),
  needsApproval: true,
  execute: ({ order }, { state }) => state.set('refunded', order),
});
const model = geminiOr((request) =>
  toolResult(request) ? 'Order A-17 is refunded.' : { calls: [{ name: 'refund', args: { order: 'A-17' } }] },
);
const runner = createRunner(agent({ name: 'clerk', model, tools: [refund] }));

// Stands in for your own sign-in.
const authorization = `Bearer ${crypto.randomUUID()}`;
const handler = createHandler(runner, {
  user: ({ headers }) => (headers.get('authorization') === authorization ? 'customer-1' : undefined),
  showState: ['refunded'],
});
const server = serve({ fetch: handler, hostname: '127.0.0.1', port: 0 });
await new Promise((resolve) => server.once('listening', resolve));

const chat = new HttpAgent({
  url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
  headers: { authorization },
});
chat.addMessage({ id: '1', role: 'user', content: 'Refund order A-17.' });
await chat.runAgent();
for (const { message, metadata } of chat.pendingInterrupts) console.log(message, metadata?.args, 'Yes.');
await chat.runAgent({
  resume: chat.pendingInterrupts.map(({ id }) => ({
    interruptId: id,
    status: 'resolved',
    payload: { approved: true },
  })),
});
console.log(chat.messages.at(-1)?.content, chat.state);
server.close();
