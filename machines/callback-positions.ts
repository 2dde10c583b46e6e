import type { AnyStateMachine } from 'xstate';
import { type CallbackPosition, isCallbackLogic } from '../actors/run-callback.ts';
import type { Hook } from '../callbacks/hooks.ts';
import { isRecord } from '../core/json.ts';

// The state of a callback is named after its function, and that name changes with the build and with its neighbours.

/** Where an actor stands in its hook, if it runs a callback. */
export function positionOf(logic: unknown): CallbackPosition | undefined {
  return isRecord(logic) && isCallbackLogic(logic) ? logic.position : undefined;
}

/** The states of the functions in one hook of a machine, in order. */
export function functionsOf(machine: AnyStateMachine, hook: Hook): readonly string[] {
  const positions = Object.values(machine.implementations.actors).map(positionOf);
  return positions.find((position) => position?.hook === hook)?.functions ?? [];
}
