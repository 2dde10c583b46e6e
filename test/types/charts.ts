// Compiled, never run: each @ts-expect-error is a test.

import type { GenerateContentConfig } from '@google/genai';
import {
  type AgentOptions,
  agent,
  agentTool,
  ask,
  blockWords,
  type Callback,
  cache,
  canned,
  createRunner,
  decide,
  type Flow,
  fallback,
  fanOut,
  finishWhen,
  loop,
  type Model,
  type ModelConfig,
  parallel,
  type Rule,
  redact,
  router,
  rule,
  run,
  sequence,
  step,
  stream,
  type Tool,
  tokenBudget,
  tool,
  withCallbacks,
  withState,
} from 'agentchart';
import { eventsOf, traversalOf } from 'agentchart/testing';
import { expectTypeOf } from 'vitest';
import { type AnyStateMachine, createActor, fromPromise, setup, transition } from 'xstate';
import { getShortestPaths } from 'xstate/graph';
import * as z from 'zod';

declare const model: Model;
const never = () => false;
const stub = fromPromise(async () => 'stub');

const refund = tool({
  name: 'refund',
  description: '',
  parameters: z.object({ amount: z.number(), notify: z.boolean().default(true) }),
  execute: () => 'ok',
});
const search = tool({ name: 'search', description: '', parameters: z.object({ query: z.string() }), execute() {} });
const ping = tool({ name: 'ping', description: '', execute() {} });
const billing = agent({ name: 'billing', model });
async function moderate(): Promise<void> {}
const clerk = agent({
  name: 'clerk',
  model,
  tools: [refund, search, ping, agentTool(billing), agentTool(billing, { name: 'askBilling' })],
  subAgents: [billing],
  beforeAgent: [canned('thanks', { reply: 'Welcome' }), moderate],
  beforeModel: [blockWords(['Paris']), finishWhen('done'), tokenBudget(1000), cache()],
  onModelError: fallback(model),
  afterModel: [redact('secret'), blockWords(['Rome'], { name: 'noRome' })],
  afterAgent: rule({ name: 'tooLong', when: ({ text = '' }) => text.length > 9, reply: 'Too long' }),
});

// States and tags
const snapshot = createActor(clerk).getSnapshot();
snapshot.matches('callingModel');
snapshot.matches('billing');
snapshot.hasTag('callback');
if (snapshot.value === moderate.name) snapshot.hasTag('model');
// @ts-expect-error not a state
snapshot.matches('calingModel');
// @ts-expect-error not a sub-agent
snapshot.matches('biling');
// @ts-expect-error not a tag
snapshot.hasTag('nope');
// @ts-expect-error a state of another kind of flow
createActor(billing).getSnapshot().matches('merging');

const mine = setup({}).createMachine({ id: 'mine', initial: 'done', states: { done: { type: 'final' } } });
const count = step({ name: 'count', run: () => 1 });
const all = sequence({
  name: 'all',
  beforeAgent: blockWords(['Paris']),
  steps: [clerk, mine, count, ask({ name: 'sure', question: 'Sure?' })],
});
for (const state of ['clerk', 'mine', 'count', 'sure', 'admitting'] as const)
  createActor(all).getSnapshot().matches(state);
// @ts-expect-error not a step
createActor(all).getSnapshot().matches('clerc');
const rounds = loop({ name: 'rounds', steps: [count], maxIterations: 2, until: ({ output }) => output === 1 });
// @ts-expect-error not a step
createActor(rounds).getSnapshot().matches('cuont');
const desk = router({ name: 'desk', routes: { money: billing }, model, instruction: 'Choose' });
createActor(desk).getSnapshot().matches('billing');
// @ts-expect-error a state is named after its machine, not its route
createActor(desk).getSnapshot().matches('money');

