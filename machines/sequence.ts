import type { AnyStateMachine } from 'xstate';
import type { NameOf } from '../core/machine-types.ts';
import type { State } from '../core/state.ts';
import { childActions, childActors, childGuards, endLikeTheChild, oneAfterAnother } from './children.ts';
import { FINAL_STATES } from './context.ts';
import { createFlow, defineFlow, type FlowOptions } from './flow.ts';
import type { Flow, OutputOf } from './types.ts';

export type Machines = readonly AnyStateMachine[];

/** The output of the last of some machines. */
export type LastOutput<M extends Machines> = M extends readonly [...Machines, infer Last extends AnyStateMachine]
  ? OutputOf<Last>
  : OutputOf<M[number]>;

export interface SequenceOptions<
  Steps extends Machines = Machines,
  S = State,
  Name extends string = string,
  Rules extends string = string,
> extends FlowOptions<S, LastOutput<Steps>, Name, Rules> {
  steps: Steps;
}

/** The signature of `sequence`, with state of type `S`. */
export type SequenceBuilder<S = State> = <
  const Steps extends Machines,
  Name extends string = string,
  Rules extends string = never,
>(
  options: SequenceOptions<Steps, S, Name, Rules>,
) => Flow<LastOutput<Steps>, S, { kind: 'sequence'; name: Name; rules: Rules; children: NameOf<Steps[number]> }>;

/** Runs steps one after another. Each sees the answers before it; the last one's answer is the sequence's. */
export const sequence: SequenceBuilder = (options) => {
  const definition = defineFlow('sequence', options, ['steps'], sequence);
  const steps = childActors(options.name, 'steps', options.steps, FINAL_STATES);
  return createFlow(definition, {
    initial: Object.keys(steps)[0] as string,
    states: { ...oneAfterAnother(steps, endLikeTheChild()), ...FINAL_STATES },
    guards: childGuards,
    actions: childActions,
    actors: steps,
  });
};
