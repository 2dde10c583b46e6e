import {
  ApplicationFailure,
  allHandlersFinished,
  CancellationScope,
  currentUpdateInfo,
  defineQuery,
  defineSignal,
  defineUpdate,
  log,
  setHandler,
  upsertSearchAttributes,
  workflowInfo,
} from '@temporalio/workflow';
import { AgentError, toAgentError } from '../../core/error.ts';
import type { HeldSession } from './held-session.ts';
import { hasRoom } from './perform.ts';
import {
  bytesOf,
  CANCEL,
  CONTINUING,
  INBOX,
  inboxTag,
  MAX_PAYLOAD,
  type Page,
  pageOf,
  REFUSED,
  SESSION,
  SIGNALS,
  toThrown,
  type Updates,
} from './protocol.ts';
import { applyUpdate, UPDATES } from './updates.ts';

/** Answers a session's updates, signals and query, and adds the id of each request to `handled`. */
export class Requests {
  readonly #session: HeldSession;
  readonly #handled: string[];
  readonly #hasInbox: boolean;
  readonly #turns = new Map<string, AbortController>();
  #running = 0;

  constructor(session: HeldSession, handled: string[], hasInbox: boolean) {
    this.#session = session;
    this.#handled = handled;
    this.#hasInbox = hasInbox;
    setHandler(defineQuery<Page, [number?]>(SESSION), (offset) =>
      pageOf(JSON.stringify(session.view() ?? null), offset),
    );
    setHandler(defineSignal<[string]>(CANCEL), (id) => this.#turnOf(id).abort());
    for (const name of SIGNALS) {
      setHandler(defineSignal<[unknown]>(name), async (given) => {
        await this.unawaited(name, given, `signal ${handled.length}`);
      });
    }
    for (const name of UPDATES) {
      const handle = (given: unknown): Promise<unknown> =>
        this.#apply(name, given, currentUpdateId()).catch((error) => Promise.reject(refusal(error)));
      const validator = (_: unknown): void => admit(session, name, handled, this.areDone);
      setHandler(defineUpdate<unknown, [unknown]>(name), handle, { validator });
    }
  }

  get areDone(): boolean {
    return this.#running === 0 && allHandlersFinished();
  }

  /** Handles a signal or a timer, and gives whether it succeeded. No caller waits for it, so a failure is logged. */
  unawaited(name: keyof Updates, given: unknown, id: string): Promise<boolean> {
    return this.#apply(name, given, id).then(
      () => true,
      ({ code, message }: AgentError) => {
        log.warn(`agentchart could not go on after ${id}.`, { code, reason: message });
        return false;
      },
    );
  }

  cancelAll(): void {
    for (const turn of this.#turns.values()) turn.abort();
  }

  async #apply(name: keyof Updates, given: unknown, id: string): Promise<unknown> {
    this.#handled.push(id);
    this.#running++;
    try {
      // Only the turn's signal cancels its activities, so that the charts hear of it first.
      const { signal } = this.#turnOf(id);
      return await CancellationScope.nonCancellable(() => applyUpdate(this.#session, name, given, signal));
    } catch (error) {
      throw toAgentError(error, 'invalid_input', `The update "${name}"`);
    } finally {
      this.#turns.delete(id);
      this.#running--;
      if (this.#hasInbox) indexWaits(this.#session);
    }
  }

  /** The controller that cancels a request's turn. It is made by whichever comes first: the request or its cancellation. */
  #turnOf(id: string): AbortController {
    const turn = this.#turns.get(id) ?? new AbortController();
    this.#turns.set(id, turn);
    return turn;
  }
}

/** Only an update's handler and its validator may call this. */
function currentUpdateId(): string {
  return currentUpdateInfo()?.id as string;
}

/** Tells Temporal's index whose inboxes the session is in, if that has changed. */
function indexWaits(session: HeldSession): void {
  const key = { name: INBOX, type: 'KEYWORD_LIST' } as const;
  const pending = session.view()?.pending ?? [];
  const tags = [...new Set(pending.flatMap(({ answeredBy }) => [inboxTag(), inboxTag(answeredBy)]))].sort();
  if (`${tags}` !== `${workflowInfo().typedSearchAttributes.get(key) ?? []}`)
    upsertSearchAttributes([{ key, value: tags.length ? tags : null }]);
}

/** The validator of every update. An update that it refuses leaves nothing in the workflow's history. */
function admit({ id, bytes }: HeldSession, update: string, handled: readonly string[], isQuiet: boolean): void {
  if (handled.includes(currentUpdateId())) {
    throw refusal(new AgentError('invalid_input', `Session "${id}" has had this update already. See getSession.`));
  }
  if (bytes <= MAX_PAYLOAD) {
    // The workflow can continue as new only between updates, so overlapping ones have to wait.
    if (workflowInfo().continueAsNewSuggested && !isQuiet)
      throw ApplicationFailure.retryable('The session is about to continue as new. Send this again.', CONTINUING);
  } else if (update === 'run' || (update !== 'deleteSession' && !hasRoom(1))) {
    const problem = `Session "${id}" is ${bytes} bytes of JSON, and the limit on Temporal is ${MAX_PAYLOAD}`;
    const advice = 'Read it with getSession, and pass what is still needed to createSession';
    throw refusal(new AgentError('limit_exceeded', `${problem}. ${advice}.`));
  }
}

/** An error as the failure of an update. Throwing any other class of error would fail the whole workflow task. */
function refusal(error: AgentError): ApplicationFailure {
  const thrown = toThrown(error);
  const fits = bytesOf(JSON.stringify(thrown)) <= MAX_PAYLOAD;
  const details = fits ? thrown : { ...error.toJSON(), message: error.message.slice(0, 10_000) };
  // Temporal's codecs encrypt details but not messages.
  return Object.assign(ApplicationFailure.nonRetryable(error.code, REFUSED, details), { stack: '' });
}
