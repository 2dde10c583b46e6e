import { AgentError, type ErrorCode, type ErrorDetails, toAgentError } from '../core/error.ts';
import { isRecord } from '../core/json.ts';
import { textOf } from '../core/message.ts';
import type { Model, ModelRequest, ModelResponse } from '../core/model.ts';
import { partsOf, type ReplyInput } from '../core/reply.ts';
import type { Task } from '../core/task.ts';
import { type Gate, type GatePass, gateOf, spreadOf } from '../models/gate.ts';
import type { Place } from '../turn/place.ts';
import { costOf } from '../turn/usage.ts';
import { type CallOutcome, recordCall } from './call-record.ts';
import type { Job, StubCode } from './effect.ts';

// One attempt at a model call, for a reply or for a summary. Retries are states of the chart.

export interface Retry {
  /** In all, the first included. Default 3. */
  attempts: number;
  /** The first wait, which then doubles, with jitter. The server's own delay comes first. Default 500. */
  delayMs: number;
  /** The longest wait. If the server asks for more, the call fails at once. Default 60,000. */
  maxDelayMs: number;
}

export interface ModelUse {
  model: Model;
  id: string;
  timeoutMs: number;
  retry: Retry;
}

export type ModelTask = Task<ModelRequest, ModelResponse> & { gate: Gate };

export function modelTask({ model, id, timeoutMs }: ModelUse): ModelTask {
  const { name, provider, price } = model;
  const gate = gateOf(model);
  return {
    kind: 'model',
    id,
    name,
    provider,
    price,
    timeoutMs,
    gate,
    run: (request, call) => model.generate(request, call),
  };
}

/** A model that answers with what a stub gives: a string, `{ text, calls }` or a model's whole response. */
export function stubModel({ name }: Model, code: StubCode): Model {
  return {
    name,
    async generate(request, { signal }) {
      const reply = (await code(request, signal)) as ReplyInput;
      return isRecord(reply) && 'parts' in reply ? reply : { parts: partsOf(reply ?? {}) };
    },
  };
}

/** What a model is called for: a reply, or a summary. */
export interface CallPurpose {
  readonly task: ModelTask;
  readonly retry: Retry;
  request(): ModelRequest;
  /** Whether a response that is not `complete` can be used all the same. */
  accepts?(response: ModelResponse): boolean;
  /** Gives what the response has turned out to be, for the turn's record, and the function that goes on with it. */
  onResponse(response: ModelResponse): [CallOutcome, () => void];
  /** Adds to the details of a failure. `response` is present if the provider gave one. */
  explain?(error: AgentError, response: ModelResponse | undefined): ErrorDetails;
}

/** The one place where a model is called. It keeps to the budget, counts, and lets only a usable response through. */
export class ModelAttempt {
  readonly #job: Job<{ failures: number }>;
  readonly #purpose: CallPurpose;
  readonly #shownBefore: string;
  #isReserved = false;
  #pass: GatePass | undefined;

  /** The job's input says how many attempts at this call have failed. */
  constructor(job: Job<{ failures: number }>, purpose: CallPurpose) {
    this.#job = job;
    this.#purpose = purpose;
    this.#shownBefore = job.place.shown;
  }

  start(): void {
    const { turn, name } = this.#job.place;
    const { task } = this.#purpose;
    // The call is counted now, so that calls that start together cannot pass the limit.
    this.#isReserved = turn.progress.usage.modelCalls < turn.limits.modelCalls;
    if (this.#isReserved) turn.startCall(name, task.name, task.price !== undefined);
    this.#job.onEnd = this.#release.bind(this);
    this.#job.whenReady(() => this.#enterGate());
  }

  /** Gives back a call that was counted and not made, and the place at the model's gate. */
  #release(): void {
    const { turn, name } = this.#job.place;
    const { task } = this.#purpose;
    if (this.#isReserved) turn.count('modelCalls', name, task.name, -1);
    if (this.#pass) task.gate.leave(this.#pass);
  }

  #enterGate(): void {
    const job = this.#job;
    const { turn, name } = job.place;
    const { task, retry } = this.#purpose;
    if (!this.#isReserved) {
      const problem = `"${name}" needs a model call, but the turn has made its ${turn.limits.modelCalls}`;
      throw new AgentError('limit_exceeded', `${problem}. Look for a cycle, or raise limits.modelCalls.`);
    }
    // A host that performs tasks itself, such as Temporal or the stepper, also decides when they run.
    if (!turn.host.perform)
      this.#pass = task.gate.enter({
        failures: job.input.failures,
        attempts: retry.attempts,
        maxDelayMs: retry.maxDelayMs,
      });
    const waiting = this.#pass?.waiting;
    if (!waiting) this.#call();
    else
      waiting.then(
        () => job.attempt(() => this.#call(), undefined),
        (error) => job.fail(error),
      );
  }

