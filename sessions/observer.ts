import { type InspectionEvent, type Observer as Inspector, toObserver } from 'xstate';
import type { Around } from '../actors/turn/turn.ts';
import type { AgentError } from '../core/error.ts';
import type { TurnEvent } from '../core/event.ts';
import type { Result } from '../core/outcome.ts';

/** What XState's `createActor` takes as `inspect`. */
export type Inspect = Inspector<InspectionEvent> | ((event: InspectionEvent) => void);

export interface TurnInfo {
  flow: string;
  sessionId: string;
  userId: string | undefined;
}

/** Watches one turn, or one resumption of it. */
export interface Watch {
  event?(event: TurnEvent): void;
  /** Wraps each model call, tool, step and callback, with its input. It must call `run` and return what that gives. */
  around?: Around;
  inspect?: Inspect;
  /** With the result, or with the error that the run rejects with. */
  end?(result: Result | undefined, error: AgentError | undefined): void;
}

/** Called at the start of each turn. Tracing, logging and coverage are observers. */
export type Observer = (turn: TurnInfo) => Watch;

/** Observers of every turn in this process. Only the testing kit adds any. */
export const ambient: Set<Observer> = new Set();

/** Several watches as one. The first is the outermost. */
export function combined(watches: Watch[]): Watch {
  const all = <K extends keyof Watch>(key: K): NonNullable<Watch[K]>[] =>
    watches.flatMap((watch) => watch[key] ?? []) as never;
  const [listeners, wrappers, ends] = [all('event'), all('around'), all('end')];
  const inspectors = all('inspect').map((inspect) => toObserver(inspect));
  const watch: Watch = {
    end(result, error) {
      for (const end of ends) end(result, error);
    },
  };
  if (listeners.length) {
    watch.event = (event) => {
      for (const listener of listeners) listener(event);
    };
  }
  if (inspectors.length) {
    watch.inspect = (event) => {
      for (const inspector of inspectors) inspector.next?.(event);
    };
  }
  if (wrappers.length)
    watch.around = (run, ...what) =>
      wrappers.reduceRight<() => unknown>((inner, around) => () => around(inner, ...what), run)();
  return watch;
}
