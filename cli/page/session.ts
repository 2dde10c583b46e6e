import type { Answer, Pending } from 'agentchart';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Entry, TurnRequest } from '../dev/protocol.ts';
import { playTurn } from './api.ts';

/** All that has happened in a session: what the server reported, and what the user did. */
export type Log = readonly (Entry | { type: 'message' | 'answer'; text: string; to?: Pending })[];

/** One chat with a module. */
export interface Session {
  log: Log;
  isBusy: boolean;
  pending: Pending[];
  send(message: string): void;
  /** `text` is how the chat shows the answer. */
  answer(to: Pending, answer: Answer, text: string): void;
  stop(): void;
}

/** A new session, whose running turn is cancelled when the component goes. */
export function useSession(module: string): Session {
  const [sessionId] = useState(() => crypto.randomUUID());
  const [log, setLog] = useState<Log>([]);
  const [isBusy, setBusy] = useState(false);
  const controller = useRef<AbortController>(undefined);
  const stop = (): void => controller.current?.abort();
  useEffect(() => () => controller.current?.abort(), []);

  async function play(first: Log[number], request: TurnRequest): Promise<void> {
    const add = (entries: Log): void => setLog((before) => [...before, ...entries]);
    controller.current = new AbortController();
    const { signal } = controller.current;
    add([first]);
    setBusy(true);
    try {
      for await (const entries of playTurn(request, signal)) add(entries);
    } catch (error) {
      const message = signal.aborted ? 'Stopped.' : (error as Error).message;
      add([{ type: 'failure', code: signal.aborted ? 'cancelled' : 'error', message }]);
    }
    setBusy(false);
  }

  // A refused answer leaves the run waiting as it was.
  const latest = log.findLast(
    (entry) =>
      entry.type === 'result' ||
      entry.type === 'message' ||
      (entry.type === 'failure' && entry.code !== 'invalid_answer'),
  );
  return {
    log,
    isBusy,
    pending: latest?.type === 'result' ? latest.result.pending : [],
    send: (message) => void play({ type: 'message', text: message }, { module, sessionId, message }),
    answer: (to, answer, text) =>
      void play({ type: 'answer', text, to }, { module, sessionId, answers: { [to.id]: answer } }),
    stop,
  };
}
