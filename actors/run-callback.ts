import type { AnyActorLogic } from 'xstate';
import { askedCaches, type Cache, isCache } from '../callbacks/cache.ts';
import { type AnyCallback, BEFORE_MODEL, type CallbackContext, type Hook } from '../callbacks/hooks.ts';
import { AgentError, revived, toAgentError } from '../core/error.ts';
import { frozenJson, isRecord } from '../core/json.ts';
import { DEFAULT_TIMEOUT_MS, MAX } from '../core/limits.ts';
import type { Part } from '../core/message.ts';
import type { ModelRequest } from '../core/model.ts';
import { partsOf, type Reply, type ReplyInput } from '../core/reply.ts';
import type { State } from '../core/state.ts';
import type { StateShape } from '../core/state-access.ts';
import { andThen, type Task } from '../core/task.ts';
import type { EffectOutput } from '../turn/place.ts';
import type { RequestEdits } from '../turn/turn.ts';
import { HookContext } from './callback-context.ts';
import { type Effect, effect, type Job, type StubCode } from './effect.ts';
import { acceptReply, type RequestInput, type RequestSettings, requestFor } from './request.ts';
import { CodeContext, type CodeInput, type CodeResult, checkCodeResult, codeInput } from './tool-context.ts';

/** Where a function stands in its hook. A saved run finds it by this, since a minifier changes its name. */
export interface CallbackPosition {
  hook: Hook;
  /** The states of the hook's functions, in order, and the index of this one. */
  functions: readonly string[];
  index: number;
}

export interface CallbackUse {
  callback: AnyCallback;
  id: string;
  position: CallbackPosition;
  stateShape?: StateShape;
  /** For the hooks of an agent. */
  settings?: RequestSettings;
}

export interface CallbackInput extends RequestInput {
  position?: CallbackPosition;
  /** What this hook adds to the callback's context. */
  facts?: object;
  /** The parts of the reply that it may replace. */
  parts?: readonly Part[];
  /** It may be a guardrail for text that is stored already. If the turn ends before it has passed, that text is withheld. */
  guards?: boolean;
}

export interface CallbackTaskInput extends CodeInput {
  agent: string;
  facts: { request?: ModelRequest; error?: AgentError };
}

interface CallbackResult extends CodeResult {
  edits?: RequestEdits;
  /** The caches that the callback asked about the request. They are functions, so on another host they come back as null. */
  caches?: Cache[];
}

type CallbackTask = Task<CallbackTaskInput, CallbackResult>;

/** The actor that runs one function of a hook. */
export type CallbackLogic = Omit<Effect<CallbackInput>, 'task'> & {
  task: CallbackTask;
  position: CallbackPosition;
  /** It sees the user's message before a model does. */
  mayGuard: boolean;
  model?: string;
};

export function isCallbackLogic(logic: object): logic is CallbackLogic {
  return 'position' in logic;
}

