import type { AnyActorLogic, AnyStateMachine } from 'xstate';
import { callModel, type ReplyUse } from '../../actors/call-model.ts';
import type { ModelUse } from '../../actors/model-attempt.ts';
import { refuseCall, takeChoice } from '../../actors/model-choices.ts';
import { type RequestSettings, withoutForcedChoice } from '../../actors/request.ts';
import { isOffered, runTool } from '../../actors/run-tool.ts';
import { turnsInFull } from '../../actors/summarise.ts';
import { isCache } from '../../callbacks/cache.ts';
import { type AnyEntry, type Callbacks, entriesOf, isRule } from '../../callbacks/hooks.ts';
import { streamFilter } from '../../callbacks/stream-filter.ts';
import type { Definition } from '../../core/definition.ts';
import { demand, demandCount } from '../../core/error.ts';
import { frozenJson } from '../../core/json.ts';
import { DEFAULT_TIMEOUT_MS } from '../../core/limits.ts';
import type { NameOf } from '../../core/machine-types.ts';
import type { ToolDeclaration } from '../../core/model.ts';
import { jsonSchemaOf } from '../../core/schema.ts';
import type { State } from '../../core/state.ts';
import { compile } from '../../core/template.ts';
import type { CallOf, Tool } from '../../tools/tool.ts';
import type { HistoryWindow } from '../../turn/model-history.ts';
import type { Place } from '../../turn/place.ts';
import { type Chart, extended, onlyWith } from '../chart.ts';
import { type AnyOptions, createFlow, defineFlow, INTERNAL } from '../flow.ts';
import type { Machines } from '../sequence.ts';
import type { Flow } from '../types.ts';
import { withApproval } from './approval.ts';
import { type AgentContext, agentChart } from './chart.ts';
import { TO_COMPACTING, withCompaction } from './compaction.ts';
import { CACHING, withModelHooks } from './model-hooks.ts';
import {
  type AgentOptions,
  checkModelOptions,
  compactionOf,
  type HistoryOptions,
  MAX_REPAIRS,
  MAX_ROUNDS,
  MODEL_OPTIONS,
} from './options.ts';
import { hasOwnStates, hasToolHooks, toolCall } from './tool-call.ts';
import { familyOf, withTransfers } from './transfers.ts';

/** The signature of `agent`, with state of type `S`. */
export type AgentBuilder<S = State> = <
  Output = string,
  Name extends string = string,
  Rules extends string = never,
  Text extends string = string,
  Tools extends readonly Tool[] = readonly Tool[],
  SubAgents extends Machines = [],
>(
  options: AgentOptions<Output, S, Name, Rules, Text, Tools, SubAgents>,
) => Flow<
  Output,
  S,
  { kind: 'agent'; name: Name; rules: Rules; children: NameOf<SubAgents[number]>; tools: CallOf<Tools[number]> }
>;

/** A model in a loop with its tools. Its chart is in `chart.ts`. */
export const agent: AgentBuilder = (options) => {
  const known = [...MODEL_OPTIONS, 'tools', 'maxRounds', 'outputSchema', 'subAgents', 'transferTo'];
  return buildAgent(defineFlow('agent', options, known, agent), options as AgentOptions<unknown>);
};

/** What makes an agent a `decide`. */
interface Deciding {
  /** The tools that may be called now. The model has to call one. */
  offer: RequestSettings['offer'];
  withChoice(chart: Chart): Chart;
}

/** Makes the machine of an agent: its chart, with what its options add to it. */
export function buildAgent(
  definition: Definition,
  options: AgentOptions<unknown> & AnyOptions,
  deciding?: Deciding,
): AnyStateMachine {
  const { name, model, timeoutMs = DEFAULT_TIMEOUT_MS, maxRepairs = MAX_REPAIRS, maxRounds = MAX_ROUNDS } = options;
  demandCount(maxRounds, `maxRounds of "${name}"`);
  const retry = checkModelOptions(options);
  demand(
    !(options.outputSchema && options.subAgents?.length),
    `"${name}" cannot promise an outputSchema for answers that its subAgents give. Use agentTool, or a step after it.`,
  );
  const family = familyOf(options);
  const tools = toolsOf(options, family.tool);
  const settings = requestSettingsOf(definition, options, tools, deciding?.offer);
  const use: ModelUse = { model, id: `${name}/model`, timeoutMs, retry };
  const compaction = compactionOf(options);
  const hasHooks = hasToolHooks(options);
  const isMachine = (tool: Tool): boolean => !tool.control && (hasHooks || hasOwnStates(tool));
  const standsIn = [...entriesOf(options, 'beforeModel'), ...entriesOf(options, 'onModelError')].some(
    (entry) => !isRule(entry),
  );
  const checksReplies = standsIn || entriesOf(options, 'afterModel').length > 0;

  const concludes = tools.length > 0 && !deciding;
  const replies = replyUseOf(options);

  let chart = agentChart({
    retry,
    maxRounds,
    schema: settings.schema,
    maxRepairs,
    checksReplies,
    tools: new Map(tools.map((tool) => [tool.name, { isMachine: isMachine(tool) }])),
    // `afterAgent` sees only the answer, so it cannot pass the text that comes with calls.
    isQuiet: deciding !== undefined || entriesOf(options, 'afterAgent').length > 0,
  });
  const actorOf = (tool: Tool): AnyActorLogic =>
    tool.control ? takeChoice(tool) : isMachine(tool) ? toolCall(tool, definition) : runTool(tool, definition);
  chart = extended(chart, {
    actors: {
      ...Object.fromEntries(tools.map((tool) => [`tool ${tool.name}`, actorOf(tool)])),
      unknownTool: refuseCall(tools.map((tool) => tool.name)),
      callModel: callModel(use, settings, replies),
    },
  });
  if (replies.caches) chart = extended(chart, CACHING);
  if (deciding) chart = deciding.withChoice(chart);
  if (tools.some((tool) => tool.needsApproval)) chart = withApproval(chart);
  if (compaction) {
    const { compactAfter, keep = Math.floor(compactAfter / 2) } = compaction;
    chart = withCompaction(chart, { ...use, model: compaction.model ?? model, id: `${name}/summary` }, settings, keep);
  }
  chart = onlyWith(chart, {
    roundsSpent: concludes,
    repeatsItself: concludes,
    isConcluding: concludes,
    canRetry: retry.attempts > 1,
    canRepair: settings.schema ?? deciding,
    invalidOutput: settings.schema ?? deciding,
    blocked: hasHooks || tools.some((tool) => tool.machine),
    ended: tools.some((tool) => !tool.control),
  });
  if (family.tool) chart = withTransfers(chart, family, maxRounds);

  const detours = { handOver: family.handOver, compact: compaction ? [TO_COMPACTING] : [] };
  const hooks = {
    owner: name,
    stateShape: definition.stateShape,
    settings,
    use,
    replies,
    concludes,
    checksReplies,
    ...detours,
  };
  return createFlow<AgentContext>(definition, chart, {
    settings,
    withModelHooks: (chart, plan) => withModelHooks(chart, plan, hooks),
    context: (place, input?: { transferred?: boolean }) => ({
      failures: 0,
      repairs: 0,
      ...(family.members.length > 0 && !input?.transferred && { holder: family.holderAt(place) }),
      ...(compaction && { needsSummary: turnsInFull(place) > compaction.compactAfter }),
    }),
  });
}

