import { expect, test, vi } from 'vitest';

vi.mock('@opentelemetry/api', () => Promise.reject(new Error('Cannot find package')));

test('without the API, the error says what to install', async () => {
  await expect(import('agentchart/otel')).rejects.toMatchObject({
    code: 'missing_dependency',
    message: expect.stringContaining('npm install @opentelemetry/api'),
  });
});
