import { describe, expect, test } from 'vitest';
import { agentchart, fixture } from './command.ts';

describe('agentchart verify', { concurrent: true, timeout: 60_000 }, () => {
  test('passes a sound flow, and says what a turn can cost', async () => {
    const { stdout, status } = await agentchart(['verify', 'examples/guardrail.ts']);
    expect(stdout).toMatch(/^OK\. A turn makes at most \d+ model calls/);
    expect(status).toBe(0);
  });

  test('fails when a property that the module exports is violated', async () => {
    const { stdout, status } = await agentchart(['verify', fixture('unsafe'), '--json']);
    expect(JSON.parse(stdout)).toMatchObject({ ok: false, violations: [{ property: 'needsApproval' }] });
    expect(status).toBe(1);
  });
});
