import type { AnyActorLogic } from 'xstate';
import type { Cache } from '../callbacks/cache.ts';
import { objectingRules } from '../callbacks/guardrails.ts';
import { replyKey } from '../core/digest.ts';
import { type AgentError, type ErrorDetails, toAgentError } from '../core/error.ts';
import { frozenJson } from '../core/json.ts';
import { frozenParts } from '../core/message.ts';
import type { ModelRequest, ModelResponse } from '../core/model.ts';
import { saveImages } from '../turn/files.ts';
import type { EffectOutput, UnfinishedReply } from '../turn/place.ts';
import { isThirdRepeat } from '../turn/repeats.ts';
import type { SuspectParts } from '../turn/shedding.ts';
import type { CallOutcome } from './call-record.ts';
import { type Effect, effect, Job, type StubCode } from './effect.ts';
import {
  type CallPurpose,
  faultOf,
  ModelAttempt,
  type ModelTask,
  type ModelUse,
  modelTask,
  type Retry,
  stubModel,
} from './model-attempt.ts';
import { hasMoreToShed, mayBeHistory, rememberShed, shedFrom } from './refused-history.ts';
import { acceptReply, REPLY, type RequestInput, type RequestSettings, requestFor } from './request.ts';

export interface ModelInput extends RequestInput {
  /** How many attempts at this call have failed. */
  failures: number;
  toolsOff?: boolean;
  /** Which try at leaving something out this is, counting from 1, and the error that led to it. */
  shedding?: { nth: number; reason: string; unsure?: boolean };
  /** The start of the reply, and whether the chart would ask for more once again. */
  unfinished?: UnfinishedReply;
  mayContinue?: boolean;
}

/** What an agent does with its model's replies besides using them. */
export interface ReplyUse {
  /** The caches that are listed in `beforeModel`. Absent if that has no function, so that none can be wrapped in one. */
  caches?: readonly Cache[];
  /** A rule may redact or block a reply. */
  hasOutputRules: boolean;
  /** The tools whose calls may be repeated for ever. */
  mayPoll: ReadonlySet<string>;
  /** The reply is a router's choice, which is not stored as a message. */
  isChoice?: boolean;
}

/** Asks the model for the agent's next reply. Fails with an `AgentError` that says whether and how to try again. */
export function callModel(use: ModelUse, settings: RequestSettings, replies: ReplyUse): Effect<ModelInput> {
  const task = replies.caches ? remembering(modelTask(use), settings, replies) : modelTask(use);
  const withCode = (code: StubCode): AnyActorLogic =>
    callModel({ ...use, model: stubModel(use.model, code) }, settings, replies);

  const plan: ReplyPlan = { task, retry: use.retry, settings, replies };
  const start = (job: Job<ModelInput, EffectOutput>): void => {
    if (!job.input.unfinished) job.place.shown = '';
    streamTo(job, settings);
    new ModelAttempt(job, new ReplyCall(job, plan)).start();
  };
  return effect(start, { task, withCode });
}

interface ReplyPlan extends Pick<CallPurpose, 'task' | 'retry'> {
  settings: RequestSettings;
  replies: ReplyUse;
}

/** One call for an agent's reply: what is sent, and what the chart is told of the response. */
class ReplyCall implements CallPurpose {
  readonly task: ModelTask;
  readonly retry: Retry;
  readonly #job: Job<ModelInput, EffectOutput>;
  readonly #plan: ReplyPlan;
  #offered: ModelRequest['tools'];
  #leftOut: SuspectParts | undefined;

  constructor(job: Job<ModelInput, EffectOutput>, plan: ReplyPlan) {
    this.task = plan.task;
    this.retry = plan.retry;
    this.#job = job;
    this.#plan = plan;
    this.#offered = plan.settings.tools;
  }

  request(): ModelRequest {
    const { place, input } = this.#job;
    const { settings } = this.#plan;
    const request = requestFor(place, settings, input);
    this.#offered = request.tools;
    if (input.shedding) this.#leftOut = shedFrom(request, place, settings, input.shedding.nth);
    if (input.unfinished) request.continuation = input.unfinished.continuation;
    return input.toolsOff ? { ...request, tools: [], toolsOff: request.tools } : request;
  }

