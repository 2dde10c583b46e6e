import { missing } from '../../core/error.ts';

/** The client library, with its schema validator. */
export type Sdk = typeof import('@modelcontextprotocol/client') &
  typeof import('@modelcontextprotocol/client/validators/ajv');

/** The official client, which is an optional peer. */
export async function loadSdk(): Promise<Sdk> {
  const modules = [
    import('@modelcontextprotocol/client'),
    import('@modelcontextprotocol/client/validators/ajv'),
  ] as const;
  const [client, ajv] = await Promise.all(modules).catch(missing('@modelcontextprotocol/client', 'mcpTools()'));
  return { ...client, ...ajv };
}
