import type { AnyActorLogic, AnyStateMachine, AnyStateNode, StateValue } from 'xstate';
import type { CallbackInput } from '../actors/run-callback.ts';
import { parseArgs } from '../actors/run-tool.ts';
import { callPure } from '../core/call-pure.ts';
import { definitionOf, isMachine, nameOf } from '../core/definition.ts';
import { AgentError } from '../core/error.ts';
import type { State } from '../core/state.ts';
import { isThenable } from '../core/task.ts';
import { functionsOf } from '../machines/callback-positions.ts';
import type { Tool } from '../tools/tool.ts';
import type { BatchCall } from '../turn/tool-results.ts';
import type { Turn } from '../turn/turn.ts';
import { logicNamed, type PersistedActor, type PersistedChild } from '../xstate/snapshots.ts';
import { parseAfter, type SavedTimer } from '../xstate/timers.ts';
import type { Checkpoint } from './checkpoint.ts';

// A saved run goes on under any chart that still has the states it is in and the actors it waits for.

/** The run that is being fitted, and the machine that has been reached in it. */
interface Fitting {
  turn: Turn;
  timers: Set<SavedTimer>;
  machine: AnyStateMachine;
  /** The ids of the actors from the root down to this machine. */
  ids: string[];
}

/** A checkpoint that XState can restore into `flow`. If there is none, throws `chart_changed` and says what is gone. */
export function fitToChart(checkpoint: Checkpoint, turn: Turn, flow: AnyStateMachine): Checkpoint {
  const timers = new Set(checkpoint.timers.map((timer) => ({ ...timer })));
  // Paths start with the name of the root, so a run keeps the name that it started under.
  const root = checkpoint.root ?? rootInPaths(turn) ?? nameOf(flow);
  const snapshot = fitMachine(checkpoint.snapshot, { turn, timers, machine: flow, ids: [root] });
  return { ...checkpoint, root, snapshot, timers: [...timers] };
}

/** Release 0.1.0 did not save the name of the root, but any path in the run starts with it. */
function rootInPaths({ journal, progress }: Turn): string | undefined {
  const paths = journal.entries.flatMap((entry) =>
    entry.type === 'open' ? entry.agent : entry.type === 'fork' ? entry.id : [],
  );
  return (paths[0] ?? Object.keys({ ...progress.memos, ...progress.edits })[0])?.split('/')[0];
}

function fitMachine(saved: PersistedActor, at: Fitting): PersistedActor {
  const { machine } = at;
  const definition = definitionOf(machine);
  const { value, children = {}, order, ...rest } = definition ? atCallback(inSuccessor(saved, machine), at) : saved;
  const active = statesAt(machine.root, value, at);
  if (order) demandNoRepeat(order.split(' '), String(value), at);
  fitTimers(active, at);

  const fitted: Record<string, PersistedChild> = {};
  for (const [id, child] of Object.entries(children)) {
    const logic = logicNamed(machine, child.src, active);
    const isOver = child.snapshot.status !== 'active';
    // The context of a hand-written machine may still refer to a child that has finished.
    if (isOver && (definition || !logic)) continue;
    if (!logic)
      gone(at, `${child.src.startsWith('tool ') ? `the tool "${child.src.slice(5)}"` : `the actor "${child.src}"`}`);
    const below = { ...at, ids: [...at.ids, id] };
    const snapshot =
      definition && child.src.startsWith('tool ') ? asCall(child.snapshot, logic, below) : child.snapshot;
    if (isMachine(logic) !== (snapshot.value !== undefined)) gone(at, `the same kind of actor under "${child.src}"`);
    fitted[id] = {
      ...child,
      snapshot: isMachine(logic) ? fitMachine(snapshot, { ...below, machine: logic }) : snapshot,
    };
  }
  const waitsInVain = (node: AnyStateNode): boolean =>
    node.invoke.length > 0 && !node.invoke.some(({ id }) => id in children);
  const stuck = saved.status === 'active' && active.find(waitsInVain);
  if (stuck) gone(at, `the actor that ran in state "${stuck.path.join('.')}"`);
  return { ...rest, value, children: fitted };
}

/** A few states exist only under some number, or only in 0.1.0. A run in one goes on in the state that comes next. */
function inSuccessor(saved: PersistedActor, machine: AnyStateMachine): PersistedActor {
  const { value, context = {} } = saved;
  if (typeof value !== 'string' || Object.hasOwn(machine.states, value)) return saved;
  const kind = definitionOf(machine)?.kind;
  // The timer of `yielding` still fires, and with that the loop moves on from `endOfRound`.
  if (kind === 'loop') return value === 'yielding' ? { ...saved, value: 'endOfRound' } : saved;
  if (kind !== 'agent' && kind !== 'decide') return saved;
  if (value === 'refusingCalls') return { ...saved, value: 'runningTools' };
  if (value !== 'waitingToRetry') return saved;
  const input = machine.states.callingModel?.invoke[0]?.input as (args: object) => unknown;
  const callModel = { src: 'callModel', snapshot: { status: 'active', input: input({ context }) } };
  return { ...saved, value: 'callingModel', children: { callModel } };
}

/** Refuses a new order of steps in which one that has run would run again. */
function demandNoRepeat(order: string[], current: string, at: Fitting): void {
  const { steps = [] }: { steps?: AnyStateMachine[] } = definitionOf(at.machine)?.options ?? {};
  if (!order.includes(current)) return;
  const behind = new Set(order.slice(0, order.indexOf(current)));
  const names = steps.map(nameOf);
  const again = names.slice(names.indexOf(current)).find((name) => behind.has(name));
  if (again) gone(at, `the step "${again}", which has run, ahead of "${current}"`);
}

