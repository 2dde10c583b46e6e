import { frozenJson, isRecord } from '../core/json.ts';
import { asText, frozenParts, isAnswer, textOf } from '../core/message.ts';
import { type Outcome, SCOPES } from '../core/outcome.ts';
import { findLatest } from './model-history.ts';
import type { Place } from './place.ts';

const OUTCOME_KEYS = ['status', 'text', 'output', 'state', 'endedBy', 'ends', 'isReply', 'transfer'];

/**
 * Reads the output of any machine. A hand-written one may output an agent's outcome, `{ text?, output?, status?, ends? }`,
 * any other value as its answer, or nothing for the latest answer. The values are taken from `copy`.
 */
export function readOutput(raw: unknown, copy = raw): Partial<Outcome> {
  if (!isRecord(raw)) return { output: copy };
  const endsIsOurs = raw.ends === undefined || SCOPES.some((scope) => scope === raw.ends);
  if (!endsIsOurs || !(typeof raw.text === 'string' || 'ends' in raw || 'output' in raw)) return { output: copy };
  const outcome = copy as Partial<Outcome>;
  // An outcome's `ends` is for the parent, and this scope stops at the machine itself.
  return raw.ends === 'agent' ? { ...outcome, status: statusOf(outcome), ends: undefined } : outcome;
}

export function statusOf({ status, ends }: Partial<Outcome>): Outcome['status'] {
  return status === 'blocked' ? status : ends || status === 'finished' ? 'finished' : 'answered';
}

/** The outcome of the hand-written machine at `place`. Its answer is stored and shown, if no agent has given it already. */
export function handWrittenOutcome(place: Place, raw: unknown): Outcome {
  const { branch, turn, name } = place;
  const conflict = place.join();
  if (conflict) throw conflict;
  const value = frozenJson(raw, { what: `The output of "${name}"`, code: 'invalid_output' });
  const given = readOutput(raw, value);
  const latest = findLatest([], branch, isAnswer);
  const data = branch.data?.upTo === branch.messages.length ? branch.data : undefined;
  const stored = data?.text ?? textOf(latest?.parts ?? []);
  const text = given.text ?? (given.output === undefined ? stored : asText(given.output));
  const relaysGuardrail = turn.progress.blocked && latest?.fixedBy && text === stored;
  const status = relaysGuardrail ? 'blocked' : statusOf(given);
  if (status === 'blocked') turn.progress.blocked = true;
  if (text && text !== stored) {
    place.say({ role: 'model', parts: frozenParts(text), author: name });
    place.show(text);
  }
  const hasData = isRecord(value) && Object.keys(value).some((key) => !OUTCOME_KEYS.includes(key));
  const answer = given.text === undefined && data ? data.output : text;
  const output = given.output ?? (hasData ? value : status === 'answered' ? answer : undefined);
  return { status, text, output, state: branch.state, endedBy: given.endedBy ?? { agent: name }, ends: given.ends };
}
