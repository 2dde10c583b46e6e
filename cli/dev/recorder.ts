import type { ModelRequest, Watch } from 'agentchart';
import type { onMoves as OnMoves } from 'agentchart/inspect';
import type { AnyActorRef } from 'xstate';
import type { Entry } from './protocol.ts';

/** Reports a turn in the order that a person would tell it. */
export function recorder(onMoves: typeof OnMoves, report: (entry: Entry) => void): Watch {
  // XState builds a child, and takes its first steps, before it reports the parent's move that started it.
  const unstarted = new Map<string, { actor: AnyActorRef; entries: Entry[] }>();
  const saved = new Map<string, string>();
  const add = (entry: Entry & { path: string }): void => {
    const held = unstarted.get(entry.path);
    if (held) held.entries.push(entry);
    else report(entry);
  };
  const release = (isDue: (actor: AnyActorRef) => boolean): void => {
    for (const [path, { actor, entries }] of unstarted) {
      if (!isDue(actor)) continue;
      unstarted.delete(path);
      for (const entry of entries) report(entry);
    }
  };
  const moves = onMoves((move, { actor }) => {
    if (move.from === undefined) unstarted.set(move.path, { actor, entries: [] });
    add({ type: 'move', ...move, saved: saved.get(move.path) });
    saved.delete(move.path);
  });
  return {
    inspect(event) {
      if (event.type === '@xstate.event' && event.event.type === 'xstate.init')
        release((actor) => actor === event.actorRef);
      else moves(event);
    },
    event(event) {
      if (event.type === 'model-skipped') saved.set(event.path, event.by);
      else add(event);
    },
    around(run, { kind, name }, input, { agent, path }) {
      if (kind === 'model') add({ type: 'request', agent, path, model: name, request: input as ModelRequest });
      return run();
    },
    end: () => release(() => true),
  };
}
