import type { AnyStateMachine } from 'xstate';

// `and`, `or`, `not`, `stateIn`, `assign` and `raise` return functions that carry their arguments as properties.
// XState does not document those, and there is no other way to read such a guard or action without running it.
// test/xstate/dry-run.test.ts checks the properties that are read here.

/** A guard or action as a chart has it, followed through its name to what implements it. */
export interface Implementation {
  /** Absent for an inline one. */
  name?: string;
  params?: unknown;
  /** Absent if the name is not implemented. */
  code?: Code;
}

/** A function, with the properties that it has if XState made it. */
interface Code {
  (args: never, params: never): unknown;
  /** A built-in guard has it, and `and`, `or` and `not` have `guards` too. */
  check?: unknown;
  guards?: unknown[];
  /** A built-in action has it, and a `type` such as `xstate.assign`. */
  resolve?: unknown;
  type?: string;
  assignment?: unknown;
  event?: unknown;
  delay?: unknown;
}

/** Finds what implements a guard or an action. */
export function implementationOf(machine: AnyStateMachine, kind: 'guards' | 'actions', given: unknown): Implementation {
  if (typeof given === 'function' || given === undefined) return { code: given as Code | undefined };
  const { type, params }: { type?: unknown; params?: unknown } =
    typeof given === 'object' ? { ...given } : { type: given };
  const name = String(type);
  return { name, params, ...implementationOf(machine, kind, machine.implementations[kind][name]) };
}

/** A guard with the same `and`, `or`, `not` and `stateIn`, in which every other part is replaced. */
export function mapGuard(
  machine: AnyStateMachine,
  guard: unknown,
  replace: (part: Implementation) => unknown,
): unknown {
  const found = implementationOf(machine, 'guards', guard);
  if (!found.code?.check) return replace(found);
  const guards = found.code.guards?.map((inner) => mapGuard(machine, inner, replace));
  return Object.assign(() => false, found.code, { guards });
}
