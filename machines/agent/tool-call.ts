import { type AnyActorRef, type AnyStateMachine, sendParent } from 'xstate';
import { setsOf } from '../../actors/run-tool.ts';
import {
  awaitApproval,
  awaitResult,
  type CallProgress,
  checkCall,
  executeTool,
  reportCall,
} from '../../actors/tool-call-steps.ts';
import { type Callbacks, entriesOf, type Hook } from '../../callbacks/hooks.ts';
import { type Definition, UNBUILT } from '../../core/definition.ts';
import { AgentError } from '../../core/error.ts';
import { frozenJson } from '../../core/json.ts';
import { type Ending, widerScope } from '../../core/outcome.ts';
import type { Tool } from '../../tools/tool.ts';
import type { CallResult } from '../../turn/journal.ts';
import { type EffectOutput, placeFor } from '../../turn/place.ts';
import { addPrompt } from '../../turn/start.ts';
import type { BatchCall } from '../../turn/tool-results.ts';
import { newId } from '../../turn/turn.ts';
import { type Chart, extended, type GuardArgs, mapValues, onlyWith, type Transition, update } from '../chart.ts';
import { childActors, inputFor, outcomeOf, runs } from '../children.ts';
import { FINAL_STATES, type FlowContext } from '../context.ts';
import { machineOf } from '../flow-machine.ts';
import { hookChart, planHooks, rulesIn, withHookBefore } from '../hooks.ts';

interface CallContext extends FlowContext {
  call: BatchCall;
  needsApproval?: boolean;
  approved?: boolean;
  editedArguments?: Record<string, unknown>;
  result?: CallResult;
  /** What the whole batch came to, if this call finished last. */
  settled?: EffectOutput;
}

type CallArgs = GuardArgs<CallContext, CallProgress>;

const TOOL_HOOKS = ['afterTool', 'onToolError', 'beforeTool'] as const;

export function hasToolHooks(callbacks: Callbacks): boolean {
  return TOOL_HOOKS.some((hook) => entriesOf(callbacks, hook).length);
}

/** Whether a call of this tool may wait, or run a machine, and so needs a chart even where there are no hooks. */
export function hasOwnStates({ machine, needsApproval, deferred }: Tool): boolean {
  return Boolean(machine || needsApproval || deferred);
}

const callOf = ({ context }: CallArgs): BatchCall => context.call;

