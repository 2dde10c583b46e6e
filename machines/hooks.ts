import type { RequestSettings } from '../actors/request.ts';
import { type CallbackInput, type CallbackUse, runCallback } from '../actors/run-callback.ts';
import { isCache } from '../callbacks/cache.ts';
import type { Fallback } from '../callbacks/fallback.ts';
import type { Watching } from '../callbacks/guardrails.ts';
import { type AnyCallback, BEFORE_MODEL, type Callbacks, entriesOf, HOOKS, type Hook } from '../callbacks/hooks.ts';
import type { Facts, Rule } from '../callbacks/rule.ts';
import { callPure } from '../core/call-pure.ts';
import type { Definition } from '../core/definition.ts';
import { AgentError, demand } from '../core/error.ts';
import { withText } from '../core/reply.ts';
import type { StateShape } from '../core/state-access.ts';
import { askedOf } from '../turn/place.ts';
import {
  type Chart,
  extended,
  freeName,
  type GuardArgs,
  type Invocation,
  retargeted,
  type StateConfig,
  type Transition,
  update,
} from './chart.ts';
import { answerWith, endWith, type FlowContext, sharedGuards } from './context.ts';

/** One state of a hook: some rules that are tried together, a function, or a fallback model. */
type Stage = { rules: { guard: string; rule: Rule }[] } | { state: string; entry: AnyCallback | Fallback };

/** The stages of each hook of one machine. */
export type HookPlan = Record<Hook, Stage[]>;

/** How one hook works in one chart. */
export interface HookUse<Context extends FlowContext = FlowContext> {
  hook: Hook;
  /** Where the chart goes when nothing has stepped in. These guards read only the context. */
  next: Transition[];
  /** What follows when a function returns a value. `rest` is the state after that function. */
  returned(rest: string): Transition;
  /** What the hook adds to what its rules and functions are given. */
  facts?(context: Context): Partial<Facts> & Record<string, unknown>;
  input?(context: Context): Partial<CallbackInput>;
  /** Where an ending leads, if not to `finished` or `blocked`. */
  endsAt?: string;
  /** The state that asks a fallback model. Its actor is added under the same name as the state's `src`. */
  fallback?(fallback: Fallback, id: string, rest: string): { state: StateConfig; actors: Chart['actors'] };
  /** What the ids of its tasks start with. */
  owner: string;
  stateShape?: StateShape;
  settings?: RequestSettings;
}

const RULE_STATES: Record<Hook, [name: string, description: string]> = {
  beforeAgent: ['admitting', 'Checks the rules before it starts.'],
  beforeModel: ['checking', 'Checks the rules before each model call.'],
  onModelError: ['checkingError', 'Decides what a failed model call leads to.'],
  afterModel: ['checkingReply', "Checks the rules on the model's reply."],
  beforeTool: ['checkingCall', 'Checks the rules before the tool runs.'],
  onToolError: ['checkingError', 'Decides what a failed tool leads to.'],
  afterTool: ['checkingResult', "Checks the rules on the tool's result."],
  afterAgent: ['checkingAnswer', 'Checks the rules on the answer.'],
};

/**
 * Names the states and guards of some hooks, with names that `chart` does not use. A function or rule that is listed
 * twice gets a number, in the order of `hooks`. Runs that 0.1.0 saved know a function by that name alone.
 */
