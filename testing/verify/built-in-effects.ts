import type { AnyActorLogic } from 'xstate';
import { type CallbackLogic, isCallbackLogic } from '../../actors/run-callback.ts';
import { joinBranches } from '../../actors/run-step.ts';
import { setsOf } from '../../actors/run-tool.ts';
import { type Definition, nameOf, statesOf } from '../../core/definition.ts';
import { AgentError } from '../../core/error.ts';
import { SCOPES, type Scope, widerScope } from '../../core/outcome.ts';
import type { Task } from '../../core/task.ts';
import { requiredKeys, type Template } from '../../core/template.ts';
import { toolNameOf, toolsOf, transitionsOf } from '../../inspect/anatomy.ts';
import { INTERNAL } from '../../machines/flow.ts';
import type { Tool } from '../../tools/tool.ts';
import { TRANSFER_TOOL } from '../../tools/transfer.ts';
import type { CallResult } from '../../turn/journal.ts';
import type { BatchCall } from '../../turn/tool-results.ts';
import type { RequestedActor } from '../../xstate/dry-run.ts';
import { isKind } from '../definitions.ts';
import { type BuiltInExploration, eitherWay, GiveUp, optionsOf } from './exploration.ts';
import { type Happening, type PathFact, type StartedActor, WRITES_ANY } from './graph.ts';
import { callOf, sampleFor, sampleOf, sourceOf } from './test-source.ts';

// All that the effects of the built-in charts are free to do: models, tools, steps, callbacks and people.

/** One way for an actor to come out: with an `output`, an `error` or an `event` for its parent. */
export type ActorEnd = Partial<Happening> & { label: string; output?: unknown; error?: unknown };

/** What starting an actor does, and every way for it to come out. */
export type ActorBehaviour = Partial<Omit<StartedActor, 'id' | 'key' | 'outcomes'>> & { ends: ActorEnd[] };

/** A reply of a model: in words, as the stepper is given it, and as the chart gets it. */
interface SampleReply {
  label: string;
  value: unknown;
  reply: object;
  isMishap?: boolean;
  /** The stepper's calls that finish the first of two tool calls. */
  andThen?: string;
}

/** Stands for any error of the user's code or of a child. */
export const FAILURE: AgentError = new AgentError('step_failed', 'Failed.');
const TOOL_FAILURE = new AgentError('tool_failed', 'Failed.');
/** A spent budget needs no case of its own: it fails the agent, as too many mistakes do. */
const MODEL_ERRORS = {
  'fails for good': new AgentError('model_error', 'Failed.'),
  'fails for now': new AgentError('model_error', 'Failed.', { retryable: true }),
};
/** What can come of a call of an agent's own model, and not of a summary or a fallback. */
const OWN_MODEL_MISHAPS: ActorEnd[] = [
  {
    label: 'the model refuses the history',
    error: new AgentError('model_error', 'Refused.', { suspectsHistory: true }),
    assumed: { guard: 'historyRefused', holds: true },
  },
  {
    label: 'the model breaks off, and can go on',
    output: { unfinished: {} },
    assumed: { guard: 'isUnfinished', holds: true },
    isMishap: true,
  },
];
/** The scopes that need no sequence or loop around them come first, since the first of equal paths is printed. */
const ENDINGS: readonly Scope[] = [...new Set<Scope>(['agent', 'run', ...SCOPES])];

/** Whether `effectBehaviour` reads the input of this actor. */
export function dependsOnInput(src: string): boolean {
  return src === 'reportCall' || toolNameOf(src) !== undefined;
}

/** How an effect can come out. One that `provide` has stubbed can do no more than the real one. */
export function effectBehaviour(
  { src, input }: RequestedActor,
  logic: AnyActorLogic & { task?: Task },
  exploration: BuiltInExploration,
): ActorBehaviour {
  const { definition, owner } = exploration;
  const { task } = logic;
  if (task?.kind === 'model') return modelCall(exploration, task, src);
  if (isCallbackLogic(logic)) return callback(exploration, logic);
  if (task?.kind === 'step') return step(definition);
  if (logic === joinBranches) return { ends: [{ label: 'the branches merge', output: {} }] };
  if (toolNameOf(src)) return toolCall(input() as BatchCall, owner);
  if (src === 'unknownTool') return { ends: [{ label: 'the call is refused', output: { mistake: 'Unknown.' } }] };
  if (src === 'awaitInput') {
    const { schema, question, answeredBy = 'the user' } = optionsOf(owner);
    const code = callOf('answer', sampleFor(schema), { agent: owner.name });
    const answered = { label: `${answeredBy} answers`, code, output: { reply: replyWith() } };
    return { facts: readsOf(owner, question), ends: [answered] };
  }
  const behaviour = isKind(definition, 'toolCall') && partOfCall(definition.options, src, input, exploration);
  if (!behaviour) throw new GiveUp(`its actor "${src}" is of no known kind`);
  return behaviour;
}

