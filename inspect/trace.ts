import type { AnyActorRef, AnyStateMachine, AnyStateNode, AnyTransitionDefinition, InspectionEvent } from 'xstate';
import { isMachine, nameOf } from '../core/definition.ts';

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

/** An `inspect` function that reports every move of every machine, through passing states too. */
export function onMoves(
  listener: (move: Move, source: { actor: AnyActorRef; transition?: AnyTransitionDefinition }) => void,
): (event: InspectionEvent) => void {
  return (event) => {
    if (event.type !== '@xstate.actor' && event.type !== '@xstate.microstep') return;
    const actor = event.actorRef as AnyActorRef & { logic: AnyStateMachine; options: { snapshot?: unknown } };
    if (!isMachine(actor.logic)) return;
    const where = { machine: nameOf(actor.logic), path: pathOf(actor) };
    if (event.type === '@xstate.actor') {
      if (!actor.options.snapshot) listener({ ...where, to: stateName(actor.logic.root.initial.target[0]) }, { actor });
      return;
    }
    for (const transition of event._transitions) {
      const move = {
        from: stateName(transition.source),
        to: stateName(transition.target?.[0]),
        guard: guardName(transition),
      };
      listener({ ...where, ...move, event: transition.eventType }, { actor, transition });
    }
  };
}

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

export function formatMoves(moves: readonly Move[]): string {
  const lines: string[][] = [];
  const open = new Map<string, string[]>();
  for (const { machine, path, from, to, guard } of moves) {
    if (from === undefined || !open.has(path)) {
      const line = [`${'  '.repeat(path.split('/').length - 1)}${machine}: ${from ?? to ?? ''}`];
      lines.push(line);
      open.set(path, line);
    }
    if (from !== undefined && to !== undefined) open.get(path)?.push(guard ? `─[${guard}]→ ${to}` : `→ ${to}`);
  }
  return lines.map((line) => line.join(' ')).join('\n');
}

export function guardName({ guard }: AnyTransitionDefinition): string | undefined {
  if (typeof guard === 'function') return guard.name;
  return typeof guard === 'object' ? guard.type : guard;
}

function stateName(node: AnyStateNode | undefined): string | undefined {
  return node?.path.join('.');
}

export function pathOf(actor: AnyActorRef): string {
  return actor._parent ? `${pathOf(actor._parent)}/${actor.id}` : actor.id;
}
