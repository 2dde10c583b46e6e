import { runStep } from '../actors/run-step.ts';
import { demand } from '../core/error.ts';
import type { State } from '../core/state.ts';
import { demandTimeout, type StepContext } from '../tools/tool.ts';
import { ENDS, takeReply } from './context.ts';
import { addAnswering, type Flow, type FlowOptions, finishFlow, startFlow } from './flow.ts';

export interface StepOptions<Output = unknown, S = State> extends FlowOptions<S, Output> {
  /** What it returns is its answer, as JSON. If it throws, the run fails and its writes are dropped. */
  run: (context: StepContext<S>) => Output | Promise<Output>;
  /** Running it twice is harmless, so after a crash it runs again without asking. */
  idempotent?: boolean;
  /** Default five minutes. */
  timeoutMs?: number;
}

/** A plain function as a step of a workflow. It makes no model call. */
export function step<Output>(options: StepOptions<Output>): Flow<Output> {
  const chart = startFlow('step', options, ['run', 'idempotent', 'timeoutMs'], step);
  demand(typeof options.run === 'function', `Step "${options.name}" needs a \`run\` function.`);
  demandTimeout(options.timeoutMs, `Step "${options.name}"`);
  const answering = addAnswering(chart);
  const src = chart.actor('run', runStep({ ...options, stateShape: chart.definition.stateShape }));
  const running = chart.add(chart.reserve('running'), {
    description: 'Runs the function.',
    invoke: { src, onDone: [ENDS, { target: answering, updates: [takeReply] }] },
  });
  return finishFlow(chart, { start: [{ target: running }], answering });
}