/** The states that a state value names, from `node` down. */
function statesAt(node: AnyStateNode, value: StateValue | undefined, at: Fitting): AnyStateNode[] {
  const entries = typeof value === 'string' ? [[value, {}] as const] : Object.entries(value ?? {});
  const below = entries.flatMap(([key, inner]) => {
    const state = Object.hasOwn(node.states, key) ? node.states[key] : undefined;
    return state ? statesAt(state, inner, at) : gone(at, `the state "${[...node.path, key].join('.')}"`);
  });
  return [node, ...below];
}

/**
 * A run that was interrupted in a callback goes on at the same position of the same hook, whatever the function is
 * called now. If the hook's functions have changed, it goes on early enough that none is skipped.
 */
function atCallback(saved: PersistedActor, { machine, turn, ids }: Fitting): PersistedActor {
  const was = String(saved.value);
  const child = saved.children?.[was];
  const { position, ...rest }: Partial<CallbackInput> = child?.snapshot.input ?? {};
  if (!child || !position) return saved;
  const functions = functionsOf(machine, position.hook);
  const isSameStart = position.functions.slice(0, position.index + 1).every((name, index) => functions[index] === name);
  const latest = isSameStart || functions.length === position.functions.length ? position.index : 0;
  const unfinished = position.functions.slice(position.index);
  const index = functions.findIndex((name, index) => index === latest || unfinished.includes(name));
  const src = functions[index];
  if (!src) return saved;
  moveMemo(turn, [...ids, was], [...ids, src]);
  const input = { ...rest, position: { ...position, functions, index } };
  return { ...saved, value: src, children: { [src]: { src, snapshot: { ...child.snapshot, input } } } };
}

/** A call is a machine only if its tool has hooks or needs approval, and either may have changed since it started. */
function asCall(saved: PersistedActor, logic: AnyActorLogic, at: Fitting): PersistedActor {
  const { turn, ids } = at;
  if (saved.value === undefined && !isMachine(logic)) return saved;
  if (saved.value !== undefined && isMachine(logic)) return withApprovalAsked(saved, logic);
  if (!isMachine(logic)) {
    if (saved.value === 'running' && !saved.children?.execute) gone(at, `the same kind of tool for ${ids.at(-1)}`);
    if (saved.value !== 'running' && saved.value !== 'validating')
      gone(at, `the state "${saved.value}" of its call ${ids.at(-1)}`);
    moveMemo(turn, [...ids, 'execute'], ids);
    return { status: 'active', input: saved.context?.call };
  }
  const [value, src] = moveMemo(turn, ids, [...ids, 'execute']) ? ['running', 'execute'] : ['validating', 'checkCall'];
  const branch = turn.journal.branchAround(ids);
  turn.journal.apply({ type: 'fork', branch: branch.id, id: ids.join('/'), isolated: true });
  const { state, written } = branch;
  const context = {
    state,
    written,
    userText: turn.progress.userText,
    tokens: turn.progress.usage.totalTokens,
    call: saved.input,
  };
  return { status: 'active', value, context, children: { [src]: { src, snapshot: saved } } };
}

/** Whether a call needs approval is settled before `beforeTool`, so a call that stopped there is judged again. */
function withApprovalAsked(saved: PersistedActor, machine: AnyStateMachine): PersistedActor {
  const { context = {}, children = {} } = saved;
  const tool = definitionOf(machine)?.options as Tool;
  const { needsApproval } = tool;
  const { position }: Partial<CallbackInput> = children[String(saved.value)]?.snapshot.input ?? {};
  if (!needsApproval || context.needsApproval || position?.hook !== 'beforeTool') return saved;
  const parsed = parseArgs(tool, (context.call as BatchCall).args);
  const asks =
    needsApproval === true ||
    isThenable(parsed) ||
    callPure(
      `needsApproval of "${tool.name}"`,
      (state: State) => needsApproval(parsed.value, { state }),
      context.state as State,
    );
  return { ...saved, context: { ...context, needsApproval: Boolean(asks) } };
}

/** Gives whether there was a memo to move. */
function moveMemo({ progress: { memos = {} } }: Turn, from: string[], to: string[]): boolean {
  const memo = memos[from.join('/')];
  delete memos[from.join('/')];
  if (memo) memos[to.join('/')] = memo;
  return memo !== undefined;
}

/**
 * The type of a timer's event holds its delay and its state's id, which starts with the machine's name. A timer keeps
 * its start and gets the delay that the chart has now. One that a hand-written machine no longer has is dropped.
 */
function fitTimers(active: AnyStateNode[], { timers, ids, machine }: Fitting): void {
  const own = [...timers].filter(({ source }) => source.join('/') === ids.slice(1).join('/'));
  for (const timer of own) {
    const was = parseAfter(timer.event.type);
    if (!was) continue;
    const path = was.stateId.split('.').slice(1).join('.');
    const state = active.find(({ id }) => id === was.stateId) ?? active.find((node) => node.path.join('.') === path);
    const after = state?.after ?? [];
    if (after.some(({ eventType }) => eventType === timer.event.type)) continue;
    const now = after.find(({ eventType }) => !own.some(({ event }) => event.type === eventType));
    if (now) {
      const dueAt = timer.dueAt + (Number(now.delay) - Number(was.delay) || 0);
      Object.assign(timer, { id: now.eventType, event: { type: now.eventType }, dueAt });
    } else if (!definitionOf(machine)) timers.delete(timer);
  }
}

function gone({ turn, machine }: Fitting, what: string): never {
  const problem = `The run of session "${turn.sessionId}" cannot go on, because "${nameOf(machine)}" no longer has ${what}`;
  throw new AgentError(
    'chart_changed',
    `${problem}. Resume it with the old flow, or call abandon() to keep only the conversation.`,
  );
}
