import type { AnyStateMachine } from 'xstate';
import type { LiveActor } from '../inspect/anatomy.ts';
import type { Observer } from '../sessions/observer.ts';
import { copyOf, follow, type Trail } from './trail.ts';

/** A turn as the matchers see it. */
export interface Run {
  flow: AnyStateMachine;
  trail: Trail;
}

/** By the result or error that the caller got. */
export const runs: WeakMap<object, Run> = new WeakMap();

/** Notes the trail of each turn in `runs`. That of a resumed turn goes on from where it paused. */
export function noteRuns(): Observer {
  const paused = new Map<string, Trail>();
  return ({ flow: name, sessionId }) => {
    const key = `${name} ${sessionId}`;
    const trail = copyOf();
    const { inspect, around } = follow(trail);
    let flow: AnyStateMachine | undefined;
    return {
      around,
      inspect(event) {
        if (!flow) {
          const root = event.actorRef as LiveActor;
          flow = root.logic as AnyStateMachine;
          if (root.options.snapshot) Object.assign(trail, copyOf(paused.get(key)));
        }
        inspect(event);
      },
      end(result, error) {
        if (flow) runs.set(result ?? (error as object), { flow, trail });
        if (result?.status === 'paused') paused.set(key, trail);
        else if (result) paused.delete(key);
      },
    };
  };
}
