import { randomUUID } from 'node:crypto';
import { inspect } from 'node:util';
import type { ModelRequest, State, TurnEvent, Watch } from 'agentchart';
import type { onMoves as OnMoves } from 'agentchart/inspect';
import type { AnyActorRef, AnyEventObject, AnyTransitionDefinition, InspectionEvent } from 'xstate';
import { isEffectLogic } from '../../actors/effect.ts';
import type { CodeInput, CodeResult } from '../../actors/tool-context.ts';
import { definitionOf, isMachine, nameOf } from '../../core/definition.ts';
import { withWrites } from '../../core/state.ts';
import { actorName, guardName, listKeyOf, transitionsOf } from '../../inspect/anatomy.ts';
import { watched } from '../../inspect/task-outcome.ts';
import { type LiveActor, live, parentOf, pathOf } from '../../xstate/actors.ts';
import { onTime } from './clock.ts';
import { packer } from './packer.ts';
import type { EntryOf, Fault, RunEvent } from './protocol.ts';

interface Options {
  onMoves: typeof OnMoves;
  /** The state that the run starts with. */
  state: State;
  faultOf(thrown: unknown): Fault;
  report(runEvent: RunEvent): void;
}

/** Reports a run in the order that a person would tell it. */
export function recorder({ onMoves, state: startState, faultOf, report }: Options): Watch {
  // XState builds a child, and takes its first steps, before it reports the parent's move that started it.
  const unstarted = new Map<string, { actor: AnyActorRef; held: RunEvent[] }>();
  const saved = new Map<string, string>();
  const ownActors = new WeakMap<object, string>();
  const contexts = new WeakMap<object, unknown>();
  // An agent announces its tool calls while it takes the transition that leads to them.
  const calls: (RunEvent & { path: string })[] = [];
  const packed = packer(report);
  let state = startState;

  const add = (runEvent: RunEvent & { path: string }): void => {
    const held = unstarted.get(runEvent.path)?.held;
    if (held) held.push(runEvent);
    else report(runEvent);
  };
  const addCalls = (): void => calls.splice(0).forEach(add);
  const release = (isDue: (actor: AnyActorRef) => boolean): void => {
    for (const [path, { actor, held }] of unstarted) {
      if (!isDue(actor)) continue;
      unstarted.delete(path);
      for (const runEvent of held) report(runEvent);
    }
  };
  const causeOf = ({ error, output }: AnyEventObject): Fault | undefined => {
    const problem = output?.reply?.problem;
    if (typeof problem === 'string') return { code: 'invalid_reply', message: problem };
    return error === undefined ? undefined : faultOf(error);
  };
  const contextOf = (actor: AnyActorRef, context: unknown): unknown => {
    if (definitionOf(live(actor).logic) || context === contexts.get(actor)) return undefined;
    contexts.set(actor, context);
    return asJson(context);
  };
  const moves = onMoves((move, { actor, transition, event, context }) => {
    if (!transition) unstarted.set(move.path, { actor, held: [] });
    add({
      type: 'move',
      ...move,
      saved: saved.get(move.path),
      tried: transition && triedBefore(transition),
      cause: event && move.event ? causeOf(event) : undefined,
      item: transition ? undefined : itemOf(actor),
      context: transition && contextOf(actor, context),
    });
    saved.delete(move.path);
    if (transition) addCalls();
  });
  const writeOf = ({ state: now, ...event }: TurnEvent & { type: 'state' }): RunEvent & { path: string } => {
    const changed = Object.fromEntries(Object.entries(now).filter(([key, value]) => state[key] !== value));
    const removed = Object.keys(state).filter((key) => !Object.hasOwn(now, key));
    state = now;
    return { ...event, type: 'write', changed, removed };
  };

  /** The engine's `around` does not see the actors of a hand-written machine, such as those of `fromPromise`. */
  const followOwnActor = (event: InspectionEvent): void => {
    if (event.type !== '@xstate.event') return;
    const { type, input, output, error } = event.event;
    if (type === 'xstate.init' && isOwnActor(live(event.actorRef))) {
      const actor = live(event.actorRef);
      const parent = live(parentOf(actor) ?? actor);
      const id = ownActors.getOrInsert(actor, randomUUID());
      const agent = isMachine(parent.logic) ? nameOf(parent.logic) : parent.id;
      add({
        type: 'call',
        id,
        kind: 'actor',
        name: actorName(actor),
        agent,
        path: pathOf(parent),
        args: asJson(input),
      });
    }
    const id = event.sourceRef && ownActors.get(event.sourceRef);
    if (id && type.startsWith('xstate.done.actor.')) report({ type: 'return', id, output: { value: asJson(output) } });
    if (id && type.startsWith('xstate.error.actor.')) report({ type: 'return', id, fault: faultOf(error) });
  };

  return {
    inspect(event) {
      followOwnActor(event);
      if (event.type === '@xstate.event' && event.event.type === 'xstate.init')
        release((actor) => actor === event.actorRef);
      else moves(event);
    },
    event(event) {
      if (event.type === 'model-skipped') saved.set(event.path, event.by);
      // Each write is relative to the one before, so none is held back.
      else if (event.type === 'state') report(writeOf(event));
      else if (event.type === 'tool-call') calls.push(event);
      else {
        addCalls();
        add(event);
      }
    },
    around(run, { kind, name }, input, { agent, path }) {
      addCalls();
      const id = randomUUID();
      const call = { type: 'call', id, kind, name, agent, path } as const;
      const code = kind === 'model' ? undefined : (input as CodeInput & { args?: unknown });
      add(
        code ? { ...call, callId: code.callId, args: code.args } : { ...call, request: packed(input as ModelRequest) },
      );
      return watched(
        () => onTime(run),
        (output) => report({ type: 'return', id, output, wrote: code && wroteOf(code, output as CodeResult) }),
        (error) => report({ type: 'return', id, fault: faultOf(error) }),
      );
    },
    end() {
      addCalls();
      release(() => true);
    },
  };
}

