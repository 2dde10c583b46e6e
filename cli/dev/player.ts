import { AsyncLocalStorage } from 'node:async_hooks';
import type { Flow, Result, Runner, State, Watch } from 'agentchart';
import { AgentError } from '../../core/error.ts';
import { startsTurn } from '../../core/history.ts';
import type { Loaded } from '../load.ts';
import { resultOf } from '../result-of.ts';
import { ahead } from './clock.ts';
import { keptStore, overridden } from './kept-store.ts';
import type { ChatInfo, Fault, RunEvent, UserAction } from './protocol.ts';
import { recorder } from './recorder.ts';

/** Runs the conversations of one version of a module. */
export interface Player {
  runner: Runner<Flow>;
  /** Reports the run as it goes, and gives its `end`. The conversation's clock is ahead by `skippedMs`. */
  play(chat: ChatInfo, action: UserAction, skippedMs: number): Promise<RunEvent>;
  stop(chat: string): void;
  /** Makes the session `to` from the first `turns` turns of `from`. */
  fork(from: string, to: string, turns: number): Promise<void>;
  /** Puts a conversation's session into the store, if an earlier process had it in memory. */
  restore(chat: string): Promise<void>;
}

interface Options {
  /** Where sessions are kept between processes. */
  folder: string;
  faultOf(thrown: unknown): Fault;
  report(chat: string, runEvent: RunEvent): void;
}

/** The conversation whose run started the code that is running now. */
export const currentChat: AsyncLocalStorage<string> = new AsyncLocalStorage();

/** Gives the module a runner like its own, which also records. */
export async function playerOf(
  { flow, options, library }: Loaded,
  { folder, faultOf, report }: Options,
): Promise<Player> {
  const { createRunner, memoryStore } = await library('agentchart');
  const { onMoves } = await library('agentchart/inspect');
  const { store, restore } = keptStore(options.store ?? memoryStore(), folder);
  const running = new Map<string, { controller: AbortController; watch?: Watch }>();
  const runner = createRunner(flow, {
    ...options,
    store,
    observers: [...(options.observers ?? []), ({ sessionId }) => running.get(sessionId)?.watch ?? {}],
  });

  /** Models are asked to stream, as they are in a chat. It gives nothing for a `wake` that finds no timer due. */
  async function perform(
    { id, userId }: ChatInfo,
    action: UserAction,
    signal: AbortSignal,
  ): Promise<Result | undefined> {
    switch (action.type) {
      case 'message':
        return await resultOf(runner.stream(action.parts, { sessionId: id, userId, state: action.state, signal }));
      case 'answer':
        return await resultOf(runner.resumeStream(id, { [action.to.id]: action.answer }, { signal }));
      case 'resume':
        return await resultOf(runner.resumeStream(id, {}, { signal }));
      case 'event':
        return await runner.send(id, action.event, { signal });
      case 'wake': {
        // A store of the module's own may hold other sessions that are due, and those are none of the page's business.
        const due = { sessionId: id, id: action.to.id, dueAt: action.to.dueAt, body: '{}', cursor: '' };
        const { results, errors } = await createRunner(flow, {
          ...runner.options,
          store: overridden(store, { listWaits: async () => [due] }),
        }).wake();
        if (errors[0]) throw errors[0].error;
        return results[0];
      }
    }
  }

  async function play(chat: ChatInfo, action: UserAction): Promise<RunEvent> {
    const { id, userId } = chat;
    const controller = new AbortController();
    const end: RunEvent = { type: 'end' };
    running.set(id, { controller });
    try {
      await restore(id);
      const session = (await runner.getSession(id)) ?? (await runner.createSession({ sessionId: id, userId }));
      const state: State = { ...session.state, ...(action.type === 'message' && action.state) };
      report(id, { type: 'start', turn: session.history.filter(startsTurn).length, state });
      const watch = recorder({ onMoves, state, faultOf, report: (runEvent) => report(id, runEvent) });
      running.set(id, { controller, watch });
      const result = await perform(chat, action, controller.signal);
      if (!result) throw new AgentError('not_pending', 'No timer of this conversation is due.');
      const { messages: _, ...rest } = result;
      end.result = rest;
    } catch (error) {
      end.fault = faultOf(error);
    }
    running.delete(id);
    const after = await runner.getSession(id).catch(() => undefined);
    const isRefusal = end.fault && 'to' in action && after?.pending.some(({ id }) => id === action.to.id);
    return { ...end, isRefusal, session: after && { pending: after.pending, state: after.state } };
  }

  return {
    runner,
    restore,
    play: (chat, action, skippedMs) => ahead(skippedMs, () => currentChat.run(chat.id, play, chat, action)),
    stop: (chat) => running.get(chat)?.controller.abort(),
    async fork(from, to, turns) {
      await restore(from);
      await runner.forkSession(from, { turns, sessionId: to });
    },
  };
}
