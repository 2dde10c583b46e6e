import type { AnyActorScope } from 'xstate';

// In each microstep XState assigns a new function to `scope.actionExecutor`, and that function keeps a list of the
// step's actions. V8 puts a function that is assigned to a property straight into its old generation. So until the
// next full collection, the function keeps the actor and its whole turn alive, although nothing uses them any more.
// Copying those dead turns took a quarter of the time of a run. test/xstate/step-scope.test.ts checks what is assumed.

type Executor = AnyActorScope['actionExecutor'];

const BLANK = { info: undefined, params: undefined, exec: undefined };

/** Gives `step` a copy of an actor's scope, such that nothing XState keeps of the step leads back to the actor. */
export function inStepScope<T>(scope: AnyActorScope, step: (scope: AnyActorScope) => T): T {
  let execute: Executor | undefined = scope.actionExecutor;
  const actionExecutor: Executor = (action) => {
    execute?.({ ...action });
    Object.assign(action, BLANK);
  };
  try {
    return step({ ...scope, actionExecutor });
  } finally {
    execute = undefined;
  }
}
