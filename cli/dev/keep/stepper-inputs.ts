import type { ModelResponse, Pending } from 'agentchart';
import type { AskedEffect, ModelReply } from 'agentchart/testing';
import type { CodeResult } from '../../../actors/tool-context.ts';
import { textOf } from '../../../core/message.ts';
import { nameOfWait } from '../../../core/outcome.ts';
import type { LoggedTurn } from '../logged-turns.ts';
import type { EntryOf } from '../protocol.ts';

/** Something that reached a turn from outside its charts, as a call of one of the stepper's methods. */
export interface OutsideInput {
  method: 'reply' | 'resolve' | 'reject' | 'approve' | 'deny' | 'answer' | 'send' | 'wait';
  args: unknown[];
  options?: object;
  /** The effect that it answers, which is the `nth` of those that are alike. */
  effect?: { kind: string; agent: string; name: string; nth: number };
}

/** What a turn's models, tools and people gave it, in order. `endingTools` are those that declare an ending. */
export function inputsOf({ entries }: LoggedTurn, endingTools: ReadonlySet<string>): OutsideInput[] {
  const open: EntryOf<'call'>[] = [];
  let pending: Pending[] = [];
  return entries.flatMap((entry): OutsideInput | [] => {
    if (entry.type === 'call') open.push(entry);
    if (entry.type === 'end') pending = entry.result?.pending ?? [];
    if (entry.type === 'event') return { method: 'send', args: [entry.event] };
    if (entry.type === 'wake') return { method: 'wait', args: [] };
    if (entry.type === 'answer') return answerInput(entry, pending);
    const call = entry.type === 'return' && open.find(({ id }) => id === entry.id);
    if (!call) return [];
    const { kind, agent, name } = call;
    const nth = open.filter((other) => isAlike(other, call)).indexOf(call);
    open.splice(open.indexOf(call), 1);
    return { ...returnInput(call, entry, endingTools), effect: { kind, agent, name, nth } };
  });
}

/** Whether the stepper tells the two apart only by their order. */
export function isAlike(a: Pick<AskedEffect, 'agent' | 'name'> & { kind: string }, b: typeof a): boolean {
  return a.kind === b.kind && a.agent === b.agent && (a.kind === 'model' || a.name === b.name);
}

function answerInput({ to, answer }: EntryOf<'answer'>, pending: Pending[]): OutsideInput {
  const effectOf = (wait: Pending) => ({ kind: wait.kind, agent: wait.agent, name: nameOfWait(wait) });
  const nth = pending.filter((wait) => isAlike(effectOf(wait), effectOf(to))).findIndex(({ id }) => id === to.id);
  const effect = { ...effectOf(to), nth };
  if ('value' in answer) {
    if ('question' in to) return { method: 'answer', args: [answer.value], effect };
    return { method: 'resolve', args: [effect.name, answer.value], effect };
  }
  const { approved, ...options } = answer;
  return { method: approved ? 'approve' : 'deny', args: [effect.name], options, effect };
}

function returnInput(
  { kind, name }: EntryOf<'call'>,
  { output, fault, wrote }: EntryOf<'return'>,
  endingTools: ReadonlySet<string>,
): OutsideInput {
  if (kind === 'model') {
    const { retryable, status } = fault?.details ?? {};
    const reply = fault ? defined({ error: fault.message, retryable, status }) : replyOf(output as ModelResponse);
    return { method: 'reply', args: [reply] };
  }
  if (fault) return { method: 'reject', args: [name, fault.message] };
  const { value, ending } = output as CodeResult;
  const isBlock = ending?.status === 'blocked';
  // A declared ending is left to the tool's declaration, so that the test fails if that is removed.
  const isDeclared = kind === 'tool' && endingTools.has(name) && ending?.text === undefined;
  const options = defined({
    state: wrote && { ...wrote.changed, ...Object.fromEntries(wrote.removed.map((key) => [key, undefined])) },
    ends: isBlock || isDeclared ? undefined : ending?.scope,
    blocks: isBlock || undefined,
    reply: ending?.text,
  });
  return { method: 'resolve', args: [name, value], options };
}

/** The shortest way to write a reply. Thoughts, signatures and usage decide nothing in a chart. */
function replyOf({ parts, finish }: ModelResponse): ModelReply {
  const text = textOf(parts);
  const calls = parts.flatMap(({ functionCall: call }) => (call ? defined({ ...call, id: undefined }) : []));
  const rest = defined({ calls: calls.length ? calls : undefined, finish: finish === 'complete' ? undefined : finish });
  return Object.keys(rest).length ? defined({ text: text || undefined, ...rest }) : text;
}

/** The object without its fields that are `undefined`. */
export function defined<T extends object>(fields: T): T {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as T;
}
