import type { AnyStateMachine } from 'xstate';
import { isMachine } from '../core/definition.ts';
import type { AgentError } from '../core/error.ts';
import type { Result } from '../core/outcome.ts';
import type { Observer } from '../runner/observer.ts';
import { findPlace } from '../turn/place.ts';
import { live } from '../xstate/actors.ts';
import { copyOf, follow, type Trail } from './trail.ts';

/** A turn as the matchers see it. */
export interface Run {
  flow: AnyStateMachine;
  trail: Trail;
  result?: Result<unknown, unknown>;
  error?: AgentError;
}

/** Each under the result or error that its caller got. */
export const runs: WeakMap<object, Run> = new WeakMap();

/** Lets the matchers find a turn that has ended or paused. */
export function noteRun(run: Run): void {
  const outcome = run.result ?? run.error;
  if (outcome) runs.set(outcome, run);
}

/** Notes the trail of each turn in `runs`. That of a resumed turn goes on from where it paused. */
export function noteRuns(): Observer {
  const paused = new Map<string, Trail>();
  return () => {
    const trail = copyOf();
    const { inspect, around } = follow(trail);
    let flow: AnyStateMachine | undefined;
    let waits: string[] = [];
    return {
      around,
      inspect(event) {
        const root = live(event.actorRef);
        if (!flow && isMachine(root.logic)) {
          flow = root.logic;
          // A paused turn is found by its waits, because two runners may use the same session id.
          const memos = (root.options.snapshot && findPlace(root)?.turn.progress.memos) || {};
          waits = Object.values(memos).flatMap((memo) => (typeof memo === 'object' ? memo.waitId : []));
          Object.assign(trail, copyOf(waits.map((id) => paused.get(id)).find(Boolean)));
        }
        inspect(event);
      },
      end(result, error) {
        if (flow) noteRun({ flow, trail, result, error });
        if (result) for (const id of waits) paused.delete(id);
        for (const { id } of result?.pending ?? []) paused.set(id, trail);
      },
    };
  };
}
