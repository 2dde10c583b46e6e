// Compiled by types.test.ts, and never run.
import { run, withState } from 'agentchart';
import { given, scriptedModel } from 'agentchart/testing';
import 'agentchart/vitest';
import { expect } from 'vitest';
import * as z from 'zod';

const { agent } = withState(z.object({ paid: z.boolean() }));
const model = scriptedModel({ clerk: ['Hi', { chunks: ['a'], delayMs: 1 }, { error: 'Busy', retryable: true }] });
const clerk = agent({ name: 'clerk', model, outputSchema: z.object({ total: z.number() }) });
const at = given(clerk, 'Hi', { state: { paid: false } });

at.result?.output?.total satisfies number | undefined;
at.resolve('pay', 1, { state: { paid: true }, ends: 'run' });
expect(at).toBeWaitingFor({ kind: 'model', request: { instruction: 'Hi' } });
expect(at.result).not.toHaveVisited('failed');
expect(at.error).toHaveMadeModelCalls({ clerk: 1 });
await expect(run(clerk, 'Hi')).resolves.toHaveEndedBy({ tool: 'pay' });
await expect(run(clerk, 'Hi')).rejects.toHaveFired('canRetry');

// @ts-expect-error: not a key of the state
at.resolve('pay', 1, { state: { payed: true } });
// @ts-expect-error: not a reply
at.reply({ call: [] });
// @ts-expect-error: not a kind of effect
expect(at).toBeWaitingFor({ kind: 'modle' });
// @ts-expect-error: not a count
expect(at).toHaveMadeModelCalls('two');
// @ts-expect-error: not a turn
expect('text').toHaveVisited('checking');
