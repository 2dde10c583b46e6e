import { McpServer } from '@modelcontextprotocol/server';
import * as z from 'zod';

/** A server on the official SDK. `log` gets what happens in it. */
export function shop(log = []) {
  const server = new McpServer({ name: 'shop', version: '1' });
  const text = (value) => ({ content: [{ type: 'text', text: String(value) }] });
  server.registerTool('note', { inputSchema: z.object({ text: z.string().nullable() }) }, (args) => {
    log.push('note');
    return text(JSON.stringify(args.text));
  });
  server.registerTool('pid', {}, () => text(process.pid));
  server.registerTool('log', {}, () => text(log.join()));
  server.registerTool('hang', {}, ({ mcpReq }) => {
    log.push('hang');
    // A busy server reads a call and its cancellation at once.
    if (mcpReq.signal.aborted) log.push('cancelled');
    return new Promise(() => mcpReq.signal.addEventListener('abort', () => log.push('cancelled')));
  });
  return server;
}
