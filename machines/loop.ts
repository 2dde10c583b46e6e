import { callPure } from '../core/call-pure.ts';
import { demand, demandCount } from '../core/error.ts';
import type { NameOf } from '../core/machine-types.ts';
import type { State } from '../core/state.ts';
import { type Chart, freeName, type GuardArgs, onlyWith, update } from './chart.ts';
import { childActions, childActors, childGuards, endLikeTheLast, goOnTo, oneAfterAnother } from './children.ts';
import { FINAL_STATES, type FlowContext } from './context.ts';
import { createFlow, defineFlow } from './flow.ts';
import type { LastOutput, Machines, SequenceOptions } from './sequence.ts';
import type { Flow } from './types.ts';

export interface LoopOptions<
  Steps extends Machines = Machines,
  S = State,
  Name extends string = string,
  Rules extends string = string,
> extends SequenceOptions<Steps, S, Name, Rules> {
  maxIterations: number;
  /** Checked after each round. `text` and `output` are the last step's; `iteration` counts from 1. */
  until?: (facts: { state: S; text: string; output: LastOutput<Steps> | undefined; iteration: number }) => boolean;
}

interface LoopContext extends FlowContext {
  iteration: number;
}

/** Steps that finish at once never yield by themselves, and a loop of them could not be cancelled. */
const ROUNDS_PER_YIELD = 100;

/** The signature of `loop`, with state of type `S`. */
export type LoopBuilder<S = State> = <
  const Steps extends Machines,
  Name extends string = string,
  Rules extends string = never,
>(
  options: LoopOptions<Steps, S, Name, Rules>,
) => Flow<LastOutput<Steps>, S, { kind: 'loop'; name: Name; rules: Rules; children: NameOf<Steps[number]> }>;

/** Runs steps in order, again and again: until `until` holds, something ends the loop, or `maxIterations` are done. */
export const loop: LoopBuilder = (options) => {
  const definition = defineFlow('loop', options, ['steps', 'maxIterations', 'until'], loop);
  const { name, maxIterations, until } = options;
  demandCount(maxIterations, `maxIterations of loop "${name}"`);
  demand(until === undefined || typeof until === 'function', `\`until\` of loop "${name}" must be a function.`);
  const steps = childActors(name, 'steps', options.steps, FINAL_STATES);
  const taken = new Set(Object.keys(steps));
  const [first = ''] = taken;
  const endOfRound = freeName('endOfRound', taken);
  const yielding = freeName('yielding', taken);
  const leaving = freeName('leaving', taken);
  const lastRound = `maxIterations ${maxIterations}`;

  const chart: Chart = {
    initial: first,
    states: {
      ...oneAfterAnother(steps, goOnTo(endOfRound)),
      [endOfRound]: {
        description: 'Decides whether to go round again.',
        always: [
          { guard: 'until', target: leaving },
          { guard: lastRound, target: leaving },
          { guard: 'dueToYield', target: yielding },
          { target: first, actions: 'nextRound' },
        ],
      },
      [yielding]: {
        description: 'Lets other work and cancellation in.',
        after: { 0: [{ target: first, actions: 'nextRound' }] },
      },
      [leaving]: { description: 'Ends as its last step did.', always: endLikeTheLast() },
      ...FINAL_STATES,
    },
    guards: {
      ...childGuards,
      until({ context: { state, reply, ending, iteration } }: GuardArgs<LoopContext>) {
        const facts = { state, text: reply?.text ?? ending?.text ?? '', output: reply?.output as never, iteration };
        return until !== undefined && callPure(`\`until\` of loop "${name}"`, until, facts);
      },
      [lastRound]: ({ context }: GuardArgs<LoopContext>) => context.iteration >= maxIterations,
      dueToYield: ({ context }: GuardArgs<LoopContext>) => context.iteration % ROUNDS_PER_YIELD === 0,
    },
    actions: {
      ...childActions,
      nextRound: update<LoopContext>(({ context }) => ({ iteration: context.iteration + 1 })),
    },
    actors: steps,
  };
  const used = onlyWith(chart, { until, dueToYield: maxIterations > ROUNDS_PER_YIELD });
  return createFlow<LoopContext>(definition, used, { context: () => ({ iteration: 1 }) });
};
