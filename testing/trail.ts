import { type AnyActorRef, type AnyStateNode, type InspectionEvent, isMachineSnapshot } from 'xstate';
import { isEffectLogic } from '../actors/effect.ts';
import { definitionOf, isMachine } from '../core/definition.ts';
import { isRecord } from '../core/json.ts';
import { isThenable } from '../core/task.ts';
import { toolNameOf } from '../inspect/anatomy.ts';
import { type Move, onMoves } from '../inspect/trace.ts';
import type { BatchCall } from '../turn/tool-results.ts';
import type { Around } from '../turn/turn.ts';
import { type LiveActor, live, parentOf } from '../xstate/actors.ts';
import { transitionsTaken } from '../xstate/snapshots.ts';
import { labelOf, leavesOf } from './state-names.ts';

/** A call that reached its tool: it passed the schema, the callbacks and any approval. */
export interface ToolUse {
  tool: string;
  args: Record<string, unknown>;
}

/** What a turn has been through. */
export interface Trail {
  moves: Move[];
  /** Each state that was entered, in order, as `machine.state`. */
  visited: string[];
  tools: ToolUse[];
}

/** A trail that can be added to without changing the one given. With no argument, it is empty. */
export function copyOf({ moves = [], visited = [], tools = [] }: Partial<Trail> = {}): Trail {
  return { moves: [...moves], visited: [...visited], tools: [...tools] };
}

/** A watch that adds what happens to `trail`. */
export function follow(trail: Trail): { inspect(event: InspectionEvent): void; around: Around } {
  const noteMoves = onMoves((move) => trail.moves.push(move));
  const active = new WeakMap<object, AnyStateNode[]>();
  // XState reports a transition after the children that it created have made their first moves.
  const firstChildAt = new WeakMap<object, number>();

  function enter(actor: LiveActor, now: AnyStateNode[], targets: readonly AnyStateNode[]): void {
    const before = active.get(actor) ?? [];
    active.set(actor, now);
    const isTarget = (node?: AnyStateNode): boolean => !!node && (targets.includes(node) || isTarget(node.parent));
    const entered = now.filter((node) => !before.includes(node) || isTarget(node));
    trail.visited.splice(firstChildAt.get(actor) ?? trail.visited.length, 0, ...entered.map(labelOf));
    firstChildAt.delete(actor);
  }

  return {
    inspect(event) {
      noteMoves(event);
      const actor = live(event.actorRef);
      if (event.type === '@xstate.microstep' && isMachineSnapshot(event.snapshot)) {
        const targets = transitionsTaken(event).flatMap(({ target }) => target ?? []);
        enter(actor, leavesOf(event.snapshot), targets);
      } else if (event.type === '@xstate.snapshot') firstChildAt.delete(actor);
      else if (event.type === '@xstate.actor' && !actor.options.snapshot) {
        const parent = parentOf(actor);
        if (parent && !firstChildAt.has(parent)) firstChildAt.set(parent, trail.visited.length);
        if (isMachine(actor.logic)) enter(actor, initialLeaves(actor.logic.root), []);
        const call = callWithoutTask(actor);
        if (call) trail.tools.push({ tool: call.name, args: call.args });
      }
    },
    around(run, task, input) {
      if (task.kind !== 'tool') return run();
      const use = { tool: task.name, args: (input as ToolUse).args };
      trail.tools.push(use);
      // The task checks the arguments, so a call that it refuses has been noted already.
      const dropRefused = (result: unknown): void => {
        if (isRecord(result) && result.mistake) trail.tools.splice(trail.tools.indexOf(use), 1);
      };
      const result = run();
      if (isThenable(result)) result.then(dropRefused, () => {});
      else dropRefused(result);
      return result;
    },
  };
}

function initialLeaves(node: AnyStateNode): AnyStateNode[] {
  if (node.type === 'compound') return node.initial.target.flatMap(initialLeaves);
  if (node.type === 'parallel') return Object.values(node.states).flatMap(initialLeaves);
  return node.type === 'history' ? [] : [node];
}

/** The call that a new actor carries out, if it is an agent used as a tool, a transfer or a choice of `decide`. */
function callWithoutTask(actor: LiveActor): BatchCall | undefined {
  const { logic, src } = actor;
  const parent = parentOf(actor);
  const kind = parent && definitionOf(live(parent).logic)?.kind;
  if (isMachine(logic)) return kind === 'toolCall' ? parent?.getSnapshot().context.call : undefined;
  const isChoice = kind && toolNameOf(src) && isEffectLogic(logic) && !logic.task;
  return isChoice ? callGivenTo(actor) : undefined;
}

/** The call that an agent has started this actor for. */
export function callGivenTo(actor: AnyActorRef): BatchCall {
  return live(actor).options.input as BatchCall;
}
