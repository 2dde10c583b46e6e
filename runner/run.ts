import type { AnyStateMachine } from 'xstate';
import { definitionOf, demandOptions } from '../core/definition.ts';
import type { StreamEvent } from '../core/event.ts';
import { importedHistory, userParts } from '../core/history.ts';
import type { Message, UserMessage } from '../core/message.ts';
import type { Result } from '../core/outcome.ts';
import { NO_STATE, type State, withWrites } from '../core/state.ts';
import { givenWrites } from '../core/state-access.ts';
import type { OutputOf, StateOf, TakingItsChoices } from '../machines/types.ts';
import { beginTurn } from '../turn/start.ts';
import { Turn } from '../turn/turn.ts';
import { endTurn } from './end-turn.ts';
import { rootOf } from './root.ts';
import { deliver, depsOf, type Listener, limitsOf, SETTINGS, type Settings, watchOf } from './settings.ts';
import { streamOf } from './stream.ts';
import { TurnHost } from './turn-host.ts';

export interface RunOptions<S = State> extends Settings {
  state?: Partial<S>;
  history?: readonly Message[];
  signal?: AbortSignal;
}

export type ResultOf<M extends AnyStateMachine> = Result<OutputOf<M>, StateOf<M>>;
export type StreamOf<M extends AnyStateMachine> = AsyncGenerator<StreamEvent<OutputOf<M>, StateOf<M>>, void, undefined>;

const OPTIONS = [...SETTINGS, 'state', 'history', 'signal'];

/** Runs one turn and stores nothing. Rejects with an `AgentError` on failure, an exceeded limit or cancellation. */
export function run<M extends AnyStateMachine>(
  flow: TakingItsChoices<M>,
  message: UserMessage,
  options: RunOptions<StateOf<M>> = {},
): Promise<ResultOf<M>> {
  return once(flow, message, options) as Promise<ResultOf<M>>;
}

/** `run`, as the turn's events and then its result. Leaving the loop early cancels the turn. */
export function stream<M extends AnyStateMachine>(
  flow: TakingItsChoices<M>,
  message: UserMessage,
  options: RunOptions<StateOf<M>> = {},
): StreamOf<M> {
  return streamOf(options.signal, (signal, listener) =>
    once(flow, message, { ...options, signal }, listener),
  ) as StreamOf<M>;
}

async function once(
  flow: AnyStateMachine,
  message: UserMessage,
  options: RunOptions<unknown>,
  listener?: Listener,
): Promise<Result> {
  demandOptions(options, OPTIONS, 'A one-off run');
  const root = rootOf(flow);
  const { state, history, signal, perform } = options;
  const turn = new Turn({
    state: state ? withWrites(NO_STATE, givenWrites(state, definitionOf(flow)?.stateShape)) : NO_STATE,
    history: history ? importedHistory(history) : [],
    limits: limitsOf(options, root),
    deps: options.deps && (await depsOf(options, '', undefined)),
  });
  beginTurn(turn, userParts(message));
  const watch = watchOf(options, root, turn, listener);
  const stop = await new TurnHost(root, turn, { signal, watch, perform, streams: listener !== undefined }).run();
  return deliver(turn, endTurn(turn, flow, stop), watch);
}
