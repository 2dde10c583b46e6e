import { digest } from '../core/digest.ts';
import type { ModelRequest } from '../core/model.ts';
import type { Task } from '../core/task.ts';
import type { CallRecord } from '../core/turn-record.ts';
import type { Place } from '../turn/place.ts';

/** What a model call has turned out to give. */
export type CallOutcome = Pick<CallRecord, 'gave' | 'reply' | 'text'>;

/** For each task, the parts of its latest request that rarely change. They are digested only when they have. */
const prefixes = new WeakMap<Task, { parts: unknown[]; prefix: string; prefixSize: number }>();

/** Adds a model call to the turn's record, from which `findSavings` works. */
export function recordCall(
  { turn, name, path }: Place,
  task: Task,
  request: ModelRequest,
  what: CallOutcome,
  usage: CallRecord['usage'] = {},
  cost?: number,
): void {
  const parts = [request.instruction, request.toolsOff ?? request.tools, request.outputSchema, request.config];
  let known = prefixes.get(task);
  if (!known?.parts.every((part, at) => part === parts[at])) {
    const json = JSON.stringify(parts);
    known = { parts, prefix: digest(json), prefixSize: json.length };
    prefixes.set(task, known);
  }
  const { prefix, prefixSize } = known;
  const only = request.contents.length === 1 ? request.contents[0]?.parts : undefined;
  const text = only?.length === 1 ? only[0]?.text : undefined;
  const call = {
    agent: name,
    path,
    model: task.name,
    price: task.price,
    prefix,
    prefixSize,
    sent: request.contents.length,
    input: text && digest(text),
    usage,
    cost,
    gave: what.gave,
    reply: what.reply,
    text: what.text,
  };
  turn.journal.apply({ type: 'call', branch: '', call });
}