// Guards
clerk.provide({
  guards: {
    blockWords: ({ context }) => context.userText === '',
    'finishWhen done': never,
    'tokenBudget 1000': never,
    'canned thanks': never,
    redact: never,
    noRome: never,
    tooLong: never,
    canRetry: never,
  },
});
// @ts-expect-error not a guard
clerk.provide({ guards: { blokWords: never } });
// @ts-expect-error another budget
clerk.provide({ guards: { 'tokenBudget 2000': never } });
// @ts-expect-error a rule of another agent
billing.provide({ guards: { blockWords: never } });
const hooked = agent({ name: 'a', model, beforeTool() {}, beforeModel: [moderate], afterModel: moderate });
// @ts-expect-error a function is not a rule
hooked.provide({ guards: { blokWords: never } });
all.provide({ guards: { blockWords: never } });
rounds.provide({ guards: { until: never } });
desk.provide({ guards: { 'route money': never } });
// @ts-expect-error not a route
desk.provide({ guards: { 'route mony': never } });

// Actors
const stubbed = clerk.provide({
  actors: {
    callModel: fromPromise(async ({ input }) => ({ text: input.instruction })),
    'tool refund': fromPromise(async ({ input }) =>
      expectTypeOf(input).toEqualTypeOf<{ amount: number; notify: boolean }>(),
    ),
    'tool ping': stub,
    'tool askBilling': fromPromise(async ({ input }) => input.message),
    billing: agent({ name: 'other', model }),
  },
});
clerk.provide({ actors: { [moderate.name]: stub } });
// @ts-expect-error the names outlast provide
createActor(stubbed).getSnapshot().matches('calingModel');
// @ts-expect-error not an actor
clerk.provide({ actors: { calModel: stub } });
// @ts-expect-error not a tool
clerk.provide({ actors: { 'tool refnud': stub } });
// @ts-expect-error not a reply
clerk.provide({ actors: { callModel: fromPromise(async () => ({ txet: 'stub' })) } });
all.provide({ actors: { clerk: stub, count: fromPromise(async ({ input }) => input.message) } });
// @ts-expect-error not a step
all.provide({ actors: { clerc: stub } });
count.provide({ actors: { run: fromPromise(async () => 2) } });
// @ts-expect-error not the step's output
count.provide({ actors: { run: stub } });
parallel({ name: 'both', branches: [clerk, count] }).provide({ actors: { count: stub } });
// @ts-expect-error not its machine
fanOut({ name: 'each', over: 'items', each: count }).provide({ actors: { clerk: stub } });

const guarded = withCallbacks(billing, { beforeModel: blockWords(['Paris']) });
guarded.provide({ guards: { blockWords: never } });
// @ts-expect-error not a guard
guarded.provide({ guards: { blokWords: never } });
expectTypeOf((await run(guarded, 'Hi')).output).toEqualTypeOf<string | undefined>();

// Events
createActor(all).on('text-delta', ({ text }) => expectTypeOf(text).toBeString());
// @ts-expect-error not an event
createActor(all).on('text-detla', () => {});

const events = eventsOf(clerk);
transition(clerk, snapshot, events.toolResults(snapshot, { refund: { value: 'ok', state: { done: true } } }));
// @ts-expect-error not a tool
events.toolResults(snapshot, { refnud: {} });
// @ts-expect-error not a sub-agent
events.childDone(snapshot, 'biling');
// @ts-expect-error not a state
getShortestPaths(clerk, traversalOf(clerk)).some(({ state }) => state.matches('calingModel'));
getShortestPaths(all, traversalOf(all, { message: 'Hi' })).some(({ state }) => state.matches('count'));

