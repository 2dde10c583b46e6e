import type { AnyStateMachine } from 'xstate';
import type { State } from '../core/state.ts';
import { addChildren, addChildState, endLikeIt, goOn } from './child.ts';
import { addAnswering, type Flow, type FlowOptions, finishFlow, type OutputOf, startFlow } from './flow.ts';

export type Machines = readonly AnyStateMachine[];

/** The output of the last of some machines. */
export type LastOutput<M extends Machines> = M extends readonly [...Machines, infer Last extends AnyStateMachine]
  ? OutputOf<Last>
  : OutputOf<M[number]>;

export interface SequenceOptions<Steps extends Machines = Machines, S = State>
  extends FlowOptions<S, LastOutput<Steps>> {
  steps: Steps;
}

/** Runs steps one after another. Each sees the answers before it; the last one's answer is the sequence's. */
export function sequence<const Steps extends Machines>(options: SequenceOptions<Steps>): Flow<LastOutput<Steps>> {
  const chart = startFlow('sequence', options, ['steps'], sequence);
  const names = addChildren(chart, options.steps, 'steps');
  const answering = addAnswering(chart);
  for (const [index, step] of options.steps.entries()) {
    const next = names[index + 1];
    addChildState(chart, step, next ? goOn(next) : endLikeIt(answering));
  }
  return finishFlow(chart, { start: [{ target: names[0] }], answering });
}
