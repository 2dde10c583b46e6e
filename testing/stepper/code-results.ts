import type { Job } from '../../actors/effect.ts';
import { CodeContext, type CodeInput, type CodeResult } from '../../actors/tool-context.ts';
import { AgentError } from '../../core/error.ts';
import type { Scope } from '../../core/outcome.ts';
import type { State } from '../../core/state.ts';
import type { Task } from '../../core/task.ts';
import { toolsOf } from '../../inspect/anatomy.ts';
import type { Tool } from '../../tools/tool.ts';
import type { Place } from '../../turn/place.ts';
import { isKind } from '../definitions.ts';

// What takes the place of users' effect code while a flow is stepped.

/** What a tool, step or callback does besides returning a value. */
export interface CodeDoings<S = State> {
  /** The keys that it sets. */
  state?: Partial<S>;
  /** It calls `end` with this scope. */
  ends?: Scope;
  /** It calls a callback's `block`. */
  blocks?: boolean;
  /** The reply of that ending. */
  reply?: string;
}

/** A custom action of a hand-written machine, which was asked for and not run. */
export interface AskedAction {
  type: string;
  params?: unknown;
}

/** The tool of a call that runs in an agent, or in a tool call's own chart. */
export function toolOf({ definition }: Place, name: string): Tool {
  const tool = isKind(definition, 'toolCall')
    ? definition.options
    : toolsOf(definition).find((one) => one.name === name);
  if (!tool) throw new AgentError('invalid_definition', `"${definition?.name}" has no tool "${name}".`);
  return tool;
}

/** The output of a task whose code did `doings` and returned `value`, made by the context that the code would get. */
export function codeResultOf(
  { kind, name }: Task,
  input: CodeInput,
  job: Job,
  value: unknown,
  doings: CodeDoings,
): CodeResult {
  const { state = {}, ends, blocks, reply } = doings;
  const tool = kind === 'tool' ? toolOf(job.place, name) : undefined;
  const by = tool ? { tool: name } : kind === 'callback' ? { rule: name } : {};
  const context = new CodeContext(input, job, tool?.stateShape ?? job.place.stateShape, by);
  for (const [key, written] of Object.entries(state)) context.state.set(key, written);
  if (blocks) context.end('run', { reply }, 'blocked');
  else if (ends) context.end(ends, { reply });
  return context.result(value, `The result of "${name}"`, tool?.ends);
}