export function planHooks(chart: Chart, callbacks: Callbacks, hooks: readonly Hook[], owner: string): HookPlan {
  const states = new Set(Object.keys({ ...chart.states, ...chart.actors }));
  const guards = new Set(Object.keys({ ...sharedGuards, ...chart.guards }));
  const take = (names: Set<string>, wanted: string, gap?: string): string => {
    const name = freeName(wanted, names, gap);
    names.add(name);
    return name;
  };
  const stagesOf = (hook: Hook): Stage[] => {
    const stages: Stage[] = [];
    // A cache comes last wherever it is listed, so that its key is the request as the other entries leave it.
    for (const entry of entriesOf(callbacks, hook).toSorted((a, b) => Number(isCache(a)) - Number(isCache(b)))) {
      demand(
        typeof entry === 'function' || entry?.kind,
        `Each entry in ${hook} of "${owner}" must be a rule or a function.`,
      );
      if (typeof entry === 'function' || entry.kind === 'fallback') {
        stages.push({ state: take(states, stateNameOf(entry, hook)), entry });
      } else {
        const rules = openRules(stages);
        rules.push({ guard: take(guards, entry.name, ' '), rule: entry });
      }
    }
    return stages;
  };
  return Object.fromEntries(hooks.map((hook) => [hook, stagesOf(hook)])) as HookPlan;
}

/** The rules of a plan, by the names of their guards. */
export function rulesIn(plan: HookPlan): Definition['rules'] {
  const entries = HOOKS.flatMap((hook) =>
    (plan[hook] ?? []).flatMap((stage) =>
      'rules' in stage ? stage.rules.map(({ guard, rule }) => [guard, { rule, hook }]) : [],
    ),
  );
  return Object.fromEntries(entries);
}

/**
 * The states of one hook, as a chart that starts at the first of them. Each rule is a guarded transition, rules that
 * follow one another share a state, and each function has a state that invokes it. An empty hook has no state at all.
 */
export function hookChart<Context extends FlowContext>(around: Chart, plan: HookPlan, use: HookUse<Context>): Chart {
  const { hook, next } = use;
  const stages = [...plan[hook]];
  const [only] = next;
  const direct = next.length === 1 && !only?.actions ? only?.target : undefined;
  if (!direct) openRules(stages);
  const [ruleState, description] = RULE_STATES[hook];
  const taken = new Set(Object.keys({ ...around.states, ...around.actors }));
  for (const stage of Object.values(plan).flat()) if ('state' in stage) taken.add(stage.state);
  const named = stages.map((stage) => {
    const name = 'state' in stage ? stage.state : freeName(ruleState, taken);
    taken.add(name);
    return { name, stage };
  });
  const functions = stages.flatMap((stage) => ('state' in stage ? stage.state : []));

  return named.reduce<Chart>(
    (chart, { name, stage }, index) => {
      const following = named[index + 1]?.name;
      const rest = following ?? direct ?? '';
      const id = `${use.owner}/${hook}/${index}`;
      if ('rules' in stage) {
        const rules = stage.rules.map(({ guard, rule }) => ruleParts(use, guard, rule, rest));
        const always = [...rules.map(({ transition }) => transition), ...(following ? [{ target: rest }] : next)];
        return rules.reduce(extended, extended(chart, { states: { [name]: { description, always } } }));
      }
      const position = { hook, functions, index: functions.indexOf(name) };
      if (typeof stage.entry === 'function')
        return extended(chart, callbackParts(use, { callback: stage.entry, id, position }, name, rest));
      demand(use.fallback, `fallback belongs in onModelError, not in ${hook}.`);
      const { state, actors } = use.fallback(stage.entry, id, rest);
      return extended(chart, { states: { [name]: state }, actors });
    },
    { initial: named[0]?.name ?? direct ?? '', states: {} },
  );
}

/** A chart in which whatever led to one of `targets` passes through `hook` first, apart from what `stays` picks. */
export function withHookBefore(
  chart: Chart,
  targets: readonly string[],
  hook: Chart,
  stays?: (transition: Transition, source: string) => boolean,
): Chart {
  return extended(retargeted(chart, targets, hook.initial, stays), { ...hook, initial: undefined });
}

/** The rules that the next rule joins. A rule that rewrites closes its stage, so that later rules read what it left. */
function openRules(stages: Stage[]): { guard: string; rule: Rule }[] {
  const last = stages.at(-1);
  if (last && 'rules' in last && !last.rules.at(-1)?.rule.rewrite) return last.rules;
  const stage = { rules: [] };
  stages.push(stage);
  return stage.rules;
}