/** One call of a tool. A target in brackets is where a hook goes; with no entries, it is the state after that hook. */
const callChart: Chart = {
  initial: 'validating',
  states: {
    validating: {
      description: 'Validates the arguments.',
      invoke: {
        src: 'checkCall',
        input: callOf,
        onDone: [
          { guard: 'invalidArguments', target: 'reporting', actions: 'takeProgress' },
          { guard: 'alreadyWaiting', target: 'reporting', actions: 'takeProgress' },
          { target: '(beforeTool)', actions: 'takeProgress' },
        ],
      },
    },
    awaitingApproval: {
      description: 'Waits for a person to approve, edit or deny the call.',
      tags: 'waiting',
      entry: 'announceWait',
      invoke: {
        src: 'awaitApproval',
        input: callOf,
        onDone: [
          { guard: 'denied', target: 'reporting', actions: ['takeProgress', 'announceDecision'] },
          // Edited arguments meet the schema and `beforeTool` again.
          { guard: 'edited', target: 'validating', actions: ['approve', 'announceDecision'] },
          { target: 'running', actions: ['approve', 'announceDecision'] },
        ],
      },
      after: { deadline: [{ target: 'reporting', actions: ['missApproval', 'announceDecision'] }] },
    },
    running: {
      description: 'Runs the tool.',
      tags: 'tools',
      invoke: {
        src: 'execute',
        input: callOf,
        onDone: [
          { guard: 'invalidArguments', target: 'reporting', actions: 'takeProgress' },
          { guard: 'startedJob', target: 'awaitingResult', actions: 'takeProgress' },
          { target: '(afterTool)', actions: 'takeProgress' },
        ],
        onError: [{ guard: 'toolFailed', target: '(onToolError)', actions: 'keepError' }],
      },
    },
    awaitingResult: {
      description: 'Waits for the result of the job that the tool has started.',
      tags: 'waiting',
      invoke: {
        src: 'awaitResult',
        input: callOf,
        onDone: [{ target: '(afterTool)', actions: 'replaceResult' }],
        onError: [{ guard: 'toolFailed', target: '(onToolError)', actions: 'failJob' }],
      },
      after: { deadline: [{ target: '(onToolError)', actions: 'failJob' }] },
    },
    reporting: {
      description: 'Hands the result to the agent.',
      invoke: {
        src: 'reportCall',
        input: ({ context }: CallArgs) => ({
          call: context.call,
          result: { ...resultOf(context), editedArguments: context.editedArguments },
        }),
        onDone: [{ target: 'done', actions: 'takeBatch' }],
      },
    },
    done: { type: 'final', description: 'The call has its response.' },
    failed: FINAL_STATES.failed,
  },
  guards: {
    invalidArguments: ({ event }: CallArgs) => event.output?.result?.mistake === true,
    alreadyWaiting: ({ event }: CallArgs) => event.output?.result !== undefined,
    startedJob: ({ event }: CallArgs) => event.output?.isStarted === true,
    needsApproval: ({ context }: CallArgs) => context.needsApproval === true && !context.approved,
    denied: ({ event }: CallArgs) => event.output?.result !== undefined,
    edited: ({ event }: CallArgs) => event.output?.args !== undefined,
    gaveResult: ({ event }: GuardArgs<CallContext>) => event.output?.value !== undefined,
    toolFailed: ({ event }: CallArgs) => event.error?.code === 'tool_failed',
  },
  actions: {
    takeProgress: update<CallContext, CallProgress>(({ context, event: { output } }) => ({
      ...output?.facts,
      result: output?.result,
      call: output?.call ?? context.call,
      needsApproval: output?.needsApproval ?? context.needsApproval,
    })),
    approve: update<CallContext, CallProgress>(({ context: { call }, event }) => ({
      approved: true,
      editedArguments: event.output?.args,
      call: { ...call, args: event.output?.args ?? call.args },
    })),
    replaceResult: update<CallContext>(({ context, event: { output } }) => ({
      ...output?.facts,
      result: { ...context.result, value: output?.value },
      error: undefined,
    })),
    missApproval: update<CallContext>(() => ({
      result: { error: 'No one approved this call before its deadline, so it was not run.' },
    })),
    failJob: update<CallContext>(({ event }) => ({
      result: undefined,
      error:
        event.error ??
        new AgentError(
          'tool_failed',
          'The job gave no result before its deadline. It may or may not have taken effect.',
        ),
    })),
    takeBatch: update<CallContext>(({ event }) => ({ settled: event.output, error: undefined })),
    announceWait: sendParent({ type: 'approval.asked' }),
    announceDecision: sendParent({ type: 'approval.decided' }),
  },
};

