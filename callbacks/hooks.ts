import type { Definition } from '../core/definition.ts';
import type { AgentError } from '../core/error.ts';
import type { ModelRequest } from '../core/model.ts';
import type { Scope } from '../core/outcome.ts';
import type { Call, ReplyInput } from '../core/reply.ts';
import type { State } from '../core/state.ts';
import type { StateAccess } from '../core/state-access.ts';
import type { Deps } from '../core/task.ts';
import type { Fallback } from './fallback.ts';
import type { AnyToolCall, Rule } from './rule.ts';

/** What every plain function in a callback list gets. Its writes land when it returns. */
export interface CallbackContext<S = State> extends Pick<StateAccess<S>, 'set' | 'update' | 'add' | 'append'> {
  agent: string;
  state: S;
  /** Every text part of this turn's message. */
  userText: string;
  /** `userText`, or inside an `agentTool` its request. */
  message: string;
  /** What the runner's `deps` gave for this run. */
  deps: Deps;
  sessionId: string;
  userId: string | undefined;
  signal: AbortSignal;
  /** Finishes `scope` once the callback returns. */
  end(scope: Scope, options?: { reply?: string }): undefined;
  /** Blocks the turn once the callback returns, as a guardrail does. */
  block(reply: string): undefined;
}

/** What hooks need to know of a tool's type. */
interface TypedTool {
  name: string;
  types?: { args: unknown };
}

/** One member for each tool, so that testing `tool` narrows `args`. */
type ToolCall<T extends TypedTool, All extends TypedTool = T> = T extends unknown
  ? {
      tool: T['name'];
      /** As the model wrote them, and valid. */
      args: string extends T['name']
        ? Record<string, unknown>
        : ArgsOf<T> & { [K in Exclude<KeyOf<ArgsOf<All>>, keyof ArgsOf<T>>]?: unknown };
    }
  : never;

type ToolFacts<T extends TypedTool> = ToolCall<T> & { callId: string };

/** What a rule in hook `H` knows of the call. It is typed in the tool hooks, if the names of the tools are known. */
type CallInRule<H extends Hook, T extends TypedTool> = string extends T['name']
  ? AnyToolCall
  : H extends 'beforeTool' | 'onToolError' | 'afterTool'
    ? ToolCall<T>
    : AnyToolCall;

type ArgsOf<T extends TypedTool> = T extends { types?: { args: infer Args } }
  ? Args extends Record<string, never>
    ? Record<never, never>
    : unknown extends Args
      ? Record<string, unknown>
      : Args
  : never;
type KeyOf<T> = T extends unknown ? keyof T : never;

/** What each hook adds to the context of its callbacks, and what they may return in place of the step. */
export interface HookTypes<T extends TypedTool = TypedTool> {
  beforeAgent: { gets: object; returns: string };
  /** Assigning to a field of `request` changes this one call. */
  beforeModel: { gets: { request: ModelRequest; model: string }; returns: ReplyInput };
  onModelError: { gets: { request: ModelRequest; model: string; error: AgentError }; returns: ReplyInput };
  afterModel: { gets: { text: string; calls: readonly Call[] }; returns: ReplyInput };
  beforeTool: { gets: ToolFacts<T>; returns: unknown };
  /** What the tool threw is `error.cause`. */
  onToolError: { gets: ToolFacts<T> & { error: AgentError }; returns: unknown };
  afterTool: { gets: ToolFacts<T> & { result: unknown }; returns: unknown };
  afterAgent: { gets: { text: string; output: unknown }; returns: string };
}

export type Hook = keyof HookTypes;

// biome-ignore lint/suspicious/noConfusingVoidType: a callback that only observes has no return statement
type Optional<T> = T | undefined | void;

/** Returning nothing carries on; returning a value replaces the step; throwing fails the run. */
export type Callback<H extends Hook, S = State, T extends TypedTool = TypedTool> = (
  context: CallbackContext<S> & HookTypes<T>[H]['gets'],
) => Optional<HookTypes[H]['returns']> | Promise<Optional<HookTypes[H]['returns']>>;

/** One entry of a hook's list. `Rules` is inferred from the names of the rules, and `string & {}` lets any name in. */
type HookEntry<H extends Hook, S, Rules extends string, T extends TypedTool> =
  | (Rule<S, string, CallInRule<H, T>> & { types?: { name: Rules | (string & {}) } })
  | Callback<H, S, T>
  | (H extends 'onModelError' ? Fallback : never);

/** Lists of rules and functions, each run in the order given. */
export type Callbacks<
  S = State,
  H extends Hook = Hook,
  Rules extends string = string,
  T extends TypedTool = TypedTool,
> = { [K in H]?: HookEntry<K, S, Rules, T> | readonly HookEntry<K, S, Rules, T>[] };

export type AnyCallback = (context: never) => unknown;
export type AnyEntry = Rule | AnyCallback | Fallback;

/** Every hook, in the order in which a turn meets them. */
export const HOOKS = [
  'beforeAgent',
  'beforeModel',
  'onModelError',
  'afterModel',
  'beforeTool',
  'onToolError',
  'afterTool',
  'afterAgent',
] as const satisfies Hook[];

export function entriesOf(callbacks: Callbacks, hook: Hook): AnyEntry[] {
  return [callbacks[hook] ?? []].flat();
}

/** The hooks that come before a model call. Stepping in there saves the call, and a guardrail there keeps text from it. */
export const BEFORE_MODEL: readonly Hook[] = ['beforeAgent', 'beforeModel'];

export function isRule(entry: AnyEntry): entry is Rule {
  return typeof entry === 'object' && entry?.kind === 'rule';
}

/** The endings that a machine's own rules and tools declare. */
export function declaredEndings({ options }: Definition): { scope: Scope; by: string }[] {
  const rules = HOOKS.flatMap((hook) => entriesOf(options, hook)).filter(isRule);
  const { tools = [] }: { tools?: { name: string; ends?: Scope }[] } = options;
  return [...rules.filter((rule) => !rule.rewrite), ...tools].flatMap(({ name, ends }) =>
    ends ? { scope: ends, by: name } : [],
  );
}
