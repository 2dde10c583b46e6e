import type { AnyStateMachine } from 'xstate';
import type { Perform, Turn } from '../actors/turn/turn.ts';
import { type AnyEntry, BEFORE_MODEL, type Callbacks, entriesOf, guardrailAgainst } from '../callbacks/hooks.ts';
import { definitionOf, demandOptions, machinesIn } from '../core/definition.ts';
import { type AgentError, demandCount } from '../core/error.ts';
import type { TurnEvent } from '../core/event.ts';
import { thawed } from '../core/json.ts';
import { DEFAULT_LIMITS, type Limits } from '../core/limits.ts';
import type { Result } from '../core/outcome.ts';
import { transferIn } from '../tools/transfer.ts';
import type { Stop } from './drive.ts';
import { ambient, combined, type Inspect, type Observer, type Watch } from './observer.ts';
import type { Root } from './root.ts';

// What a one-off run and a runner share: their settings, and how a stopped turn becomes a result.

export interface Settings {
  limits?: Partial<Limits>;
  /** Gets XState's inspection events for every machine of the run. */
  inspect?: Inspect;
  observers?: readonly Observer[];
  /** Runs model calls, tools, steps and callbacks somewhere else. This is how another host takes over the effects. */
  perform?: Perform;
}

export const SETTINGS: readonly string[] = ['limits', 'inspect', 'observers', 'perform'];

export type Listener = (event: TurnEvent) => void;

export function limitsOf({ limits }: Settings): Limits {
  if (!limits) return DEFAULT_LIMITS;
  demandOptions(limits, Object.keys(DEFAULT_LIMITS), 'limits');
  const { modelCalls = DEFAULT_LIMITS.modelCalls, steps = DEFAULT_LIMITS.steps } = limits;
  demandCount(modelCalls, 'limits.modelCalls', 0);
  demandCount(steps, 'limits.steps');
  return { modelCalls, steps };
}

export function watchOf(
  { inspect, observers }: Settings,
  root: Root,
  { sessionId, userId }: Turn,
  event?: Listener,
): Watch | undefined {
  if (!observers?.length && !ambient.size) return inspect || event ? { inspect, event } : undefined;
  return combined([
    ...[...ambient, ...(observers ?? [])].map((observe) => observe({ flow: root.name, sessionId, userId })),
    { inspect, event },
  ]);
}

/** Makes a turn that is over fit for the history: closes its calls, and decides what of it later turns may see. */
export function wrapUp(turn: Turn, flow: AnyStateMachine, stop: Stop): Stop {
  if (stop.type === 'paused' || stop.type === 'refused') return stop;
  const error = turn.closeCalls();
  if (stop.type === 'failed') {
    withhold(turn, flow, stop.error);
    return stop;
  }
  turn.withheld = turn.progress.refused === true && !ranTools(turn);
  turn.dropsWrites = stop.outcome.status === 'blocked';
  return error ? { type: 'failed', error } : stop;
}

/**
 * For a turn that did not end. Its text is left out of later requests if the guardrails had not passed it, or if the
 * provider refused it and so would refuse every later turn. The work of its tools stays visible.
 */
export function withhold(turn: Turn, flow: AnyStateMachine, error?: AgentError): void {
  const { usage, memos = {}, blocked, refused, userText } = turn.progress;
  const isRefused = refused || error?.code === 'callback_failed' || error?.code === 'filtered' || error?.status === 400;
  // The turn may have stopped before it came to a guardrail. A rule can be asked now, but a function cannot.
  const mayObject = (machine: AnyStateMachine): boolean => {
    const options: Callbacks = definitionOf(machine)?.options ?? {};
    const unreached = usage.modelCalls ? [] : BEFORE_MODEL.filter((hook) => machine !== flow || hook !== 'beforeAgent');
    const isCheck = (entry: AnyEntry): boolean => typeof entry === 'function' && !('remember' in entry);
    return (
      unreached.some((hook) => entriesOf(options, hook).some(isCheck)) ||
      guardrailAgainst(options, turn.state, userText) !== undefined
    );
  };
  const isUnchecked = Object.values(memos).includes('checking') || machinesIn(flow).some(mayObject);
  turn.withheld = isUnchecked || (isRefused && !ranTools(turn));
  turn.dropsWrites = blocked === true;
}

function ranTools({ ledger }: Turn): boolean {
  return ledger.root.messages.some((message) => message.parts[0]?.functionResponse && !transferIn(message));
}

/** The result of a turn, or its error with the partial result. */
export function deliver(turn: Turn, stop: Stop, watch: Watch | undefined): Result {
  const report = turn.report();
  if ('error' in stop) {
    stop.error.result = report;
    watch?.end?.(undefined, stop.error);
    throw stop.error;
  }
  const { state, usage, messages, sessionId } = report;
  const { status = 'paused', text = '', output, endedBy } = stop.type === 'ended' ? stop.outcome : {};
  const pending = stop.type === 'paused' ? thawed(stop.checkpoint.pending) : [];
  const result: Result = {
    status,
    text,
    output: Object.isFrozen(output) ? thawed(output) : output,
    state,
    pending,
    usage,
    sessionId,
    endedBy,
    messages,
  };
  watch?.end?.(result, undefined);
  return result;
}