// Tool hooks
const audit: Callback<'beforeTool'> = ({ args }) => void args.anything;
agent({
  name: 'a',
  model,
  beforeTool: [
    audit,
    ({ tool, args }) => {
      if (tool === 'refund') expectTypeOf(args.amount).toBeNumber();
      // A hook sees the arguments before their defaults are applied.
      if (tool === 'refund') expectTypeOf(args.notify).toEqualTypeOf<boolean | undefined>();
      if (tool === 'search') expectTypeOf(args.query).toBeString();
      expectTypeOf(args.amount).toBeUnknown();
      // @ts-expect-error not a tool
      if (tool === 'refnud') return;
      // @ts-expect-error not an argument
      return args.amout;
    },
  ],
  // @ts-expect-error not an argument
  afterTool: ({ tool, args }) => tool === 'refund' && args.amout,
  // @ts-expect-error not a tool
  onToolError: ({ tool }) => tool === 'pong',
  tools: [refund, search, ping],
});
agent({
  name: 'a',
  model,
  tools: [tool({ name: 'inline', description: '', parameters: z.object({ n: z.number() }), execute: ({ n }) => n })],
  beforeTool: ({ args }) => void expectTypeOf(args.n).toBeNumber(),
});
const tooMuch = rule({ name: 'tooMuch', when: ({ args }) => Number(args?.amount) > 100 });
const careful = agent({
  name: 'careful',
  model,
  beforeTool: [
    rule({ name: 'large', when: ({ tool, args }) => tool === 'refund' && args.amount > 100, reply: 'Too much' }),
    // @ts-expect-error not a tool
    rule({ name: 'a', when: ({ tool }) => tool === 'refnud' }),
    // @ts-expect-error not an argument
    rule({ name: 'b', when: ({ args }) => args.amout === 1 }),
    // @ts-expect-error not an argument
    rule({ name: 'c', when: never, reply: ({ args }) => `${args.amout}` }),
    // @ts-expect-error a rule is not told the id of the call
    rule({ name: 'd', when: ({ callId }) => callId === '' }),
    tooMuch,
    blockWords(['Paris']),
    ({ tool, args }) => void (tool === 'search' && args.query.trim()),
  ],
  // @ts-expect-error not an argument
  afterTool: rule({ name: 'found', when: ({ tool, args }) => tool === 'search' && args.qeury === '' }),
  // @ts-expect-error not a tool
  onToolError: rule({ name: 'broken', when: ({ tool }) => tool === 'pong' }),
  tools: [refund, search, ping],
});
careful.provide({ guards: { large: never, tooMuch: never, found: never } });
// @ts-expect-error not a guard
careful.provide({ guards: { lagre: never } });
agent({
  name: 'a',
  model,
  tools: [tool({ name: 'inline', description: '', parameters: z.object({ n: z.number() }), execute: ({ n }) => n })],
  afterTool: rule({ name: 'r', when: ({ args, result }) => args.n.toFixed() === result }),
  // @ts-expect-error there is no call outside the tool hooks
  beforeModel: rule({ name: 's', when: ({ args }) => args.n === 1 }),
});
// @ts-expect-error a rule needs its options
rule();
declare const remote: Tool[];
agent({ name: 'a', model, tools: remote, beforeTool: rule({ name: 'r', when: ({ args }) => args?.thing === 1 }) });
agent({ name: 'a', model, tools: [refund, ...remote], beforeTool: ({ tool, args }) => tool === 'any' && args.thing });

