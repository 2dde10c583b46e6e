import { demandScope } from '../callbacks/rule.ts';
import { AgentError } from '../core/error.ts';
import type { Files } from '../core/files.ts';
import { frozenJson, isRecord } from '../core/json.ts';
import type { Part } from '../core/message.ts';
import type { Source } from '../core/model.ts';
import { type Ending, type Scope, widerScope } from '../core/outcome.ts';
import type { State, Write } from '../core/state.ts';
import { draftOf, type StateAccess, type StateShape } from '../core/state-access.ts';
import type { Deps, TaskHandle } from '../core/task.ts';
import type { ToolContext } from '../tools/tool.ts';
import { askedOf, type Place } from '../turn/place.ts';
import { NO_DEPS } from '../turn/turn.ts';

/** What every tool, step and callback is given. */
export interface CodeInput {
  state: State;
  userText: string;
  delegated?: string;
  sessionId: string;
  userId: string | undefined;
  /** The user's message, if it is more than its text. */
  parts?: readonly Part[];
  callId?: string;
  waitId?: string;
}

/** What a tool, step or callback did. */
export interface CodeResult {
  value?: unknown;
  writes?: readonly Write[];
  attachments?: readonly Part[];
  sources?: readonly Source[];
  ending?: Ending;
}

export function codeInput({ branch, turn, delegated }: Place): CodeInput {
  const parts = turn.journal.root.messages[0]?.parts ?? [];
  return {
    parts: parts.length > 1 || parts[0]?.text !== turn.progress.userText ? parts : undefined,
    state: branch.state,
    userText: turn.progress.userText,
    delegated,
    sessionId: turn.sessionId,
    userId: turn.userId,
  };
}

/** The context of users' code. It only collects what the code asks for; `result` hands that over if the code succeeds. */
export class CodeContext implements ToolContext {
  /** The signal is made when it is first read. It is an own property, so that `{ ...context }` keeps it. */
  static readonly #signal = {
    enumerable: true,
    get(this: CodeContext): AbortSignal {
      return this.#call.signal;
    },
  };

  readonly userText: string;
  readonly message: string;
  readonly sessionId: string;
  readonly userId: string | undefined;
  readonly callId: string;
  readonly waitId: string;
  readonly parts: readonly Part[];
  readonly deps: Deps;
  readonly files: Files;
  readonly state: StateAccess;
  declare readonly signal: AbortSignal;
  /** The state keys that the code has looked at. */
  readonly read: Set<string> = new Set();
  readonly #call: TaskHandle;
  readonly #by: Ending['by'];
  readonly #writes: Write[] = [];
  #attachments: Part[] | undefined;
  #sources: Source[] | undefined;
  #ending: Ending | undefined;

  constructor(input: CodeInput, call: TaskHandle, shape: StateShape | undefined, by: Ending['by']) {
    this.userText = input.userText;
    this.message = askedOf(input);
    this.sessionId = input.sessionId;
    this.userId = input.userId;
    this.callId = input.callId ?? '';
    this.waitId = input.waitId ?? '';
    this.parts = input.parts ?? [{ text: input.userText }];
    this.deps = call.deps ?? NO_DEPS;
    this.files = call.files ?? NO_FILES;
    this.state = draftOf(input.state, this.#writes, this.read, shape);
    this.#call = call;
    Object.defineProperty(this, 'signal', CodeContext.#signal);
    this.#by = by;
  }

  readonly end = (
    scope: Scope,
    { reply }: { reply?: string } = {},
    status: Ending['status'] = 'finished',
  ): undefined => {
    this.#ending = { status, scope, text: reply, by: this.#by, isReply: reply !== undefined };
  };

  readonly attach = (part: Part): void => {
    this.#attachments = [...(this.#attachments ?? []), part];
  };

  readonly cite = (source: Source): void => {
    const { url, id, title, snippet }: Source = isRecord(source) ? source : {};
    if (!(url || id || title) || [url, id, title, snippet].some((field) => typeof (field ?? '') !== 'string')) {
      throw new AgentError('invalid_input', 'A source is an object with a `url`, an `id` or a `title`, as strings.');
    }
    this.#sources ??= [];
    this.#sources.push({ ...source });
  };

  readonly progress = (given: unknown): void => {
    const data = frozenJson(given, { what: 'The progress', code: 'limit_exceeded', convert: true });
    this.#call.report?.({ tool: this.#by.tool ?? '', ...(this.callId && { callId: this.callId }), data });
  };

  get writes(): Write[] {
    return this.#writes.slice();
  }

  /** What a user's function has returned. If it is a generator, what it yields is progress, and the last of that is its result. */
  drained(returned: unknown): unknown {
    if (!isGenerator(returned)) return returned;
    const drain = async (): Promise<unknown> => {
      let last: unknown;
      for (let step = await returned.next(); ; step = await returned.next()) {
        if (step.done) return step.value ?? last;
        last = step.value;
        this.progress(last);
        if (this.signal.aborted) await returned.throw(this.signal.reason);
      }
    };
    return drain();
  }

  /** `value` is converted as `JSON.stringify` would, and maps and sets keep their contents. */
  result(value: unknown, what: string, ends?: Scope): CodeResult {
    const rules = { what, code: 'limit_exceeded', convert: true } as const;
    return {
      value: frozenJson(value, rules),
      writes: this.writes,
      attachments: frozenJson(this.#attachments, rules),
      sources: frozenJson(this.#sources, rules),
      ending: this.#ending
        ? { ...this.#ending, scope: widerScope(ends, this.#ending.scope) }
        : ends && { status: 'finished', scope: ends, by: this.#by },
    };
  }
}

const noFiles = (): never => {
  throw new AgentError('invalid_input', 'This host keeps no files.');
};
const NO_FILES: Files = { save: noFiles, load: noFiles, list: noFiles };

function isGenerator(value: unknown): value is Generator | AsyncGenerator {
  return (
    typeof value === 'object' &&
    value !== null &&
    Symbol.toStringTag in value &&
    /Generator$/.test(String(value[Symbol.toStringTag]))
  );
}

/** Writes that say what made them. */
export function marked(writes: readonly Write[] | undefined, madeBy: Write['madeBy']): Write[] {
  return (writes ?? []).map((write) => ({ ...write, madeBy }));
}

/** Refuses an ending that has nothing to end, and writes that break a schema further out. */
export function checkCodeResult(place: Place, { ending, writes }: CodeResult): void {
  if (writes) place.check(writes);
  if (!ending) return;
  const by = ending.by.tool ?? ending.by.rule ?? place.name;
  demandScope(ending.scope, `"${by}"`);
  place.reach(ending.scope, by);
}
