import { mcpTools } from 'agentchart/mcp';
import { expect, test, vi } from 'vitest';

vi.mock('@modelcontextprotocol/client', () => Promise.reject(new Error('Cannot find package')));

test('without the SDK, the error says what to install', async () => {
  await expect(mcpTools({ command: 'server' })).rejects.toMatchObject({
    code: 'missing_dependency',
    message: expect.stringContaining('npm install @modelcontextprotocol/client'),
  });
});