/** Runs one plain function of a callback list. Whatever it throws fails the run. */
export function runCallback(use: CallbackUse): CallbackLogic {
  const { position, settings } = use;
  const { hook } = position;
  const task = callbackTask(use);
  const { name } = task;
  const savesCall = BEFORE_MODEL.includes(hook);
  const startsRequest = hook === 'beforeModel' && position.index === 0;

  function outputOf({ value = null, ending, edits }: CallbackResult, input: CallbackInput): EffectOutput {
    const isEdited = startsRequest || edits !== undefined;
    if (ending)
      return { ending: { ...ending, savesCall, text: ending.text ?? (typeof value === 'string' ? value : undefined) } };
    if (hook.includes('Tool')) return { value: value ?? undefined };
    // A callback that returns the empty text of a reply with calls has only passed it on.
    if (value === null || (value === '' && input.parts?.some((part) => part.functionCall))) return { isEdited };
    const reply = replyFrom(value, name, use, input);
    return hook === 'beforeModel' && isRecord(value) && value.isCached ? { cached: reply } : { reply };
  }

  function start(job: Job<CallbackInput, EffectOutput>): void {
    const { place, input } = job;
    const { turn, path } = place;
    const returned = (result: CallbackResult): void => {
      checkCodeResult(place, result);
      const output = outputOf(result, input);
      const { writes = [], edits, caches } = result;
      place.write(writes);
      if (edits) turn.progress.edits = { ...turn.progress.edits, [path]: { ...turn.progress.edits?.[path], ...edits } };
      if (caches)
        turn.caches = (turn.caches ?? new Map()).set(path, [
          ...(turn.caches?.get(path) ?? []),
          ...caches.filter(isCache),
        ]);
      if (output.reply && savesCall) place.skipCall(name);
      if (input.guards) job.memo = undefined;
      job.done({ ...output, facts: place.facts });
    };
    const failed = (error: unknown): void =>
      job.fail(toAgentError(error, 'callback_failed', `Callback "${name}" of "${place.name}"`));
    if (startsRequest) {
      // These are for one call, and are still there if a rule skipped it.
      delete turn.progress.edits?.[path];
      turn.caches?.delete(path);
    }
    if (input.guards) job.memo = 'checking';
    job.whenReady(() => {
      const seesRequest = settings && (hook === 'beforeModel' || hook === 'onModelError');
      const facts = {
        ...input.facts,
        ...(seesRequest && { request: requestFor(place, settings, input), model: settings.model }),
      };
      job.perform(task, { ...codeInput(place), agent: place.name, facts }, returned, failed);
    });
  }

  const withCode = (code: StubCode): AnyActorLogic =>
    runCallback({ ...use, callback: (context: CallbackContext) => code(context, context.signal) });
  return {
    ...effect(start, { withCode }),
    task,
    position,
    mayGuard: savesCall && !isCache(use.callback),
    model: settings?.model,
  };
}

function replyFrom(
  value: unknown,
  name: string,
  { position: { hook }, settings }: CallbackUse,
  { parts }: CallbackInput,
): Reply {
  const takesCalls = hook.includes('Model');
  if (typeof value !== 'string' && !(takesCalls && typeof value === 'object')) {
    const expected = takesCalls ? 'a string, { text, calls }' : 'a string';
    throw new AgentError(
      'callback_failed',
      `Callback "${name}" returned a ${typeof value}. In ${hook}, return ${expected} or nothing.`,
    );
  }
  return acceptReply(partsOf(value as ReplyInput, parts), settings ?? {});
}

function callbackTask({ callback, id, position, stateShape }: CallbackUse): CallbackTask {
  const name = position.functions[position.index] ?? position.hook;
  const run: CallbackTask['run'] = (input, call) => {
    const code = new CodeContext(input, call, stateShape, { rule: name });
    const { request, error } = input.facts;
    const caches: Cache[] = [];
    const editable = request && { ...request, contents: request.contents.slice() };
    if (editable) askedCaches.set(editable, caches).set(editable.contents, caches);
    const context = Object.assign(
      new HookContext(code, input),
      input.facts,
      editable && { request: editable },
      error && { error: revived(error) },
    );
    return andThen(callback(context as never), (value) => ({
      ...code.result(value, `What callback "${name}" returned`),
      edits: request && editable && editsOf(request, editable),
      caches: caches.length ? caches : undefined,
    }));
  };
  return { kind: 'callback', id, name, timeoutMs: DEFAULT_TIMEOUT_MS, run };
}

function editsOf(before: ModelRequest, after: ModelRequest): RequestEdits | undefined {
  if (!Array.isArray(after.contents) || !after.contents.length) {
    throw new AgentError('callback_failed', '`request.contents` has to stay a list of at least one message.');
  }
  const sameContents =
    before.contents.length === after.contents.length &&
    before.contents.every((content, at) => content === after.contents[at]);
  const [old, now]: [State, State] = [{ ...before }, { ...after }];
  const changed = Object.keys({ ...old, ...now }).filter((key) =>
    key === 'contents' ? !sameContents : now[key] !== old[key],
  );
  if (!changed.length) return undefined;
  const edits = Object.fromEntries(changed.map((key) => [key, now[key] ?? null]));
  return frozenJson(edits, { what: 'The edited request', code: 'callback_failed', maxSize: MAX.messageSize });
}
