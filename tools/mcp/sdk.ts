import { AgentError, messageOf } from '../../core/error.ts';

export type Sdk = typeof import('@modelcontextprotocol/client') &
  typeof import('@modelcontextprotocol/client/validators/ajv');

/** The official client, which is an optional peer. */
export async function loadSdk(): Promise<Sdk> {
  try {
    const client = await import('@modelcontextprotocol/client');
    return { ...client, ...(await import('@modelcontextprotocol/client/validators/ajv')) };
  } catch (cause) {
    const problem = `mcpTools() could not load the MCP client (${messageOf(cause)})`;
    throw new AgentError('missing_dependency', `${problem}. Run: npm install @modelcontextprotocol/client`, { cause });
  }
}
