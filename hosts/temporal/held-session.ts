import type { AnyActorRef, AnyStateMachine, StateValue } from 'xstate';
import { AgentError, listed } from '../../core/error.ts';
import { frozen } from '../../core/json.ts';
import { isShared, type State } from '../../core/state.ts';
import type { Observer } from '../../runner/observer.ts';
import { runsOf } from '../../runner/open-session.ts';
import { type Runner, runnerOn } from '../../runner/runner.ts';
import type { Session } from '../../runner/sessions.ts';
import type { Settings } from '../../runner/settings.ts';
import { decode } from '../../sessions/format.ts';
import type { Store, StoredSession } from '../../sessions/store.ts';
import { memoryStore } from '../../sessions/stores/memory.ts';
import { live, parentOf } from '../../xstate/actors.ts';
import { bytesOf } from './protocol.ts';

/** A session on Temporal. Its `state` and `history` are as they were when the last turn ended or paused. */
export interface TemporalSession<S = State> extends Session<S> {
  /** While a turn runs: the state of each active chart, by its path. */
  states: Record<string, StateValue>;
}

/** The `deps` of code that runs in the workflow. Reading one throws, where it would silently be `undefined`. */
const NOT_HERE = new Proxy(
  {},
  {
    get(_, name) {
      if (typeof name === 'symbol' || name === 'then') return undefined;
      const problem = `On Temporal only tools, steps and callback functions have \`deps\`, so "${name}" cannot be read here`;
      throw new AgentError('invalid_definition', `${problem}. Have one of them put what you need in state.`);
    },
  },
);

/** One session and its runner, in a workflow's memory. Temporal's history makes it durable, so it takes no lease. */
export class HeldSession {
  readonly id: string;
  readonly runner: Runner;
  /** What the next run of the workflow starts from, and its size. */
  stored: StoredSession | undefined;
  bytes = 0;
  /** When the first timer or deadline of its paused runs is due. */
  dueAt: number | undefined;
  /** The `user:` and `app:` keys whose writes were dropped. The update that wrote them reports them as an error. */
  readonly dropped: string[] = [];
  readonly #memory: Store = memoryStore();
  #session: Session<unknown> | undefined;
  #root: AnyActorRef | undefined;

  constructor(id: string, flow: AnyStateMachine, settings: Pick<Settings, 'limits' | 'perform'>) {
    const store: Store = {
      ...this.#memory,
      files: undefined,
      write: ({ shared, ...change }) => {
        this.dropped.push(...(shared?.keys ?? []));
        return this.#memory.write(change).finally(() => this.#reread());
      },
      delete: () => this.#memory.delete(id).finally(() => this.#reread()),
    };
    const keepRoot: Observer = () => ({
      inspect: ({ type, actorRef }) => {
        if (type === '@xstate.actor' && !parentOf(live(actorRef))) this.#root = live(actorRef);
      },
    });
    this.id = id;
    this.runner = runnerOn(flow, { ...settings, deps: NOT_HERE, observers: [keepRoot] }, { store, leaseMs: 0 });
  }

  async restore({ data, history, journal, shared: _, ...head }: StoredSession): Promise<void> {
    await this.#memory.write({ head, expected: undefined, data, messages: frozen(history), journal });
    await this.#reread();
  }

  /** The session as it was last written. A query's handler has to be synchronous, so this does not read the store. */
  view(): TemporalSession<unknown> | undefined {
    const states = Object.fromEntries(this.#root ? activeStates(this.#root, this.#root.id) : []);
    return this.#session && { ...this.#session, ...(Object.keys(states).length && { status: 'running' }), states };
  }

  async #reread(): Promise<void> {
    this.stored = await this.#memory.read(this.id);
    this.bytes = bytesOf(JSON.stringify(this.stored ?? null));
    const due = runsOf(decode(this.stored)).flatMap(({ dueAt }) => dueAt ?? []);
    this.dueAt = due.length ? Math.min(...due) : undefined;
    const session = await this.runner.getSession(this.id);
    // The runner still holds the session during a turn's last write, and would report it as running.
    this.#session = session && this.stored && { ...session, status: this.stored.status };
  }
}

/** Refuses keys that other sessions should see: each workflow has a memory of its own. */
export function demandUnshared(keys: readonly string[], userId: string | undefined): void {
  const shared = keys.filter((key) => isShared(key, userId));
  if (!shared.length) return;
  const problem = `Sessions on Temporal share no state, so ${listed(shared)} cannot be kept`;
  throw new AgentError('invalid_state', `${problem}. Use a session key, or a tool that writes to your database.`);
}

function activeStates(actor: AnyActorRef, path: string): [string, StateValue][] {
  const { status, value, children } = actor.getSnapshot();
  if (status !== 'active' || !children) return [];
  const below = Object.values<AnyActorRef>(children).flatMap((child) => activeStates(child, `${path}/${child.id}`));
  return [[path, value], ...below];
}