  #call(): void {
    const job = this.#job;
    const { place } = job;
    const { task } = this.#purpose;
    if (place.turn.limits.cost !== undefined) demandFunds(place, place.turn.limits.cost);
    const request = this.#purpose.request();
    place.emit({ type: 'model-call', model: task.name });
    if (job.ended) return;
    this.#isReserved = false;
    job.perform(
      task,
      request,
      (response) => this.#take(request, response),
      (error) => this.#fail(request, error),
    );
  }

  #take(request: ModelRequest, response: ModelResponse): void {
    const purpose = this.#purpose;
    let taken: ReturnType<CallPurpose['onResponse']>;
    try {
      if (!Array.isArray(response?.parts)) throw new Error('generate() has to give { parts }');
      const fault = purpose.accepts?.(response) ? undefined : faultOf(response, purpose.task.name);
      if (fault) throw fault;
      taken = purpose.onResponse(response);
    } catch (error) {
      this.#fail(request, error, response);
      return;
    }
    const [outcome, goOn] = taken;
    this.#note(request, response, outcome);
    goOn();
  }

  #fail(request: ModelRequest, thrown: unknown, response?: ModelResponse): void {
    const job = this.#job;
    const { task, retry } = this.#purpose;
    const error = toAgentError(thrown, 'model_error', `The model "${task.name}"`);
    this.#note(request, response, { gave: 'error' }, error.code);
    const advice = retryAdvice(error, job.place.shown !== this.#shownBefore, job.input.failures, retry);
    if (this.#pass) task.gate.report(this.#pass, error, advice?.retryAfterMs ?? 0);
    const details = { ...advice, ...this.#purpose.explain?.(error, response) };
    job.fail(
      Object.keys(details).length
        ? new AgentError(error.code, error.message, { ...error.toJSON(), cause: error.cause, ...details })
        : error,
    );
  }

  /** Counts, records and announces a call that has been made. */
  #note(request: ModelRequest, response: ModelResponse | undefined, outcome: CallOutcome, error?: ErrorCode): void {
    const { place } = this.#job;
    const { turn, name } = place;
    const { task } = this.#purpose;
    const usage = response?.usage;
    // Some providers report no tokens, which does not make their calls free.
    const cost = usage?.inputTokens || usage?.outputTokens ? task.price && costOf(usage, task.price) : undefined;
    if (response) turn.addCall(name, task.name, usage, cost);
    if (turn.sessionId) recordCall(place, task, request, outcome, usage, cost);
    if (turn.host.emit)
      place.emit({ type: 'model-result', usage, ...(cost !== undefined && { cost }), ...(error && { error }) });
  }
}

/** Refuses a call once the turn has spent its dollars, or when it is no longer known what it has spent. */
function demandFunds({ turn, name }: Place, limit: number): void {
  const spent = turn.progress.isCostUnknown ? undefined : (turn.progress.usage.cost ?? 0);
  if (spent !== undefined && spent < limit) return;
  const why =
    spent === undefined
      ? 'a model has not reported its tokens, so the cost is unknown'
      : `the turn has spent $${Number(spent.toPrecision(4))} of its $${limit}`;
  throw new AgentError(
    'limit_exceeded',
    `"${name}" needs a model call, but ${why}. Look for a cycle, or raise limits.cost.`,
  );
}

/** What is wrong with a response, if it cannot be used. */
export function faultOf({ parts, finish = 'complete', reason }: ModelResponse, model: string): AgentError | undefined {
  const why = reason ? ` (${reason})` : '';
  switch (finish) {
    case 'complete':
      if (/\S/.test(textOf(parts)) || parts.some((part) => part.functionCall || part.inlineData || part.fileData))
        return undefined;
      return new AgentError('empty_reply', `The model "${model}" gave an empty reply.`, {
        retryable: true,
        retryAfterMs: 0,
      });
    case 'truncated':
      return new AgentError(
        'truncated',
        `The reply of "${model}" was cut short${why}. Raise config.maxOutputTokens, or ask for less.`,
      );
    case 'filtered':
      return new AgentError('filtered', `The provider of "${model}" filtered the request or the reply${why}.`);
    default:
      return new AgentError('model_error', `The model "${model}" ended without a usable reply${why}.`, {
        retryable: finish === 'malformed',
      });
  }
}

function retryAdvice(error: AgentError, streamed: boolean, failures: number, retry: Retry): ErrorDetails | undefined {
  // A second attempt would show the caller the start of two different answers.
  if (streamed) return { streamed, retryable: false };
  if (!error.retryable) return undefined;
  const asked = error.retryAfterMs;
  // When no retry follows, the caller is told the provider's own delay.
  if (asked !== undefined && (asked > retry.maxDelayMs || failures + 1 >= retry.attempts)) return undefined;
  const delayMs = asked ?? retry.delayMs * 2 ** failures;
  return { retryAfterMs: Math.round(Math.min(delayMs + Math.random() * spreadOf(delayMs), retry.maxDelayMs)) };
}