/** The effects of a tool call that has a chart of its own. */
function partOfCall(
  tool: Tool,
  src: string,
  input: RequestedActor['input'],
  exploration: BuiltInExploration,
): ActorBehaviour | undefined {
  const { machine, owner } = exploration;
  const { name, needsApproval, deferred: resultSchema } = tool;
  const by = { agent: owner.name };
  switch (src) {
    case 'checkCall': {
      const isOpen = typeof needsApproval === 'function';
      const ends = (isOpen ? [true, false] : [Boolean(needsApproval)]).map((holds) => ({
        label: `the call needs ${holds ? '' : 'no '}approval`,
        output: { needsApproval: holds },
        assumed: isOpen ? { guard: 'needsApproval', holds } : undefined,
      }));
      if (isOpen) exploration.assume(eitherWay('needsApproval', name));
      const waits = {
        label: 'a call like it is still waiting',
        output: { result: { value: '' } },
        assumed: { guard: 'alreadyWaiting', holds: true },
        isMishap: true,
      };
      // The chart has this guard only if a call of the tool can wait.
      const mayWait = statesOf(machine.root)
        .flatMap(transitionsOf)
        .some(({ guard }) => guard === 'alreadyWaiting');
      return { ends: mayWait ? [...ends, waits] : ends };
    }
    case 'awaitApproval': {
      const edit = callOf('approve', name, { ...by, args: sampleOf(tool.declaration.parameters) });
      const denial = { result: { error: 'Denied.' } };
      return {
        ends: [
          { label: 'it is approved', code: callOf('approve', name, by), output: {}, approved: true },
          { label: 'it is approved with edits', code: edit, output: { args: {} }, approved: true, isMishap: true },
          { label: 'it is denied', code: callOf('deny', name, by), output: denial, isMishap: true },
        ],
      };
    }
    case 'execute': {
      const { facts, ends } = execution(tool, owner);
      const sets = setsOf(tool, owner);
      const isStarted = resultSchema !== undefined;
      return {
        facts,
        ends: ends.map(({ output, ...end }) => ({
          ...end,
          output: { result: Object.assign({ sets }, output), isStarted },
          // Starting a job is not yet the tool's success.
          ...(isStarted && !end.error && { facts: [WRITES_ANY] }),
        })),
      };
    }
    case 'awaitResult': {
      const gives = callOf('resolve', name, sampleFor(resultSchema), by);
      return {
        ends: [
          { label: `the job of ${name} is done`, code: gives, output: { value: '' }, facts: [`succeed ${name}`] },
          { label: `the job of ${name} fails`, code: callOf('reject', name, 'Failed.', by), error: TOOL_FAILURE },
        ],
      };
    }
    case 'reportCall': {
      const { ending, sets } = (input() as { result: CallResult }).result;
      const truthyKeys = keysMadeTruthy(sets, owner);
      return { ends: [{ label: 'the call has its response', output: { ending }, truthyKeys, isFree: true }] };
    }
    default:
      return undefined;
  }
}

/** A fact for each state key that a template needs. */
export function readsOf({ name }: Definition, template: Template | undefined): PathFact[] {
  return requiredKeys(template).map((key): PathFact => `read ${name} ${key}`);
}