/** A hand-written machine's data can be anything. What JSON cannot hold is described in text. */
function asJson(value: unknown): unknown {
  try {
    return value === undefined ? value : JSON.parse(JSON.stringify(value));
  } catch {
    return inspect(value, { depth: 4 });
  }
}

function isOwnActor({ logic }: LiveActor): boolean {
  return !isMachine(logic) && !isEffectLogic(logic);
}

/** The values that a tool, step or callback left in the keys that it wrote. */
function wroteOf({ state }: CodeInput, { writes = [] }: CodeResult = {}): EntryOf<'return'>['wrote'] {
  if (!writes.length) return undefined;
  const after = withWrites(state, writes);
  const { set = [], removed = [] } = Object.groupBy(new Set(writes.map(({ key }) => key)), (key) =>
    Object.hasOwn(after, key) ? 'set' : 'removed',
  );
  return { changed: Object.fromEntries(set.map((key) => [key, after[key]])), removed };
}

/** XState takes the first transition for an event whose guard holds, so those before it were tried. */
function triedBefore(taken: AnyTransitionDefinition): string[] | undefined {
  const rivals = transitionsOf(taken.source).filter(({ eventType }) => eventType === taken.eventType);
  const tried = rivals.slice(0, Math.max(0, rivals.indexOf(taken))).map((rival) => guardName(rival) || 'guard');
  return tried.length ? tried : undefined;
}

/** The item of a fan-out that an actor is started for. Its id ends in the item's index. */
function itemOf(actor: AnyActorRef): unknown {
  const parent = parentOf(actor);
  const key = parent && listKeyOf(definitionOf(live(parent).logic));
  return key ? parent.getSnapshot()?.context?.state?.[key]?.[Number(actor.id.split('#').at(-1))] : undefined;
}