function replyUseOf(options: AgentOptions<unknown> & AnyOptions): ReplyUse {
  const functions = entriesOf(options, 'beforeModel').filter((entry) => !isRule(entry));
  return {
    caches: functions.length ? functions.filter(isCache) : undefined,
    hasOutputRules: outputChecksOf(options).some(isRule),
    mayPoll: new Set(options.tools?.flatMap(({ name, idempotent }) => (idempotent ? name : []))),
    isChoice: options[INTERNAL]?.quiet,
  };
}

function outputChecksOf(options: Callbacks): AnyEntry[] {
  return [...entriesOf(options, 'afterModel'), ...entriesOf(options, 'afterAgent')];
}

function toolsOf({ name, tools = [] }: AgentOptions<unknown>, transfer: Tool | undefined): Tool[] {
  demand(
    Array.isArray(tools) && tools.every((tool) => tool?.declaration),
    `The tools of "${name}" must come from tool(), agentTool() or mcpTools(). Built-in tools go in config.tools.`,
  );
  const all: Tool[] = transfer ? [...tools, transfer] : tools;
  const names = new Set<string>();
  for (const tool of all) {
    demand(!names.has(tool.name), `"${name}" has two tools named "${tool.name}". Rename one.`);
    names.add(tool.name);
  }
  return all;
}

function requestSettingsOf(
  definition: Definition,
  options: AgentOptions<unknown> & AnyOptions,
  tools: Tool[],
  choices: RequestSettings['offer'],
): RequestSettings {
  const { name, instruction, outputSchema: schema, history } = options;
  const config = frozenJson(options.config && { ...options.config }, {
    what: `The config of "${name}"`,
    code: 'invalid_definition',
  });
  const offered = ({ branch: { state }, turn: { userId, deps } }: Place): ToolDeclaration[] =>
    tools.flatMap((tool) => (isOffered(tool, { state, userId }, deps) ? tool.declaration : []));
  const checks = outputChecksOf(options);
  // `afterAgent` never sees the text that comes with tool calls, and a reply does not say at its start which kind it is.
  const isHeld = schema || choices || (tools.length > 0 && entriesOf(options, 'afterAgent').length > 0);
  return {
    model: options.model.name,
    instruction: instruction === undefined ? undefined : compile(instruction, `The instruction of "${name}"`),
    tools: Object.freeze(tools.map((tool) => tool.declaration)),
    offer: choices ?? (tools.some((tool) => tool.when) ? offered : undefined),
    mustCallTool: choices !== undefined,
    schema,
    jsonSchema: schema && jsonSchemaOf(schema, `The outputSchema of "${name}"`),
    config,
    laterConfig: withoutForcedChoice(config),
    window: windowOf(history),
    filter({ actor }) {
      if (isHeld || !checks.length) return isHeld ? undefined : 'unchecked';
      const { guards } = actor.getSnapshot().machine.implementations;
      // A rule's filter cannot know what a guard from `provide` would do.
      const isAsBuilt = Object.keys(definition.rules).every(
        (guard) => guards[guard] === definition.implementations.guards[guard],
      );
      return isAsBuilt ? streamFilter(checks) : undefined;
    },
  };
}

function windowOf(history: HistoryOptions | undefined): HistoryWindow {
  if (typeof history !== 'object') return { turns: history === 'none' ? 0 : Number.POSITIVE_INFINITY, step: 1 };
  return 'window' in history ? { turns: history.window, step: history.step ?? 1 } : 'summary';
}
