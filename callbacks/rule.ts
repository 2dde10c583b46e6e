import { demandOptions } from '../core/definition.ts';
import { type AgentError, demand, demandCount, listed } from '../core/error.ts';
import { SCOPES, type Scope } from '../core/outcome.ts';
import { type State, valueAt } from '../core/state.ts';
import type { StateKey } from '../core/state-access.ts';
import type { TextFilter } from './text-filter.ts';

/** What a rule's condition may read. All of it comes from the machine's context. */
export type Facts<S = State, Call = AnyToolCall> = TurnFacts<S> & Call;

/** The call that a rule sees in the tool hooks. A rule that is written inside an agent gets the types of its tools. */
export interface AnyToolCall {
  tool?: string;
  args?: Record<string, unknown>;
}

interface TurnFacts<S> {
  state: S;
  /** Every text part of this turn's message. */
  userText: string;
  /** `userText`, or inside an `agentTool` its request. */
  message: string;
  /** The state keys that this turn has written. */
  written: readonly string[];
  /** The tokens that this turn has used. */
  tokens: number;
  /** The reply, in `afterModel` and `afterAgent`. */
  text?: string;
  /** In `afterTool`. */
  result?: unknown;
  /** In `onModelError` and `onToolError`. */
  error?: AgentError;
}

export interface RuleOptions<S = State, Name extends string = string, Call = AnyToolCall> {
  /** The name of its guard in the chart, and in `result.endedBy`. */
  name: Name;
  /** Synchronous and pure. For anything else, put a plain function in the list. */
  when: (facts: Facts<S, Call>) => boolean;
  /** Without one, the answer is the latest tool result or reply. */
  reply?: string | ((facts: Facts<S, Call>) => string);
  /** Default `agent`; for a rule that blocks, `run`. */
  ends?: Scope;
  /** Makes it a guardrail: the turn is `blocked`, left out of later requests, and its state writes are dropped. */
  blocks?: boolean;
}

/** A named guard and what follows when it holds: an ending, or a rewritten reply. */
export interface Rule<S = State, Name extends string = string, Call = AnyToolCall> extends RuleOptions<S, Name, Call> {
  readonly kind: 'rule';
  /** Never set. A builder infers the rule's name from this and not from `name`, which a function in the list has too. */
  readonly types?: { name: Name };
  ends: Scope;
  /** Changes the reply and carries on, instead of ending. */
  rewrite?: (text: string) => string;
  /** Makes a filter that checks a reply as it streams. Without one, no text is shown until the whole reply has passed. */
  filter?: () => TextFilter | undefined;
}

/** What the built-in rules let you set. */
export type Reaction<S = State, Name extends string = string> = Partial<
  Pick<RuleOptions<S, Name>, 'name' | 'reply' | 'ends'>
>;

/**
 * The result of a signature of `rule` that nobody can call. TypeScript checks a nested generic call first, unless one of
 * its signatures returns something callable. So this makes it check a rule after it has inferred the agent's tools.
 */
export interface CheckedLast<T> extends Rule {
  (): T;
}

export function rule<T>(options: never, none: never): CheckedLast<T>;
/** Ends with a fixed reply when a condition holds. */
export function rule<S = State, Name extends string = string, Call = AnyToolCall>(
  options: RuleOptions<S, Name, Call>,
): Rule<S, NoInfer<Name>, Call>;
export function rule(options: RuleOptions): Rule {
  const { name, when, reply, blocks, ends = blocks ? 'run' : 'agent' } = options;
  demand(typeof name === 'string' && name && !(name in {}), 'A rule needs a name, which its guard will have.');
  demandOptions(options, ['name', 'when', 'reply', 'ends', 'blocks'], `Rule "${name}"`);
  demand(typeof when === 'function', `Rule "${name}" needs a \`when\` function.`);
  demand(!blocks || reply !== undefined, `Rule "${name}" blocks, so it needs a \`reply\`.`);
  demandScope(ends, `Rule "${name}"`);
  return { kind: 'rule', name, when, reply, ends, blocks };
}

export function demandScope(scope: Scope, what: string): void {
  demand(SCOPES.includes(scope), `${what} cannot end ${JSON.stringify(scope)}. The scopes: ${listed(SCOPES)}.`);
}

/** Finishes once this turn has set `key` to something truthy. The next turn starts afresh. */
export function finishWhen<S = State, Key extends StateKey<S> = StateKey<S>, Name extends string = `finishWhen ${Key}`>(
  key: Key,
  reaction?: Reaction<S, Name>,
): Rule<S, NoInfer<Name>>;
export function finishWhen(key: string, reaction: Reaction = {}): Rule {
  demand(typeof key === 'string' && key, 'finishWhen needs a state key. For a condition, use rule({ when }).');
  const when = ({ state, written }: Facts): boolean => written.includes(key) && Boolean(valueAt(state, key));
  // The key is on the function, so that a copy of the rule with another `when` does not claim to read it.
  return rule({ name: `finishWhen ${key}`, ...reaction, when: Object.assign(when, { key }) });
}

/** For `beforeModel`: ends the run instead of calling the model once the turn has used `tokens`. */
export function tokenBudget<S = State, Tokens extends number = number, Name extends string = `tokenBudget ${Tokens}`>(
  tokens: Tokens,
  reaction?: Reaction<S, Name>,
): Rule<S, NoInfer<Name>>;
export function tokenBudget<S = State>(tokens: number, reaction: Reaction<S> = {}): Rule<S> {
  demandCount(tokens, 'A token budget');
  const reply = 'This request has used up its token budget.';
  return rule({
    name: `tokenBudget ${tokens}`,
    ends: 'run',
    reply,
    ...reaction,
    when: (facts) => facts.tokens >= tokens,
  });
}
