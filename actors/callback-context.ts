import type { CallbackContext } from '../callbacks/hooks.ts';
import type { State } from '../core/state.ts';
import type { CodeContext, CodeInput } from './tool-context.ts';

/** What a callback of any hook is given. It collects the callback's writes and its ending in `code`. */
export class HookContext implements CallbackContext {
  /** These two are made when they are first read. They are own properties, so that `{ ...context }` keeps them. */
  static readonly #lazy = {
    state: {
      enumerable: true,
      get(this: HookContext): State {
        this.#watched ??= watched(this.#state, this.#code.read);
        return this.#watched;
      },
    },
    signal: {
      enumerable: true,
      get(this: HookContext): AbortSignal {
        return this.#code.signal;
      },
    },
  };

  readonly agent: string;
  readonly deps: CallbackContext['deps'];
  readonly userText: string;
  readonly message: string;
  readonly sessionId: string;
  readonly userId: string | undefined;
  readonly set: CallbackContext['set'];
  readonly update: CallbackContext['update'];
  readonly add: CallbackContext['add'];
  readonly append: CallbackContext['append'];
  readonly end: CallbackContext['end'];
  declare readonly state: State;
  declare readonly signal: AbortSignal;
  readonly #code: CodeContext;
  readonly #state: State;
  #watched: State | undefined;

  constructor(code: CodeContext, { agent, state }: CodeInput & { agent: string }) {
    this.agent = agent;
    this.deps = code.deps;
    this.userText = code.userText;
    this.message = code.message;
    this.sessionId = code.sessionId;
    this.userId = code.userId;
    this.set = code.state.set;
    this.update = code.state.update;
    this.add = code.state.add;
    this.append = code.state.append;
    this.end = code.end;
    this.#code = code;
    this.#state = state;
    Object.defineProperties(this, HookContext.#lazy);
  }

  readonly block: CallbackContext['block'] = (reply) => this.#code.end('run', { reply }, 'blocked');
}

/** For each watched state, the keys that have been read. */
const reads = new WeakMap<object, Set<string>>();

const NOTING_UNSET_KEYS: object = new Proxy(Object.prototype, {
  get(target, key, receiver) {
    if (typeof key === 'string') reads.get(receiver)?.add(key);
    return Reflect.get(target, key, receiver);
  },
});

/**
 * The state as an object that notes the keys that are read, so that a `set` made from one can conflict. A proxy could
 * not be cloned, so each key has a getter, and only the prototype is a proxy, for the keys that are not set.
 */
function watched(state: State, read: Set<string>): State {
  const getters = Object.keys(state).map((key) => [key, { enumerable: true, get: () => read.add(key) && state[key] }]);
  const view = Object.freeze(Object.create(NOTING_UNSET_KEYS, Object.fromEntries(getters)));
  reads.set(view, read);
  return view;
}