  accepts({ continuation, finish = 'complete' }: ModelResponse): boolean {
    return continuation !== undefined || (this.#job.input.unfinished !== undefined && finish === 'complete');
  }

  explain(error: AgentError, response: ModelResponse | undefined): ErrorDetails {
    const { place, input } = this.#job;
    const isSuspect =
      mayBeHistory(error, response, place.turn) && hasMoreToShed(place, this.#plan.settings, input.shedding?.nth ?? 0);
    return isSuspect ? { suspectsHistory: true } : {};
  }

  onResponse(response: ModelResponse): [CallOutcome, () => void] {
    const job = this.#job;
    const { place, input } = job;
    const { settings, replies } = this.#plan;
    const { continuation, metadata } = response;
    const parts = input.unfinished ? [...input.unfinished.parts, ...response.parts] : response.parts;
    if (continuation !== undefined) {
      if (!input.mayContinue) throw faultOf({ ...response, finish: 'truncated' }, this.task.name);
      return [
        { gave: 'answer' },
        () => this.#done(response, { unfinished: frozenJson({ parts, continuation }, REPLY) }),
      ];
    }
    const reply = acceptReply(parts, settings);
    if (metadata) reply.metadata = frozenJson(metadata, REPLY);
    const output: EffectOutput = { reply };
    if (this.#offered !== settings.tools) output.offered = this.#offered.map(({ name }) => name);
    if (reply.calls.length && isThirdRepeat(place, reply.calls, replies.mayPoll)) output.repeats = true;
    delete place.turn.progress.edits?.[place.path];
    const outcome: CallOutcome = {
      gave: reply.calls.length ? 'calls' : reply.problem ? 'invalid' : 'answer',
      reply: place.turn.sessionId && replyKey(reply.parts),
      text: replies.isChoice ? reply.text : undefined,
    };
    const done = (): void => this.#done(response, output);
    if (!reply.parts.some((part) => part.inlineData)) return [outcome, done];
    const saveFirst = (): unknown =>
      saveImages(place, reply.parts).then(
        () => job.attempt(done, undefined),
        (error) => job.fail(error),
      );
    return [outcome, saveFirst];
  }

  #done({ sources }: ModelResponse, output: EffectOutput): void {
    const { place, input } = this.#job;
    const { shedding } = input;
    if (this.#leftOut && shedding)
      rememberShed(place, {
        model: this.task.name,
        ...this.#leftOut,
        reason: shedding.reason,
        unsure: shedding.unsure,
      });
    if (sources) place.cite(frozenJson(sources, REPLY));
    output.facts = place.facts;
    this.#job.done(output);
  }
}

/** Passes a reply on to a caller that streams, as far as the checks that it has yet to meet allow. */
function streamTo(job: Job<ModelInput>, settings: RequestSettings): void {
  const { place } = job;
  const filter = place.turn.host.streams && !place.muted ? settings.filter(place) : undefined;
  // A filter has no memory of the start of a continued reply.
  if (!filter || (filter !== 'unchecked' && job.input.unfinished)) return;
  const onText: Job['onText'] = (piece, thought) => {
    if (job.ended || (thought && filter !== 'unchecked')) return;
    const text = filter === 'unchecked' ? piece : filter.push(piece);
    if (!text) return;
    if (!thought) place.shown += text;
    place.emit({ type: thought ? 'thought-delta' : 'text-delta', text });
  };
  const onAbandoned: Job['onAbandoned'] = (_, reason) => {
    if (reason?.code === 'cancelled' && place.shown)
      place.say({ role: 'model', parts: frozenParts(place.shown), author: place.name, stopped: true });
  };
  job.onText = onText;
  job.onAbandoned = onAbandoned;
}

/**
 * A task that gives each usable reply to the agent's caches. It keeps back one that a rule is going to redact or block,
 * one that calls a tool that was not offered, and one that `repeatsItself` is going to decline.
 */
function remembering(
  task: ModelTask,
  { schema }: RequestSettings,
  { caches: listed = [], hasOutputRules, mayPoll }: ReplyUse,
): ModelTask {
  const run: ModelTask['run'] = async (request, call) => {
    const response = await task.run(request, call);
    const place = call instanceof Job ? call.place : undefined;
    const caches = new Set([...listed, ...(place?.turn.caches?.get(place.path) ?? [])]);
    // On another host there is no chart to ask, so an agent with output rules keeps nothing.
    if (
      !caches.size ||
      (!place && hasOutputRules) ||
      response.continuation ||
      request.continuation ||
      faultOf(response, task.name)
    )
      return response;
    const reply = acceptReply(response.parts, { schema });
    if (
      reply.problem ||
      (place && reply.calls.length > 0 && isThirdRepeat(place, reply.calls, mayPoll)) ||
      reply.calls.some((one) => !request.tools.some(({ name }) => name === one.name)) ||
      (place &&
        objectingRules(
          place.actor.getSnapshot().machine,
          ['afterModel', 'afterAgent'],
          { ...place.facts, reply },
          'reply',
        ).length)
    )
      return response;
    await Promise.all([...caches].map((cache) => cache.remember(request, task.name, response.parts))).catch((error) => {
      throw toAgentError(error, 'callback_failed', 'Saving to the cache');
    });
    return response;
  };
  return { ...task, run };
}
