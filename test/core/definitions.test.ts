import {
  agent,
  agentTool,
  ask,
  blockWords,
  cache,
  canned,
  createRunner,
  decide,
  fallback,
  loop,
  parallel,
  redact,
  router,
  rule,
  sequence,
  tool,
  withState,
} from 'agentchart';
import { scriptedModel } from 'agentchart/testing';
import { expect, test } from 'vitest';
import { createMachine } from 'xstate';
import * as z from 'zod';
import { counted, says } from './kit.ts';

const model = scriptedModel([]);
const nested = (depth) => (depth ? sequence({ name: `s${depth}`, steps: [nested(depth - 1)] }) : says('a'));
const withParameters = (parameters) => tool({ name: 't', description: '', parameters, execute() {} });

test.each([
  [/"my agent" cannot be the name of an agent/, () => says('my agent')],
  [/"a.b" cannot be the name/, () => says('a.b')],
  [/"constructor" cannot be the name/, () => says('constructor')],
  [/"送信" cannot be the name of a tool/, () => counted('送信')],
  [/"a" needs a model/, () => agent({ name: 'a' })],
  [/no option "beforeModal"/, () => says('a', { beforeModal: [] })],
  [/no option "needApproval"/, () => counted('t', undefined, { needApproval: true })],
  [/agentTool of "a" has no option "needApproval"/, () => agentTool(says('a'), { needApproval: true })],
  [/no option "ttl"/, () => cache({ ttl: 1000 })],
  [/no option "ttlMs"/, () => cache({ store: new Map(), ttlMs: 1000 })],
  [/needs `get` and `set`/, () => cache({ store: undefined })],
  [/no option "replace"/, () => redact('x', { replace: '' })],
  [/one string or regular expression/, () => canned(['hi', 'hello'], { reply: 'Hello' })],
  [/`route` of "r" must be a function/, () => router({ name: 'r', routes: { a: says('a') }, route: 'a' })],
  [/must be \{ value \} or \{ reply \}/, () => ask({ name: 'q', question: '?', deadlineMs: 1, onDeadline: 'No' })],
  [/two tools named "t"/, () => says('a', { tools: [counted('t'), counted('t')] })],
  [/two states named "a"/, () => sequence({ name: 's', steps: [says('a'), says('a')] })],
  [/two states named "finished"/, () => sequence({ name: 's', steps: [says('finished')] })],
  [
    /two different agents or workflows named "a"/,
    () => parallel({ name: 'p', branches: [says('a'), sequence({ name: 's', steps: [says('a')] })] }),
  ],
  [/"s" is empty/, () => sequence({ name: 's', steps: [] })],
  [/Wrap a function in step/, () => sequence({ name: 's', steps: [() => {}] })],
  [/named by its `id`/, () => sequence({ name: 's', steps: [createMachine({})] })],
  [/maxIterations of loop "l"/, () => loop({ name: 'l', steps: [says('a')] })],
  [/more than 64 deep/, () => nested(64)],
  [/must be a z.object/, () => withParameters(z.string())],
  [/cannot be sent to a model: Date.*z.iso.datetime/, () => withParameters(z.object({ at: z.date() }))],
  [/must be a zod schema/, () => withParameters({ to: z.string() })],
  [/cannot end "all"/, () => counted('t', undefined, { ends: 'all' })],
  [/needs a `when`/, () => rule({ name: 'r' })],
  [/needs an array of words/, () => blockWords('Paris')],
  [/belongs in afterModel/, () => says('a', { beforeModel: redact('x') })],
  [/belongs in onModelError/, () => says('a', { beforeModel: fallback(model) })],
  [/must be a rule or a function/, () => says('a', { beforeModel: ['Paris'] })],
  [/"b" cannot transfer to "c"/, () => says('a', { subAgents: [says('b', { transferTo: ['c'] })] })],
  [/either a `route` function or a `model`/, () => router({ name: 'r', routes: { a: says('a') } })],
  [/cannot have a field "type"/, () => decide({ name: 'd', model, events: { go: z.object({ type: z.string() }) } })],
  [/State has no key "dratf"/, () => withState(z.object({ draft: z.string() })).finishWhen('dratf')],
  [/limits.modelCalls must be a whole number/, () => createRunner(says('a'), { limits: { modelCalls: Number.NaN } })],
])('a mistake fails at build time: %s', (message, build) => {
  expect(build).toThrow(message);
  expect(build).toThrow(expect.objectContaining({ code: 'invalid_definition' }));
});

test('names may be Japanese, and one agent may appear in two places', () => {
  const shared = says('受付');
  const flow = sequence({ name: '窓口', steps: [shared, loop({ name: 'l', steps: [shared], maxIterations: 2 })] });
  expect(Object.keys(flow.states)).toContain('受付');
});
