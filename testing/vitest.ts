import { type AgentError, missing } from '../core/error.ts';
import type { EndedBy, PartialResult } from '../core/outcome.ts';
import { ambient } from '../runner/observer.ts';
import { coverage } from './coverage.ts';
import { COVERAGE } from './coverage-reporter.ts';
import { matchers } from './matchers.ts';
import { noteRuns } from './runs.ts';
import type { AskedEffect } from './stepper/index.ts';
import type { Trail } from './trail.ts';

// Importing this module adds the matchers, and has every run note its path for them.

/** A matcher exists on a stepper, on the result or error of a run, and on a promise of one. */
type On<T, Matcher> = unknown extends T
  ? Matcher
  : [NonNullable<Awaited<T>>] extends [{ trail: Trail } | PartialResult<unknown> | AgentError]
    ? Matcher
    : never;

/** A state is `machine.state`, a bare `state` of any machine, or a `machine`. One that the flow lacks throws. */
export interface FlowMatchers<T> {
  /** The stepper has this state among its active ones. */
  toBeIn: On<T, (state: string) => void>;
  /** The turn entered these states in this order, with any others between. With `.not`, it entered none of them. */
  toHaveVisited: On<T, (state: string, ...later: string[]) => void>;
  /** This guard let a transition through at some point of the turn. */
  toHaveFired: On<T, (guard: string) => void>;
  /** The tool was started, with arguments that include `args`. A refused, denied or replaced call does not count. */
  toHaveCalledTool: On<T, (tool: string, args?: object) => void>;
  /** In all, or by each of the agents named. Retries count. */
  toHaveMadeModelCalls: On<T, (count: number | Record<string, number>) => void>;
  toHaveEndedBy: On<T, (by: Partial<EndedBy>) => void>;
  /** An effect of the stepper, or a wait of a paused result, has these fields. */
  toBeWaitingFor: On<T, (effect: Sketch<AskedEffect>) => void>;
}

type Sketch<T> = { [K in keyof T]?: T[K] extends object ? Partial<T[K]> : T[K] };

declare module 'vitest' {
  interface Matchers<R extends void | Promise<void> = void | Promise<void>, T = unknown> extends FlowMatchers<T> {}
  interface ProvidedContext {
    [COVERAGE]?: true;
  }
}

const { afterEach, expect, inject } = await import('vitest').catch(missing('vitest', 'agentchart/vitest'));

expect.extend(matchers);
ambient.add(noteRuns());

if (inject(COVERAGE)) {
  let covered = coverage();
  afterEach(({ task }) => {
    Object.assign(task.meta, { [COVERAGE]: covered.transitions });
    covered.stop();
    covered = coverage();
  });
}
