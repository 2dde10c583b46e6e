import type * as z from 'zod';
import {
  type AnyToolCall,
  type CheckedLast,
  finishWhen,
  type Reaction,
  type Rule,
  type RuleOptions,
  rule,
} from '../callbacks/rule.ts';
import { demand, listed } from '../core/error.ts';
import { isRecord } from '../core/json.ts';
import type { StateKey, StateShape } from '../core/state-access.ts';
import { type ToolBuilder, type ToolOptions, tool } from '../tools/tool.ts';
import { type AgentBuilder, agent } from './agent/agent.ts';
import { type AskBuilder, ask } from './ask.ts';
import { type DecideBuilder, decide } from './decide.ts';
import { type FanOutBuilder, fanOut } from './fan-out.ts';
import { INTERNAL } from './flow.ts';
import { type LoopBuilder, loop } from './loop.ts';
import { type ParallelBuilder, parallel } from './parallel.ts';
import { type RouterBuilder, router } from './router.ts';
import { type SequenceBuilder, sequence } from './sequence.ts';
import { type StepBuilder, step } from './step.ts';
import type { Flow } from './types.ts';

/** The state that a schema describes. A key is always there if it has a default; otherwise not until it is written. */
export type StateFrom<Schema extends z.ZodObject> = {
  readonly [K in keyof Schema['shape']]: undefined extends z.input<Schema['shape'][K]>
    ? z.output<Schema['shape'][K]>
    : z.output<Schema['shape'][K]> | undefined;
};

/** The builders, with state of type `S`. */
export interface Typed<S> {
  agent: AgentBuilder<S>;
  sequence: SequenceBuilder<S>;
  loop: LoopBuilder<S>;
  parallel: ParallelBuilder<S>;
  fanOut: FanOutBuilder<S>;
  router: RouterBuilder<S>;
  step: StepBuilder<S>;
  ask: AskBuilder<S>;
  decide: DecideBuilder<S>;
  tool: ToolBuilder<S>;
  rule<T>(options: never, none: never): CheckedLast<T>;
  rule<Name extends string, Call = AnyToolCall>(options: RuleOptions<S, Name, Call>): Rule<S, NoInfer<Name>, Call>;
  finishWhen<Key extends StateKey<S>, Name extends string = `finishWhen ${Key}`>(
    key: Key,
    reaction?: Reaction<S, Name>,
  ): Rule<S, NoInfer<Name>>;
}

/** The same builders with typed state: a mistyped key is a compile error, writes are validated, and defaults apply. */
export function withState<Schema extends z.ZodObject>(schema: Schema): Typed<StateFrom<Schema>> {
  demand(isRecord(schema?.shape), 'withState needs a z.object({ … }).');
  const stateShape = schema.shape as StateShape;
  const demandKey = (key: string | undefined): void =>
    demand(
      key === undefined || Object.hasOwn(stateShape, key),
      `State has no key "${key}". Its keys: ${listed(Object.keys(stateShape))}.`,
    );
  const flows = Object.entries({ agent, sequence, loop, parallel, fanOut, router, step, ask, decide }).map(
    ([name, build]) => [
      name,
      (options: { outputKey?: string }) => {
        demandKey(options.outputKey);
        return (build as (options: object) => Flow)({ ...options, [INTERNAL]: { stateShape } });
      },
    ],
  );
  return {
    ...Object.fromEntries(flows),
    tool: (options: ToolOptions) => ({ ...tool(options), stateShape }),
    rule,
    finishWhen: (key: string, reaction: Reaction) => {
      demandKey(key);
      return finishWhen(key, reaction);
    },
  };
}
