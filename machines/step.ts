import { runStep } from '../actors/run-step.ts';
import { demand } from '../core/error.ts';
import type { State } from '../core/state.ts';
import { demandTimeout, type StepContext } from '../tools/tool.ts';
import { FINAL_STATES } from './context.ts';
import { createFlow, defineFlow, type FlowOptions } from './flow.ts';
import type { Flow } from './types.ts';

export interface StepOptions<Output = unknown, S = State, Name extends string = string, Rules extends string = string>
  extends FlowOptions<S, Output, Name, Rules> {
  /** What it returns is its answer, as JSON. If it throws, the run fails and its writes are dropped. */
  run: (context: StepContext<S>) => Output | Promise<Output>;
  /** Running it twice is harmless, so after a crash it runs again without asking. */
  idempotent?: boolean;
  /** Default five minutes. */
  timeoutMs?: number;
}

/** The signature of `step`, with state of type `S`. */
export type StepBuilder<S = State> = <Output, Name extends string = string, Rules extends string = never>(
  options: StepOptions<Output, S, Name, Rules>,
) => Flow<Output, S, { kind: 'step'; name: Name; rules: Rules; children: never }>;

/** A plain function as a step of a workflow. It makes no model call. */
export const step: StepBuilder = (options) => {
  const definition = defineFlow('step', options, ['run', 'idempotent', 'timeoutMs'], step);
  demand(typeof options.run === 'function', `Step "${options.name}" needs a \`run\` function.`);
  demandTimeout(options.timeoutMs, `Step "${options.name}"`);
  return createFlow(definition, {
    initial: 'running',
    states: {
      running: {
        description: 'Runs the function.',
        invoke: {
          src: 'run',
          onDone: [
            { guard: 'ended', target: 'finished', actions: 'takeEnding' },
            { target: 'answered', actions: 'takeReply' },
          ],
        },
      },
      ...FINAL_STATES,
    },
    actors: { run: runStep({ ...options, stateShape: definition.stateShape }) },
  });
};
