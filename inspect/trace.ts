import type { AnyActorRef, AnyEventObject, AnyStateNode, AnyTransitionDefinition, InspectionEvent } from 'xstate';
import { isMachine, nameOf } from '../core/definition.ts';
import { live, pathOf } from '../xstate/actors.ts';
import { transitionsTaken } from '../xstate/snapshots.ts';
import { guardName, stateName } from './anatomy.ts';

/** One move of one machine. */
export interface Move {
  /** The name of the agent, workflow or hand-written machine. */
  machine: string;
  /** The ids of the actors from the root down, joined by `/`. */
  path: string;
  /** Absent when the machine starts. A nested state is `outer.inner`; the machine as a whole is `''`. */
  from?: string;
  /** Absent when it stays where it is. */
  to?: string;
  /** The event that the transition is declared for. Empty for `always`. */
  event?: string;
  /** The name of the guard that let it through. */
  guard?: string;
}

/** An `inspect` function that reports every move of every machine, including those through states that it leaves at once. */
export function onMoves(
  listener: (
    move: Move,
    source: { actor: AnyActorRef; transition?: AnyTransitionDefinition; event?: AnyEventObject; context?: unknown },
  ) => void,
): (event: InspectionEvent) => void {
  return (event) => {
    if (event.type !== '@xstate.actor' && event.type !== '@xstate.microstep') return;
    const actor = live(event.actorRef);
    if (!isMachine(actor.logic)) return;
    const where = { machine: nameOf(actor.logic), path: pathOf(actor) };
    if (event.type === '@xstate.actor') {
      if (!actor.options.snapshot) listener({ ...where, to: firstOf(actor.logic.root.initial.target) }, { actor });
      return;
    }
    const context = 'context' in event.snapshot ? event.snapshot.context : undefined;
    for (const transition of transitionsTaken(event)) {
      const move = {
        from: stateName(transition.source),
        to: firstOf(transition.target),
        guard: guardName(transition),
      };
      listener({ ...where, ...move, event: transition.eventType }, { actor, transition, event: event.event, context });
    }
  };
}

/** The moves of the runs that were given its `inspect`. */
export interface Trace {
  /** Pass it as `inspect`. */
  inspect: (event: InspectionEvent) => void;
  moves: Move[];
  /** A line for each machine that ran, indented by depth: `mailer: checking → callingModel → …`. */
  toString(): string;
}

/** Records the path that a run takes through its states. */
export function trace(): Trace {
  const moves: Move[] = [];
  return { moves, inspect: onMoves((move) => moves.push(move)), toString: () => formatMoves(moves) };
}

/** Moves as the end of a message about a run. */
export function describePath(moves: readonly Move[]): string {
  return `Path:\n${formatMoves(moves).replace(/^/gm, '  ')}`;
}

interface Line {
  text: string;
  /** The lines of the machines that this one started. */
  below: Line[];
}

function formatMoves(moves: readonly Move[]): string {
  const top: Line[] = [];
  const open = new Map<string, Line>();
  for (const { machine, path, from, to, guard } of moves) {
    let line = open.get(path);
    if (from === undefined || !line) {
      const above = path.split('/').slice(0, -1);
      line = { text: `${'  '.repeat(above.length)}${machine}: ${from ?? to ?? ''}`, below: [] };
      (open.get(above.join('/'))?.below ?? top).push(line);
      open.set(path, line);
    }
    if (from !== undefined && to !== undefined) line.text += guard ? ` ─[${guard}]→ ${to}` : ` → ${to}`;
  }
  const textsOf = ({ text, below }: Line): string[] => [text, ...below.flatMap(textsOf)];
  return top.flatMap(textsOf).join('\n');
}

function firstOf([state]: readonly AnyStateNode[] = []): string | undefined {
  return state && stateName(state);
}
