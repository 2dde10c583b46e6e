import { callKey } from '../core/digest.ts';
import { AgentError } from '../core/error.ts';
import { frozenJson } from '../core/json.ts';
import { type Answer, isOwned, type Pending } from '../core/outcome.ts';
import type { Task } from '../core/task.ts';
import type { Job } from './effect.ts';
import { guardedChecks, stringsIn } from './guarded-answer.ts';

/** A tool or step that is about to run. */
export interface OnceWork<Input, Output> {
  task: Task<Input, Output>;
  input: Input;
  /** What someone is shown when they are asked whether it ran, and the id of that wait, if it has one already. */
  question: Omit<Extract<Pending, { kind: 'interrupted' }>, 'id' | 'agent' | 'kind'>;
  waitId?: string;
  onValue(result: Output): void;
  /** Checks the result that someone says it had, and gives the function that goes on with it. */
  checkGiven(value: unknown): () => void;
  onError(error: unknown): void;
  /** Takes a result that arrives after the work has been given up. */
  onLate(result: Output, key: string): void;
}

/**
 * Performs a tool or step. If it must not run twice, its start is saved first. When it may have run already, before a
 * crash, a timeout or a cancellation, it runs again only if someone says so.
 */
export function performOnce<Input, Output>(job: Job, work: OnceWork<Input, Output>): void {
  const { task, input, question, onValue, onError, onLate } = work;
  const { turn } = job.place;
  // A step runs for every message, so only a tool's call can stay in doubt from one turn to the next.
  const keepsDoubt = task.once && task.kind === 'tool';
  const key = (): string => callKey(question.tool, question.args);
  const unknown = (reason = ''): AgentError => {
    const problem = `"${question.tool}" was interrupted, and may or may not have taken effect. It was not run again.`;
    return new AgentError('unknown_outcome', `${problem} ${reason}`.trim());
  };
  const settled = (goOn: () => void) => (): void => {
    if (turn.isInDoubt(key)) turn.setDoubt(key(), false);
    goOn();
  };
  const check = (answer: Answer): (() => void) => {
    if ('value' in answer)
      return settled(
        work.checkGiven(frozenJson(answer.value, { what: 'The value', code: 'invalid_answer', convert: true })),
      );
    if (isApproved(answer)) return settled(start);
    return () => {
      if (keepsDoubt) turn.setDoubt(key(), true);
      onError(unknown(answer.reason));
    };
  };
  const ask = (): void => {
    const wait = { kind: 'interrupted', ...question } as const;
    const checks = isOwned({ id: '', agent: job.agent, ...wait })
      ? { check }
      : guardedChecks(job, `The answer about "${question.tool}"`, check, stringsIn);
    // With no runner there is no one to ask.
    if (turn.host.changed) job.wait(wait, checks, work.waitId);
    else job.whenReady(() => onError(unknown()));
  };
  const failed = (error: unknown): void => {
    const code = error instanceof AgentError ? error.code : undefined;
    if (code === 'timeout' && keepsDoubt) turn.setDoubt(key(), true);
    if (code === 'unknown_outcome') ask();
    else onError(error);
  };
  const start = (): void => {
    if (task.once && turn.host.saves) job.memo = keepsDoubt ? { started: key() } : 'started';
    job.whenReady(() => job.perform(task, input, onValue, failed));
  };
  if (task.once) {
    const abandoned: Job['onAbandoned'] = (outcome) => {
      if (keepsDoubt) turn.setDoubt(key(), true);
      outcome.then((result) => onLate(result as Output, key())).then(undefined, () => {});
    };
    job.onAbandoned = abandoned;
  }
  if (turn.progress.memos && job.memo) ask();
  else if (!keepsDoubt || !turn.isInDoubt(key)) start();
  // A one-off run could not be resumed.
  else if (turn.sessionId) ask();
  else job.whenReady(() => onError(unknown()));
}

/** Only `true` approves: a form's `"false"` is refused, and so are edits under a wrong key, which would be ignored. */
export function isApproved(answer: Answer): answer is Extract<Answer, { approved: true }> {
  const isKnown = Object.keys(answer).every((key) => ['approved', 'args', 'reason'].includes(key));
  if ('approved' in answer && typeof answer.approved === 'boolean' && isKnown) return answer.approved;
  const forms = '{ approved: true }, with edited `args` or not, or { approved: false }, with a `reason` or not';
  throw new AgentError('invalid_answer', `Answer an approval with ${forms}.`);
}
