import type { Client } from '@modelcontextprotocol/client';
import * as z from 'zod';

/** A tool as its server describes it. Only the name has been checked. */
export interface Listed {
  name: string;
  description?: unknown;
  title?: unknown;
  inputSchema?: unknown;
  execution?: { taskSupport?: unknown } | null;
}

// The SDK's own listing refuses every tool when one of them is malformed.
const PAGE = z.object({ tools: z.array(z.looseObject({ name: z.string() })), nextCursor: z.string().nullish() });
const MAX_PAGES = 1000;

/** The tools of every page. */
export async function listTools(client: Client): Promise<Listed[]> {
  const tools: Listed[] = [];
  let params = {};
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    const page = await client.request({ method: 'tools/list', params }, PAGE);
    tools.push(...page.tools);
    if (!page.nextCursor) return tools;
    params = { cursor: page.nextCursor };
  }
  throw new Error(`its list has more than ${MAX_PAGES} pages`);
}
