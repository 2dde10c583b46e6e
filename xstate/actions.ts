import { type AnyActorRef, type AnyActorScope, type AnyMachineSnapshot, assign } from 'xstate';

// Three actions that XState lacks. They follow the undocumented protocol of its built-in actions, in which `resolve` is
// pure and `execute` gets what it worked out.

function builtIn<T>(
  type: string,
  resolve: (snapshot: AnyMachineSnapshot) => [AnyMachineSnapshot, T],
  execute: (scope: AnyActorScope, resolved: T) => void,
): () => void {
  return Object.assign(() => {}, {
    type,
    resolve: (_: AnyActorScope, snapshot: AnyMachineSnapshot) => resolve(snapshot),
    execute,
  });
}

/** Stops and forgets every child at once. XState's `stopChild` copies the children for each, which is quadratic. */
export const stopChildren: () => void = builtIn<AnyActorRef[]>(
  'stopChildren',
  (snapshot) => [{ ...snapshot, children: {} }, Object.values<AnyActorRef>(snapshot.children)],
  ({ defer, stopChild }, children) =>
    defer(() => {
      for (const child of children) stopChild(child);
    }),
);

/**
 * An action that makes a final state an error of the actor, so that a parent gets `onError` and a promise rejects. It
 * throws after all other work of the transition, since an action that throws at once leaves the children running.
 */
export function throwing<Context>(errorOf: (context: Context, self: AnyActorRef) => unknown): () => void {
  return builtIn<Context>(
    'raiseError',
    (snapshot) => [snapshot, snapshot.context],
    ({ defer, self }, context) =>
      defer(() =>
        defer(() => {
          throw errorOf(context, self);
        }),
      ),
  );
}

/**
 * An `assign` that cannot spawn. XState's own `resolve` works out the state value and the tags again, although a change
 * of context leaves both as they are. In all else this is an ordinary `assign`, also to tools that read charts.
 */
export function assignContext<Args>(assignment: (args: Args) => object): object {
  const resolve = (_: AnyActorScope, snapshot: AnyMachineSnapshot, args: Args): [AnyMachineSnapshot] => [
    { ...snapshot, context: Object.assign({}, snapshot.context, assignment(args)) },
  ];
  return Object.assign(assign({}), { assignment, resolve });
}
