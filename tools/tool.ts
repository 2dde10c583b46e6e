import type { AnyStateMachine } from 'xstate';
import { demandScope } from '../callbacks/rule.ts';
import { demandOptions } from '../core/definition.ts';
import { demand, demandCount } from '../core/error.ts';
import type { Files } from '../core/files.ts';
import { isRecord } from '../core/json.ts';
import { MAX } from '../core/limits.ts';
import type { Part } from '../core/message.ts';
import type { Source, ToolDeclaration } from '../core/model.ts';
import type { Scope } from '../core/outcome.ts';
import { jsonSchemaOf, type Schema } from '../core/schema.ts';
import type { State } from '../core/state.ts';
import type { StateAccess, StateShape } from '../core/state-access.ts';
import type { Deps } from '../core/task.ts';

/** What a tool or a step can do besides returning a value. All of it takes effect only if it succeeds. */
export interface StepContext<S = State> {
  state: StateAccess<S>;
  /** Every text part of this turn's message. */
  userText: string;
  /** `userText`, or inside an `agentTool` its request. */
  message: string;
  /** The parts of the user's message, with any uploads. */
  parts: readonly Part[];
  /** What the runner's `deps` gave for this run. */
  deps: Deps;
  files: Files;
  /** Sends a `progress` event to a caller that streams. */
  progress(data: unknown): void;
  /** Adds to the sources of the turn's result. */
  cite(source: Source): void;
  /** For a step: the sources that models and tools have given in this turn so far. */
  sources: readonly Source[];
  /** Aborts on cancellation and timeout. */
  signal: AbortSignal;
  /** Empty for a one-off run. */
  sessionId: string;
  userId: string | undefined;
  /** Finishes `scope` without another model call. The answer is `reply`, or else the result. */
  end(scope: Scope, options?: { reply?: string }): undefined;
}

export interface ToolContext<S = State> extends Omit<StepContext<S>, 'sources'> {
  /** The same when the call runs again after a crash. */
  callId: string;
  /** For a `deferred` tool: the id under which the job's result is to be given to `runner.resume`. */
  waitId: string;
  /** Sends an image or a file to the model beside the result. */
  attach(part: Part): void;
}

export interface ToolOptions<Args = unknown, S = State, Name extends string = string, Input = unknown> {
  name: Name;
  description: string;
  /** A `z.object`. Arguments that do not fit go back to the model, and `execute` is not called. */
  parameters?: Schema<Args, Input>;
  /** Its result is sent to the model as JSON. If it throws, the model is sent the error's message. */
  execute: (args: Args, context: ToolContext<S>) => unknown;
  /** What ends when it succeeds, with its result as the answer. */
  ends?: Scope;
  /** State that is written when it succeeds. Unlike a write in `execute`, it is known to charts and to `verify`. */
  sets?: Partial<S>;
  /** The tool is offered to the model, and runs, only while this holds. It must be synchronous. */
  when?: (facts: { state: S; deps: Deps; userId: string | undefined }) => boolean;
  /** Pauses the run until the call is approved. */
  needsApproval?: boolean | ((args: Args, facts: { state: S }) => boolean);
  /** Who approves it or gives its result, if not the user. It is the name of an inbox in `runner.listPending`. */
  answeredBy?: string;
  /** `execute` only starts a job. The run pauses until it is given the job's result, which has to fit this schema. */
  deferred?: Schema;
  /** How long its approval or its job may take. After that the call fails, and the model is told why. */
  deadlineMs?: number;
  /** Running it twice is harmless, so after a crash it runs again without asking. */
  idempotent?: boolean;
  /** Default five minutes. */
  timeoutMs?: number;
}

/** A tool's arguments as the model writes them, which is what hooks see, and as its schema has parsed them. */
export interface ToolTypes {
  args: unknown;
  input: unknown;
}

/** The name and the types of each of some tools. */
export type CallOf<T> =
  T extends Tool<infer Name, infer Types> ? { tool: Name; args: Types['args']; input: Types['input'] } : never;

/** The signature of `tool`, with state of type `S`. */
export type ToolBuilder<S = State> = <Args = Record<string, never>, Name extends string = string, Input = unknown>(
  options: ToolOptions<Args, S, Name, Input>,
) => Tool<NoInfer<Name>, { args: unknown extends Input ? Args : Input; input: Args }>;