// Templates
const typed = withState(z.object({ plan: z.string(), 'user:name': z.string(), größe: z.number() }));
typed.agent({ name: 'a', model, instruction: '{plan} {user:name?} {größe} {item}' });
// biome-ignore lint/suspicious/noTemplateCurlyInString: a placeholder of another language
typed.agent({ name: 'a', model, instruction: '${price} {{other}} { code } {"json": {"n": 1}} {} {1} {a-b} {' });
typed.agent({ name: 'a', model, instruction: `${model.name} {plan} {${model.name}}` });
typed.agent({ name: 'a', model, instruction: model.name });
agent({ name: 'a', model, instruction: '{anything}' });
// @ts-expect-error not a key
typed.agent({ name: 'a', model, instruction: 'Follow {plan} and {plna}.' });
// @ts-expect-error not a key
typed.agent({ name: 'a', model, instruction: '{"for": "{user:nmae?}"}' });
// @ts-expect-error not a key
typed.agent({ name: 'a', model, instruction: `{plan}{plna} ${model.name}` });
// @ts-expect-error not a key
typed.ask({ name: 'a', question: 'Is {plna} right?' });
// @ts-expect-error not a key
typed.router({ name: 'a', routes: { billing }, model, instruction: '{plna}' });
const checked = typed.agent({
  name: 'a',
  model,
  beforeModel: [
    typed.finishWhen('plan'),
    finishWhen('größe'),
    blockWords(['x'], { reply: ({ state }) => `${state.plan}` }),
  ],
});
typed.agent({
  name: 'a',
  model,
  tools: [refund],
  beforeTool: [
    typed.rule({ name: 'r', when: ({ state, args }) => args.amount > (state.größe ?? 0) }),
    rule({ name: 's', when: ({ state, args }) => args.amount > (state.größe ?? 0) }),
  ],
  // @ts-expect-error not an argument
  afterTool: typed.rule({ name: 't', when: ({ args }) => args.amout > 1 }),
});
checked.provide({ guards: { 'finishWhen plan': never, 'finishWhen größe': never, blockWords: never } });
// @ts-expect-error not a key
typed.agent({ name: 'a', model, beforeModel: finishWhen('plna') });

// Config
type SetByTheAdapter = 'abortSignal' | 'automaticFunctionCalling' | 'automaticContinuation' | 'continuationToken';
expectTypeOf<keyof ModelConfig>().toEqualTypeOf<Exclude<keyof GenerateContentConfig, SetByTheAdapter>>();
agent({ name: 'a', model, config: { temperature: 0, topP: 1, thinkingConfig: { thinkingLevel: 'LOW' } } });
// @ts-expect-error not a field
agent({ name: 'a', model, config: { temprature: 0 } });
// @ts-expect-error not an option
agent({ name: 'a', model, beforeModal: [] });

// decide
type ClaimEvent = { type: 'refund'; amount: number } | { type: 'close' };
const amount = z.object({ amount: z.number() });
const good = decide({ name: 'choose', model, events: { refund: amount, close: z.object({}) } });
const misspelt = decide({ name: 'choose', model, events: { refnud: amount } });
const noAmount = decide({ name: 'choose', model, events: { refund: z.object({}) } });
const claim = <Choose extends AnyStateMachine>(choose: Choose) =>
  setup({ types: {} as { events: ClaimEvent }, actors: { choose, billing } }).createMachine({});
run(claim(good), 'Hi');
run(setup({ actors: { misspelt } }).createMachine({}), 'A machine with untyped events takes any.');
// @ts-expect-error the machine has no such event
run(claim(misspelt), 'Hi');
// @ts-expect-error the machine has no such event
stream(claim(misspelt), 'Hi');
// @ts-expect-error the event needs an amount
createRunner(claim(noAmount));
run(claim(decide<ClaimEvent>({ name: 'choose', model, events: { refund: amount } })), 'Hi');
// @ts-expect-error the machine has no such event
decide<ClaimEvent>({ name: 'choose', model, events: { refnud: amount } });
// @ts-expect-error the event needs an amount
decide<ClaimEvent>({ name: 'choose', model, events: { refund: z.object({ sum: z.number() }) } });

// Programs that name no more than the output still compile.
export const flows: Flow[] = [clerk, stubbed, all, rounds, desk, checked];
export const answers: Flow<string> = clerk;
export const tools: Tool[] = [refund, ping];
export const rules: Rule[] = [blockWords(['Paris']), finishWhen('done', { name: 'done' })];
export const options: AgentOptions = { name: 'a', model, tools, beforeModel: rules, config: { temperature: 0 } };
agent(options).provide({ guards: { anyRule: never } });
agent<{ n: number }>({ name: 'a', model, tools, outputSchema: z.object({ n: z.number() }), beforeModel: rules });
export const runAny = <M extends AnyStateMachine>(flow: M) => [run(flow, 'Hi'), createRunner(flow)];
