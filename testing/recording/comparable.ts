import { frozen, isRecord } from '../../core/json.ts';
import type { Content } from '../../core/message.ts';
import type { ModelRequest } from '../../core/model.ts';

/** The engine freezes a message and sends the same object in every later request, so each is copied once. */
const copies = new WeakMap<Content, Content>();

/** A request without what differs from run to run or from machine to machine: call ids, line endings and BOMs. */
export function comparable(request: ModelRequest): ModelRequest {
  const contents = request.contents.map((content) => copies.get(content) ?? copyOf(content));
  return { ...steadyCopy({ ...request, contents: [] }), contents };
}

function copyOf(content: Content): Content {
  const copy = frozen(steadyCopy(content));
  if (Object.isFrozen(content)) copies.set(content, copy);
  return copy;
}

function steadyCopy<T>(data: T): T {
  const steady = (key: string, value: unknown): unknown => {
    if ((key === 'functionCall' || key === 'functionResponse') && isRecord(value)) return { ...value, id: undefined };
    if (typeof value !== 'string') return value;
    return value.replace(/\r(?=\n)|\uFEFF/g, '').replace(/\bcall_[0-9a-v]{12}\b/g, 'call_id');
  };
  return JSON.parse(JSON.stringify(data, steady));
}