function modelCall(exploration: BuiltInExploration, { name: model, price }: Task, src: string): ActorBehaviour {
  const { owner } = exploration;
  const { instruction, config } = optionsOf(owner);
  const by = { agent: owner.name };
  const isSummary = src === 'summarise';
  const calls = isSummary ? [] : callsOf(exploration);
  const replies: SampleReply[] = isSummary
    ? [{ label: 'summarises', value: 'Summary.', reply: replyWith() }]
    : [...answersOf(owner, owner.kind === 'decide'), ...calls];
  const endOf = ({ label, value, reply, isMishap, andThen = '' }: SampleReply): ActorEnd => ({
    label: `the model ${label}`,
    code: callOf('reply', value, by) + andThen,
    output: { reply },
    isMishap,
  });
  // One repeat stands for all: either its calls are declined, or it goes on as if it were no repeat.
  const repeats = calls.slice(0, 1).map((sample) => ({
    ...endOf(sample),
    output: { reply: sample.reply, repeats: true },
    assumed: { guard: 'repeatsItself', holds: true },
    isMishap: true,
  }));
  const errors = Object.entries(MODEL_ERRORS).map(([label, error]) => ({
    label: `the model ${label}`,
    code: callOf('reply', { error: 'Failed.', retryable: error.retryable }, by),
    error,
  }));
  const failures = [...errors, ...(src === 'callModel' ? OWN_MODEL_MISHAPS : [])];
  return {
    callSite: { ...by, model, price, isSummary, maxOutputTokens: isSummary ? undefined : config?.maxOutputTokens },
    facts: [...(isSummary ? [] : readsOf(owner, instruction)), 'model', `ask ${owner.name}`],
    ends: [...replies.map(endOf), ...repeats, ...failures.map((end) => ({ ...end, needsRetry: true }))],
  };
}

function answersOf(owner: Definition, mustCall: boolean): SampleReply[] {
  const { outputSchema } = optionsOf(owner);
  const value = outputSchema ? JSON.stringify(sampleFor(outputSchema)) : 'Done.';
  const right = { label: 'answers', value, reply: replyWith() };
  const invalid = { ...replyWith(), problem: 'Invalid' };
  const wrong = { label: 'answers in the wrong form', value: '?', reply: invalid, isMishap: true };
  return mustCall ? [wrong] : outputSchema ? [right, wrong] : [right];
}

/**
 * A batch of calls ends as one of its calls would alone, and bad arguments count as an unknown tool does. So single
 * calls take every transition that any reply can. Pairs are added where one call matters although the other decides
 * the transition: beside a transfer or an agent that is used as a tool, either of which leads to more model calls.
 */
function callsOf({ owner, finishers }: BuiltInExploration): SampleReply[] {
  const { tools = [], events = {} } = optionsOf(owner);
  const sampleCall = ({ name, declaration: { parameters } }: Tool) => ({
    name,
    args: parameters && sampleOf(parameters),
  });
  // One reply stands for every transfer, and `transferEnds` tells them apart.
  const transfers = targetsOf(owner).slice(0, 1).map(transferTo);
  const delegations = tools.filter(({ machine }) => machine).map(sampleCall);
  const replyOf = (...calls: { name: string; args?: unknown }[]): SampleReply => ({
    label: `calls ${calls.map(({ name }) => name).join(' and ')}`,
    value: { calls },
    reply: replyWith(calls.map(({ name, args = {} }) => ({ id: '', name, args }))),
  });
  const pairs = tools.flatMap((tool) => {
    const isFinisher = finishers.includes(tool.name);
    // An ending comes before a transfer.
    const others = [
      ...(isFinisher ? delegations : []),
      ...((isFinisher || tool.machine) && !tool.ends ? transfers : []),
    ];
    const approval = tool.needsApproval === true ? callOf('approve', tool.name) : '';
    const andThen = tool.machine ? '' : approval + callOf('resolve', tool.name, 'ok', { agent: owner.name });
    return others.map((other) => ({ ...replyOf(sampleCall(tool), other), isMishap: true, andThen }));
  });
  return [
    ...tools.map((tool) => replyOf(sampleCall(tool))),
    ...Object.entries(events).map(([name, schema]) => replyOf({ name, args: sampleFor(schema) })),
    ...transfers.map((transfer) => replyOf(transfer)),
    { ...replyOf({ name: 'no such tool' }), isMishap: true },
    ...pairs,
  ];
}

function replyWith(calls: object[] = []): object {
  return { parts: [], text: '', calls };
}

/** The user's code returns in one of the given ways, ends any scope, or throws. Unless it throws, it may write any key. */
function userCode(name: string, agent: string, by: object, returns: ActorEnd[], tool?: Tool): ActorEnd[] {
  const error = tool ? TOOL_FAILURE : FAILURE;
  // A tool can widen the scope that it declares, but cannot narrow it.
  const endings = [...new Set(ENDINGS.map((scope) => widerScope(tool?.ends, scope)))].map((ends) => ({
    label: `${name} ends the ${ends}`,
    code: callOf('resolve', name, 'ok', { agent, ends }),
    output: { ending: { status: 'finished', scope: ends, text: '', by } },
  }));
  const facts: PathFact[] = 'rule' in by ? [WRITES_ANY] : [`succeed ${name}`, WRITES_ANY];
  return [
    ...[...returns, ...endings].map((end) => ({ ...end, facts })),
    { label: `${name} throws`, code: callOf('reject', name, 'Failed.', { agent }), error, isMishap: true },
  ];
}