/** A tool is data: an agent turns it into an actor. */
export interface Tool<Name extends string = string, Types extends ToolTypes = ToolTypes>
  extends Omit<ToolOptions<unknown, State, Name>, 'execute'> {
  /** Never set: it only carries the types. */
  readonly types?: Types;
  readonly declaration: ToolDeclaration;
  /** Exactly one of `execute`, `machine` and `control` does the work. */
  readonly execute?: ToolOptions['execute'];
  readonly machine?: AnyStateMachine;
  /** Steers the chart and has no effect of its own. */
  readonly control?: 'transfer' | 'decide';
  readonly stateShape?: StateShape;
  /** Its declaration came from an MCP server, so it cannot be built where there is no I/O. */
  readonly isRemote?: true;
}

const OPTIONS = [
  'name',
  'description',
  'parameters',
  'execute',
  'ends',
  'sets',
  'when',
  'needsApproval',
  'answeredBy',
  'deferred',
  'deadlineMs',
  'idempotent',
  'timeoutMs',
];

/** Declares a function that a model may call. The calls of one reply run concurrently. */
export const tool: ToolBuilder = <Args, Name extends string, Input>(options: ToolOptions<Args, State, Name, Input>) => {
  demandOptions(options, OPTIONS, `Tool "${options.name}"`);
  demand(typeof options.execute === 'function', `Tool "${options.name}" needs an \`execute\` function.`);
  // The engine calls `execute` only with arguments that `parameters` has parsed.
  return declared(options as ToolOptions<unknown, State, Name>);
};

/** Checks what all kinds of tool share, and works out the declaration once. */
export function declared<Name extends string>(options: Omit<Tool<Name>, 'declaration' | 'types'>): Tool<Name, never> {
  const { name, description, ends, timeoutMs } = options;
  demand(
    typeof name === 'string' && /^[A-Za-z_][\w.:-]{0,63}$/.test(name),
    `${JSON.stringify(name)} cannot be the name of a tool. Use up to 64 ASCII letters, digits and "_.:-", starting with a letter.`,
  );
  const what = `Tool "${name}"`;
  demand(typeof description === 'string', `${what} needs a description, which tells the model when to call it.`);
  if (ends !== undefined) demandScope(ends, what);
  demandTimeout(timeoutMs, what);
  demandWait(options, what);
  demand(
    options.needsApproval || options.deferred || (options.answeredBy ?? options.deadlineMs) === undefined,
    `${what} waits for nothing, so it takes no \`answeredBy\` or \`deadlineMs\`. Give it \`needsApproval\` or \`deferred\`.`,
  );
  demand(
    options.when === undefined || typeof options.when === 'function',
    `\`when\` of tool "${name}" must be a function.`,
  );
  demand(
    options.sets === undefined || isRecord(options.sets),
    `\`sets\` of tool "${name}" must be an object of state keys and values.`,
  );
  const parameters = options.parameters && jsonSchemaOf(options.parameters, `The parameters of tool "${name}"`);
  demand(!parameters || parameters.type === 'object', `The parameters of tool "${name}" must be a z.object({ … }).`);
  return { ...options, declaration: Object.freeze({ name, description, ...(parameters && { parameters }) }) };
}

export function demandTimeout(timeoutMs: number | undefined, what: string): void {
  const fits = timeoutMs === undefined || (timeoutMs > 0 && timeoutMs <= MAX.timeoutMs);
  demand(fits, `${what} needs a timeoutMs from 1 to ${MAX.timeoutMs}, not ${timeoutMs}.`);
}

/** Checks the options that every kind of wait has. */
export function demandWait(
  { answeredBy, deadlineMs }: { answeredBy?: string; deadlineMs?: number },
  what: string,
): void {
  if (answeredBy !== undefined) {
    const isName = typeof answeredBy === 'string' && /^[^\p{Cc}\p{Cs}]{1,256}$/u.test(answeredBy);
    demand(isName, `${what} needs a name of 1 to 256 characters for \`answeredBy\`, such as "manager".`);
  }
  if (deadlineMs !== undefined) demandCount(deadlineMs, `${what} has a deadlineMs, which`);
}
