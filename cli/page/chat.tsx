import type { Part } from 'agentchart';
import type { JSX } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { messageOf } from '../../core/error.ts';
import { isOwned } from '../../core/outcome.ts';
import type { ChatInfo, UserAction } from '../dev/protocol.ts';
import { addressOfFile, command } from './api.ts';
import { Composer } from './composer.tsx';
import { objectFrom } from './form-values.ts';
import { typedText } from './format.ts';
import { ignoreRepeat } from './keys.ts';
import type { Story } from './story.ts';
import type { StoryTurn } from './turn.ts';
import { type TurnActions, TurnView } from './turn-view.tsx';
import { useRemembered } from './use-remembered.ts';
import { Wait } from './wait.tsx';

interface Props extends Pick<TurnActions, 'inspect' | 'openChat'> {
  module: string;
  chat: string;
  /** Absent until the first message. */
  info: ChatInfo | undefined;
  story: Story;
  /** A run is about to begin. */
  onRun(): void;
}

/** The conversation, its open waits, and the field to write in. */
export function Chat({ module, chat, info, story, inspect, openChat, onRun }: Props): JSX.Element {
  const { turns, pending, isBusy } = story;
  const latest = turns.at(-1);
  const [userId, setUserId] = useRemembered(`user ${module}`);
  const [typedState, setTypedState] = useRemembered(`state ${module}`);
  const [problem, setProblem] = useState('');
  const scroller = useRef<HTMLDivElement>(null);
  const field = useRef<HTMLTextAreaElement>(null);
  // The length of the log when a request was sent. A second one is a repeat until the server has acted on the first.
  const askedAt = useRef<number>(undefined);
  const scroll = useRef({ isAtEnd: true, top: 0 });
  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element) return;
    // The event for a scroll comes a frame late, so the position itself is checked.
    if (element.scrollTop < Math.min(scroll.current.top, element.scrollHeight - element.clientHeight) - 2)
      scroll.current.isAtEnd = false;
    if (scroll.current.isAtEnd) element.scrollTop = element.scrollHeight;
    scroll.current.top = element.scrollTop;
  });
  const waits = pending.filter(({ id }) => !isBusy || id === latest?.answering || !story.answered.has(id));
  // biome-ignore lint/correctness/useExhaustiveDependencies: the focus has to move when a form that had it goes
  useLayoutEffect(() => {
    if (document.activeElement === document.body) field.current?.focus();
  }, [waits.map(({ id }) => id).join()]);

  /** Gives whether the server took it. */
  async function ask(request: () => Promise<unknown>): Promise<boolean> {
    if (askedAt.current === story.log.length) return false;
    askedAt.current = story.log.length;
    setProblem('');
    scroll.current = { isAtEnd: true, top: 0 };
    onRun();
    try {
      await request();
      return true;
    } catch (fault) {
      setProblem(messageOf(fault));
      return false;
    } finally {
      askedAt.current = undefined;
    }
  }
  const play = (action: UserAction): Promise<unknown> =>
    command(module, 'play', { chat, userId: userId.trim(), action });
  const send = (parts: Part[]): Promise<boolean> =>
    ask(() => play({ type: 'message', parts, state: info ? undefined : objectFrom(typedState, 'The starting state') }));
  const rerun = (turn: StoryTurn, parts: Part[]): void =>
    void ask(async () => {
      const copy = crypto.randomUUID();
      const original = { chat, message: typedText(turn.message.parts), outcome: turn.outcome };
      const action = { ...turn.message, parts, original };
      await command(module, 'rerun', { chat: copy, from: chat, index: turn.index, action });
      openChat(copy);
    });

  const actions: TurnActions = { rerun, inspect, openChat, addressOf: (file) => addressOfFile(module, chat, file) };
  // biome-ignore lint/correctness/useExhaustiveDependencies: earlier turns never change
  const earlier = useMemo(
    () => turns.slice(0, -1).map((turn) => <TurnView key={turn.index} turn={turn} isOver actions={actions} />),
    [story, turns.length],
  );
  const declined = pending.flatMap((wait) => ('tool' in wait && !isOwned(wait) ? wait.tool : []));
  return (
    <section class="chat" aria-label="Chat" onClickCapture={ignoreRepeat}>
      <div
        class="bubbles"
        role="log"
        ref={scroller}
        onScroll={({ currentTarget: { scrollTop, scrollHeight, clientHeight } }) => {
          if (scrollHeight - scrollTop - clientHeight < 4) scroll.current = { isAtEnd: true, top: scrollTop };
        }}
      >
        {!latest && (
          <div class="setup">
            <p class="hint">Send a message, and watch its path through the chart.</p>
            <label class="field">
              <span>
                User<small>optional</small>
              </span>
              <input aria-label="User" value={userId} onInput={(event) => setUserId(event.currentTarget.value)} />
            </label>
            <label class="field">
              <span>
                Starting state<small>optional, JSON</small>
              </span>
              <textarea
                class="code"
                aria-label="Starting state"
                placeholder='{ "plan": "pro" }'
                spellcheck={false}
                value={typedState}
                onInput={(event) => setTypedState(event.currentTarget.value)}
              />
            </label>
          </div>
        )}
        {latest && info?.userId && <p class="divider">As user {info.userId}</p>}
        {earlier}
        {latest && <TurnView key={latest.index} turn={latest} isOver={!isBusy} actions={actions} />}
        {!isBusy && latest?.end?.fault?.code === 'interrupted' && (
          <button type="button" class="continue" onClick={() => ask(() => play({ type: 'resume' }))}>
            Continue the run
          </button>
        )}
        {waits.map((wait, index) => (
          <Wait
            key={`${wait.id} ${waits.slice(0, index).filter(({ id }) => id === wait.id).length}`}
            pending={wait}
            refusal={latest?.refusal?.wait === wait.id ? latest.refusal.fault : undefined}
            skippedMs={story.skippedMs}
            act={(action) => !isBusy && ask(() => play(action))}
          />
        ))}
        {isBusy && <p class="working" role="img" aria-label="Running" />}
      </div>
      {problem && (
        <p class="refusal" role="alert">
          {problem}
        </p>
      )}
      <Composer
        field={field}
        isBusy={isBusy}
        warning={declined.length ? `Sending a message declines ${declined.join(', ')}.` : undefined}
        send={send}
        stop={() => command(module, 'stop', { chat }).catch(({ message }) => setProblem(message))}
        complain={setProblem}
      />
    </section>
  );
}