function callback(
  exploration: BuiltInExploration,
  { task: { name }, position: { hook } }: CallbackLogic,
): ActorBehaviour {
  const { owner } = exploration;
  const agent = owner.name;
  const returning = (label: string, value: unknown, output: object, more?: object): ActorEnd => ({
    label: `${name} ${label}`,
    code: callOf('resolve', name, value, { agent, ...more }),
    output,
    isMishap: value !== undefined,
  });
  const by = { rule: name };
  const replies = hook.includes('Model')
    ? [...answersOf(owner, owner.kind === 'decide'), ...callsOf(exploration)]
    : answersOf(owner, false);
  const values = hook.includes('Tool')
    ? [returning('gives a result', 'ok', { value: '' })]
    : replies.map(({ label, value, reply }) => returning(label, value, { reply }));
  const ending = { status: 'blocked', scope: 'run', text: '', by };
  const returns = [
    returning('carries on', undefined, {}),
    ...values,
    returning('blocks', undefined, { ending }, { blocks: true, reply: 'Blocked.' }),
  ];
  // It is handed the request, so the instruction is filled in before it runs.
  const facts = hook === 'beforeModel' ? readsOf(owner, optionsOf(owner).instruction) : [];
  return { facts, ends: userCode(name, agent, by, returns) };
}

function step(definition: Definition): ActorBehaviour {
  const { name, stateShape } = definition;
  const { outputKey } = optionsOf(definition);
  const schema = outputKey && stateShape?.[outputKey];
  // A list does for whatever reads an untyped key, a template or a `fanOut`.
  const value = schema ? sampleFor(schema) : outputKey ? ['ok'] : 'ok';
  const returns = { label: `${name} returns`, code: callOf('resolve', name, value), output: { reply: replyWith() } };
  return { facts: [`run ${name}`], ends: userCode(name, name, {}, [returns]) };
}

function execution(tool: Tool, { name: agent }: Definition): ActorBehaviour {
  const { name, ends } = tool;
  const returns = { label: `${name} returns`, code: callOf('resolve', name, 'ok', { agent }), output: {} };
  return {
    facts: [`run ${name}`],
    ends: userCode(name, agent, { tool: name }, ends ? [] : [returns], tool),
  };
}

/** A call that is one actor: it makes a choice for the chart, or runs a tool and reports even a failure as a result. */
function toolCall({ name }: BatchCall, owner: Definition): ActorBehaviour {
  const tool = toolsOf(owner).find((one) => one.name === name);
  if (!tool && name === TRANSFER_TOOL) return { ends: transferEnds(targetsOf(owner)) };
  if (!tool) return { ends: [{ label: `it chooses ${name}`, output: { event: { type: name } } }] };
  const { facts, ends } = execution(tool, owner);
  const truthyKeys = keysMadeTruthy(setsOf(tool, owner), owner);
  return { facts, ends: ends.map(({ error, ...end }) => (error ? { ...end, output: {} } : { ...end, truthyKeys })) };
}

/** The agents that an agent can transfer to. */
function targetsOf(owner: Definition): string[] {
  const { subAgents = [], [INTERNAL]: internal } = optionsOf(owner);
  return [...subAgents.map(nameOf), ...(internal?.peers ?? []).map(({ name }) => name)];
}

function transferTo(agentName: string | undefined): { name: string; args: object } {
  return { name: TRANSFER_TOOL, args: { agentName } };
}

/**
 * A chart reads the target of a transfer from the call's result, and not from the reply. So the target is chosen here,
 * where each costs one edge. A reply for each target would cost one at every state that a reply passes through.
 */
function transferEnds(targets: readonly string[]): ActorEnd[] {
  return targets.map((target) => ({
    label: `it chooses ${target}`,
    output: { transfer: target },
    corrects: { sample: sourceOf(transferTo(targets[0])), actual: sourceOf(transferTo(target)) },
  }));
}

/** The writes of `sets` land last in their batch, so only the `sets` of another call can undo them. */
function keysMadeTruthy(sets: CallResult['sets'] = [], owner: Definition): string[] {
  const cleared = toolsOf(owner)
    .flatMap((tool) => setsOf(tool, owner) ?? [])
    .flatMap(({ key, value }) => (value ? [] : key));
  return sets.map(({ key }) => key).filter((key) => !cleared.includes(key));
}
