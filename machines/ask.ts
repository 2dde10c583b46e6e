import * as z from 'zod';
import { awaitInput } from '../actors/await-input.ts';
import { dataReply } from '../actors/run-step.ts';
import { demandScope } from '../callbacks/rule.ts';
import { AgentError, demand } from '../core/error.ts';
import { frozenJson, isRecord } from '../core/json.ts';
import type { Scope } from '../core/outcome.ts';
import { jsonSchemaOf, parseNow, type Schema } from '../core/schema.ts';
import type { State } from '../core/state.ts';
import { compile, type TemplateFunction } from '../core/template.ts';
import type { CheckedTemplate } from '../core/template-keys.ts';
import { demandWait } from '../tools/tool.ts';
import { update } from './chart.ts';
import { FINAL_STATES, type FlowContext } from './context.ts';
import { createFlow, defineFlow, type FlowOptions } from './flow.ts';
import type { Flow } from './types.ts';

export interface AskOptions<
  Output = unknown,
  S = State,
  Name extends string = string,
  Rules extends string = string,
  Text extends string = string,
> extends FlowOptions<S, Output, Name, Rules> {
  question: CheckedTemplate<Text, S> | TemplateFunction<S>;
  /** What the answer has to fit. Default: a string. */
  schema?: Schema<Output>;
  /** Who has to answer, if not the user. It is the name of an inbox in `runner.listPending`. */
  answeredBy?: string;
  /** How long the answer may take. After that the run takes `onDeadline`, or else fails with `timeout`. */
  deadlineMs?: number;
  /** Either goes on with this `value` as the answer, or ends a scope (default `run`) with this `reply`. */
  onDeadline?: { value: NoInfer<Output> } | { reply: string; ends?: Scope };
}

/** The signature of `ask`, with state of type `S`. */
export type AskBuilder<S = State> = <
  Output = string,
  Name extends string = string,
  Rules extends string = never,
  Text extends string = string,
>(
  options: AskOptions<Output, S, Name, Rules, Text>,
) => Flow<Output, S, { kind: 'ask'; name: Name; rules: Rules; children: never }>;

/** A step that pauses the run until someone answers a question. The answer is its output. */
export const ask: AskBuilder = (options) => {
  const definition = defineFlow('ask', options, ['question', 'schema', 'answeredBy', 'deadlineMs', 'onDeadline'], ask);
  const { name, schema = z.string(), answeredBy, deadlineMs, onDeadline } = options;
  demandWait(options, `"${name}"`);
  demand(!onDeadline || deadlineMs, `"${name}" has \`onDeadline\`, so it needs \`deadlineMs\`.`);
  const question = compile(options.question, `The question of "${name}"`);
  const jsonSchema = jsonSchemaOf(schema, `The schema of "${name}"`);
  const [target, passDeadline] = deadlinePath(name, schema, onDeadline);
  return createFlow(definition, {
    initial: 'awaitingInput',
    states: {
      awaitingInput: {
        description: `Waits for ${answeredBy ?? 'the user'} to answer.`,
        tags: 'waiting',
        invoke: { src: 'awaitInput', onDone: [{ target: 'answered', actions: 'takeReply' }] },
        after: deadlineMs ? { deadline: [{ target, actions: 'passDeadline' }] } : undefined,
      },
      ...FINAL_STATES,
    },
    actions: { passDeadline: update<FlowContext>(passDeadline) },
    actors: { awaitInput: awaitInput({ question, schema, jsonSchema, answeredBy }) },
    delays: { deadline: () => deadlineMs ?? 0 },
  });
};

/** The state that the chart goes to when the deadline passes, and the change to its context. */
function deadlinePath(
  name: string,
  schema: Schema,
  path: AskOptions['onDeadline'],
): [string, () => Partial<FlowContext>] {
  if (!path)
    return ['failed', () => ({ error: new AgentError('timeout', `"${name}" was not answered before its deadline.`) })];
  const what = `\`onDeadline\` of "${name}"`;
  demand(isRecord(path), `${what} must be { value } or { reply }.`);
  if ('value' in path) {
    const { value, problem } = parseNow(schema, path.value, what);
    demand(!problem, `${what} does not fit its schema: ${problem}.`);
    const reply = dataReply(frozenJson(value, { what, code: 'invalid_definition' }));
    return ['answered', () => ({ reply })];
  }
  const { reply: text, ends: scope = 'run' } = path;
  demand(typeof text === 'string', `${what} needs a \`value\` or a \`reply\`.`);
  demandScope(scope, what);
  return ['finished', () => ({ ending: { status: 'finished', scope, text, by: { rule: 'deadline' }, isReply: true } })];
}