/** The machine for one call of a tool that has hooks, needs approval or is an agent. */
export function toolCall(tool: Tool, agent: Definition): AnyStateMachine {
  const { name: agentName, options, stateShape } = agent;
  const definition: Definition = {
    kind: 'toolCall',
    name: tool.name,
    description: `One call of ${tool.name}.`,
    options: tool,
    origin: tool,
    stateShape,
    checksText: entriesOf(options, 'afterTool').length > 0,
    ...UNBUILT,
  };
  let chart = extended(callChart, {
    actors: {
      checkCall: checkCall(tool),
      reportCall,
      ...(tool.needsApproval && { awaitApproval: awaitApproval(tool) }),
      ...(tool.deferred && { awaitResult: awaitResult(tool, tool.deferred) }),
    },
  });
  chart = withDeadline(
    onlyWith(chart, { startedJob: tool.deferred, alreadyWaiting: hasOwnStates(tool) }),
    tool.deadlineMs,
  );
  chart = tool.machine
    ? withDelegation(chart, tool, tool.machine, setsOf(tool, agent))
    : extended(chart, { actors: { execute: executeTool(tool, agent) } });

  const plan = planHooks(chart, options, TOOL_HOOKS, agentName);
  const withHook = (hook: Hook, next: Transition[], afterValue?: string): void => {
    const states = hookChart<CallContext>(chart, plan, {
      hook,
      next,
      returned: (rest) => ({ guard: 'gaveResult', target: afterValue ?? rest, actions: 'replaceResult' }),
      facts: ({ call, result, error }) => ({
        tool: call.name,
        callId: call.id,
        args: call.args,
        result: result?.value,
        error,
      }),
      endsAt: 'reporting',
      owner: `${agentName}/tool/${tool.name}`,
      stateShape,
    });
    chart = withHookBefore(chart, [`(${hook})`], states);
  };
  const toApproval = tool.needsApproval ? [{ guard: 'needsApproval', target: 'awaitingApproval' }] : [];
  withHook('beforeTool', [...toApproval, { target: 'running' }], '(afterTool)');
  withHook('onToolError', [{ target: 'reporting' }], '(afterTool)');
  withHook('afterTool', [{ target: 'reporting' }]);
  definition.rules = rulesIn(plan);

  return machineOf(definition, chart, {
    context: ({ input, self }: { input?: BatchCall; self: AnyActorRef }) => ({
      ...placeFor(self, definition).facts,
      call: { id: '', name: tool.name, args: {}, index: 0, ...input, ...(tool.deferred && { waitId: newId('job') }) },
    }),
    output: ({ context }: CallArgs) => context.settled,
  });
}

/** A call's chart whose waits end after `deadlineMs`, or never. */
function withDeadline(chart: Chart, deadlineMs: number | undefined): Chart {
  if (deadlineMs) return extended(chart, { delays: { deadline: () => deadlineMs } });
  return { ...chart, states: mapValues(chart.states, ({ after: _, ...state }) => state) };
}

/** What the model is told, given how far the call got and whether a rule or callback stepped in. */
function resultOf({ result, ending: own, error }: CallContext): CallResult {
  if (!own) return error ? { error: error.message } : (result ?? {});
  const ending = { ...own, scope: widerScope(result?.ending?.scope, own.scope) };
  if (result && ending.status === 'finished') return { ...result, ending };
  if (result && !error)
    return {
      value: { note: `The tool ran, and its result was withheld by "${ending.by.rule}".` },
      sets: result.sets,
      ending,
    };
  return { error: `Stopped by "${ending.by.rule}".`, ending };
}

/** A call's chart that runs the machine of an `agentTool`. An ending that reaches past it ends the calling agent too. */
function withDelegation(chart: Chart, { name, ends }: Tool, machine: AnyStateMachine, sets: CallResult['sets']): Chart {
  const input = ({ context, self }: CallArgs): unknown => {
    const place = placeFor(self);
    const message = String(context.call.args.request);
    addPrompt(place, message);
    place.turn.journal.apply({ type: 'delegate', branch: place.branch.id, request: message });
    return inputFor(machine, message, context.state);
  };
  const takeAnswer = update<CallContext>((args) => {
    const { status, text, output = text, ends: reaches, endedBy } = outcomeOf(args);
    const scope = reaches ?? ends;
    const value = frozenJson(output, { what: `The answer of "${name}"`, code: 'limit_exceeded', convert: true });
    const by = reaches && endedBy ? endedBy : { tool: name };
    const ending: Ending | undefined = scope && { status: status === 'blocked' ? status : 'finished', scope, by };
    return { ...placeFor(args.self).facts, result: { value, ending, sets } };
  });
  return extended(chart, {
    states: { running: { ...runs(machine, [{ target: '(afterTool)', actions: 'takeAnswer' }], input), tags: 'tools' } },
    actions: { takeAnswer },
    actors: childActors(name, 'agentTool', [machine], chart.actors),
  });
}