function stateNameOf(entry: AnyCallback | Fallback, hook: Hook): string {
  if (typeof entry !== 'function') return 'callingFallback';
  return /^\p{L}[\p{L}\p{N}_]*$/u.test(entry.name) && !(entry.name in {}) ? entry.name : hook;
}

/** A rule's transition, with its guard and the action `follow <guard>`. */
function ruleParts<Context extends FlowContext>(
  use: HookUse<Context>,
  guard: string,
  { name, when, reply, rewrite, ends, blocks }: Rule,
  rest: string,
): Partial<Chart> & { transition: Transition } {
  const { hook, settings } = use;
  const what = `Rule "${name}"`;
  const status = blocks ? 'blocked' : 'finished';
  const factsOf = (context: Context): Facts => {
    const { state, written, tokens, userText } = context;
    return { state, written, tokens, userText, message: askedOf(context), ...use.facts?.(context) };
  };
  const holds = ({ context }: GuardArgs<Context & Watching<Context>>): boolean =>
    Boolean(callPure(what, when, context.watch?.(factsOf) ?? factsOf(context)));
  const end = (args: GuardArgs<Context>): Partial<FlowContext> => {
    const facts = factsOf(args.context);
    const text = typeof reply === 'function' ? String(callPure(what, reply, facts)) : (reply ?? facts.text);
    const savesCall = BEFORE_MODEL.includes(hook);
    return endWith(args, { status, scope: ends, text, by: { rule: name }, savesCall, isReply: reply !== undefined });
  };
  const rewritten = ({ context }: GuardArgs<Context>): Partial<FlowContext> => {
    const text = rewrite?.(factsOf(context).text ?? '') ?? '';
    const answer = answerWith(context, withText(context.reply?.parts ?? [], text, settings?.schema));
    if (
      answer.reply &&
      !answer.reply.problem &&
      answer.reply.output === undefined &&
      context.reply?.output !== undefined
    ) {
      const advice = 'Match a value without its key, or give a replacement that keeps the quotes';
      throw new AgentError('invalid_output', `${what} left an answer that is no longer JSON. ${advice}.`);
    }
    return answer;
  };
  demand(
    !rewrite || hook === 'afterModel' || hook === 'afterAgent',
    `"${name}" rewrites a reply, so it belongs in afterModel or afterAgent.`,
  );
  const action = `follow ${guard}`;
  return {
    transition: { guard, target: rewrite ? rest : (use.endsAt ?? status), actions: action },
    guards: { [guard]: holds },
    actions: { [action]: update<Context>((args) => (rewrite ? rewritten : end)(args) as Partial<Context>) },
  };
}

/** The state that runs one function of a hook, and its actor. */
function callbackParts<Context extends FlowContext>(
  use: HookUse<Context>,
  { callback, id, position }: Pick<CallbackUse, 'callback' | 'id' | 'position'>,
  name: string,
  rest: string,
): Partial<Chart> {
  const { hook, facts, input, endsAt, stateShape, settings } = use;
  const guards = ({ reply, ending }: Context): boolean =>
    hook === 'afterAgent' ? Boolean(reply?.from ?? ending?.stored) : BEFORE_MODEL.includes(hook) && !reply;
  const invoke: Invocation = {
    src: name,
    input: ({ context }: GuardArgs<Context>): CallbackInput => ({
      position,
      facts: facts?.(context),
      guards: guards(context),
      ...input?.(context),
    }),
    onDone: [
      ...(endsAt ? [] : [{ guard: 'blocked', target: 'blocked', actions: 'takeEnding' }]),
      { guard: 'ended', target: endsAt ?? 'finished', actions: 'takeEnding' },
      use.returned(rest),
      { target: rest, actions: 'takeState' },
    ],
  };
  return {
    states: { [name]: { description: `Runs a ${hook} callback.`, tags: 'callback', invoke } },
    actors: { [name]: runCallback({ callback, id, position, stateShape, settings }) },
  };
}
