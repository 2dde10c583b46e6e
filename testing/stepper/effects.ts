import { AgentError, listed } from '../../core/error.ts';
import type { ModelRequest } from '../../core/model.ts';
import type { Answer, Pending } from '../../core/outcome.ts';
import type { CodeDoings } from './code-results.ts';

/** The kinds of wait that have this field. */
type KindWith<Field extends string> = Extract<Pending, Record<Field, unknown>>['kind'];

/** Something that a flow has asked for and is waiting on. `agent` is the agent, step or machine that asked. */
export type AskedEffect = { agent: string; name: string } & (
  | { kind: 'model'; request: ModelRequest }
  | { kind: 'tool'; args: Record<string, unknown> }
  /** A decision on a call, or the result of the job that it has started. `answeredBy` is absent if it is the user's to answer. */
  | { kind: KindWith<'tool'>; args: Record<string, unknown>; answeredBy?: string }
  | { kind: 'step' | 'callback' }
  | { kind: KindWith<'question'>; question: string; answeredBy?: string }
  /** A hand-written machine that goes on when it is sent one of these. */
  | { kind: KindWith<'events'>; events: string[] }
  /** An actor of a hand-written machine's own. */
  | { kind: 'actor'; input: unknown }
  /** `ms` is the time left. */
  | { kind: 'timer'; ms: number }
);

/** What each of the stepper's methods answers. `reject` goes with `resolve`, and `deny` with `approve`. */
const ANSWERED_WITH = {
  reply: 'model',
  resolve: 'tool, job, step, callback or actor',
  approve: 'decision',
  answer: 'answer',
  send: 'event',
  wait: 'timer',
};

/** An effect that is being waited for, with those ways to end it that its method uses. */
export interface OpenEffect {
  effect: AskedEffect;
  /** The stepper's method that answers it. */
  method: keyof typeof ANSWERED_WITH;
  /** What a message calls it, if not by its kind. */
  noun?: string;
  resolve?(value: unknown, doings?: CodeDoings): void;
  reject?(error: unknown): void;
  decide?(decision: Answer): void;
}

/** Picks one of several effects that fit. */
export interface WhichEffect {
  /** Needed when they belong to different agents. */
  agent?: string;
  /** Its position among those that fit, from 0. Default: the first. */
  nth?: number;
}

/** The effect that a method of the stepper answers. */
export interface WantedEffect extends WhichEffect, Pick<OpenEffect, 'method'> {
  name?: string;
}

/** The one of `open` that is wanted. `situation` says where the flow stands, for the error if there is none or several. */
export function pick(open: OpenEffect[], wanted: WantedEffect, situation: () => string): OpenEffect {
  const { method, name, agent, nth } = wanted;
  const fitting = open
    .filter((one) => one.method === method)
    .filter(({ effect }) => (name ?? effect.name) === effect.name && (agent ?? effect.agent) === effect.agent);
  const found = fitting[nth ?? 0];
  if (!found) {
    const what = [ANSWERED_WITH[method], name && `"${name}"`, agent && `of "${agent}"`, nth && `at nth ${nth}`];
    throw new AgentError('not_pending', `No ${what.filter(Boolean).join(' ')} is being waited for. ${situation()}`);
  }
  const differs = ({ effect }: OpenEffect): boolean =>
    effect.agent !== found.effect.agent || effect.name !== found.effect.name;
  if (nth === undefined && fitting.some(differs))
    throw new AgentError('invalid_input', `Several fit, so say which by name, { agent } or { nth }. ${situation()}`);
  return found;
}

/** An effect, and the call that answers it. */
export function describeEffect({ effect, method, noun = effect.kind }: OpenEffect): string {
  const { name, agent } = effect;
  if ('events' in effect) return `an event for "${agent}": .send({ type }) with ${listed(effect.events)}`;
  if ('ms' in effect) return `a timer of "${agent}", in ${effect.ms} ms: .wait()`;
  if (method === 'reply') return `the model of "${agent}": .reply(…)`;
  if (method === 'approve') return `a decision on "${name}" of "${agent}": .approve() or .deny()`;
  if (method === 'answer') return `an answer to "${agent}": .answer(…)`;
  return `the ${noun} "${name}" of "${agent}": .resolve('${name}', …) or .reject('${name}', …)`;
}
