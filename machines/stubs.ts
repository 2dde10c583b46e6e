import { type AnyActorLogic, type AnyActorScope, type AnyStateMachine, createActor, toPromise } from 'xstate';
import { isEffectLogic } from '../actors/effect.ts';
import { definitionOf, isMachine, nameOf } from '../core/definition.ts';
import { AgentError, demand } from '../core/error.ts';
import { isRecord } from '../core/json.ts';
import type { Tool } from '../tools/tool.ts';
import { askedOf, placeFor } from '../turn/place.ts';

// An actor that a user gives to `provide` is a stub. It replaces only the outside work of the actor that was built, such
// as the request to a model, so it is wrapped here in what that actor does besides.

/** An entry of a machine's `actors`. */
export type RegisteredActor = AnyStateMachine['implementations']['actors'][string];

/** The stub that each stubbed actor was made from. */
const stubs = new WeakMap<object, AnyActorLogic>();

/** What the user gave to `provide` for this actor. */
export function stubOf(logic: RegisteredActor): RegisteredActor {
  return stubs.get(logic) ?? logic;
}

/** The actor that takes the place of `built`. `what` names it in errors. */
export function stubbed(built: AnyActorLogic, stub: AnyActorLogic, what: string): AnyActorLogic {
  demand(typeof stub?.transition === 'function', `The stub for ${what} must be actor logic, such as fromPromise(…).`);
  if (isEffectLogic(stub) || isCall(stub)) return stub;
  let logic: AnyActorLogic;
  if (isCall(built)) logic = inCall(built, stub);
  else if (isMachine(built)) logic = definitionOf(stub) ? stub : asChild(stub);
  else logic = inEffect(built, stub, what);
  stubs.set(logic, stub);
  return logic;
}

function isCall(logic: AnyActorLogic): logic is AnyStateMachine {
  return definitionOf(logic)?.kind === 'toolCall';
}

/** A call's chart keeps its hooks and its approval, and only the tool's own work is replaced. */
function inCall(call: AnyStateMachine, stub: AnyActorLogic): AnyActorLogic {
  const { machine }: Partial<Tool> = definitionOf(call)?.options ?? {};
  return call.provide({ actors: { [machine ? nameOf(machine) : 'execute']: stub } });
}

/** Gives a stub for an agent or workflow the input of a hand-written step. The chart passes none, as ours need none. */
function asChild(stub: AnyActorLogic): AnyActorLogic {
  return Object.assign(Object.create(stub), {
    getInitialSnapshot(scope: AnyActorScope) {
      const { facts } = placeFor(scope.self);
      return stub.getInitialSnapshot(scope, { message: askedOf(facts), state: facts.state });
    },
  });
}

/** An effect still counts, saves and times its work, and the stub does that work. */
function inEffect(effect: AnyActorLogic, stub: AnyActorLogic, what: string): AnyActorLogic {
  demand(
    isEffectLogic(effect) && effect.withCode,
    `The actor ${what} only keeps the turn's records, so it cannot be replaced.`,
  );
  return effect.withCode(async (input, signal) => {
    const actor = createActor(stub, { input });
    signal.addEventListener('abort', () => actor.stop());
    const output = toPromise(actor);
    actor.start();
    if (effect.task?.kind !== 'model' || isReply(await output)) return output;
    const problem = `The stub for ${what} gave ${JSON.stringify(await output)}`;
    throw new AgentError('invalid_output', `${problem}. Give a string, { text, calls } or { parts }.`);
  });
}

function isReply(value: unknown): boolean {
  if (!isRecord(value)) return typeof value === 'string';
  if ('parts' in value) return Array.isArray(value.parts) && value.parts.every(isRecord);
  const { text = '', calls = [] } = value;
  const hasCalls = Array.isArray(calls) && calls.every((call) => typeof call?.name === 'string');
  return ('text' in value || 'calls' in value) && typeof text === 'string' && hasCalls;
}
