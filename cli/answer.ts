import type { Answer, Pending } from 'agentchart';

// What a person is asked, and what they type, in the terminal and on the dev page.

/** What a wait asks of a person, in one line. */
export function questionOf(pending: Pending): string {
  if (pending.kind === 'input') return pending.question;
  return pending.kind === 'approval'
    ? `${pending.agent} wants to call ${pending.tool}`
    : `${pending.tool} was interrupted, and may or may not have taken effect`;
}

/** The values that a question offers, if it offers a list. */
export function choicesOf(pending: Pending): string[] {
  if (pending.kind !== 'input') return [];
  const { type, enum: values } = pending.schema;
  return type === 'boolean' ? ['yes', 'no'] : Array.isArray(values) ? values.map(String) : [];
}

/** What a typed line means. Nothing if a yes or a no is wanted and it is neither. */
export function answerOf(pending: Pending, typed: string): Answer | undefined {
  const plain = typed.normalize('NFKC').trim();
  const isYes = /^(y|yes|はい)[.!。]?$/i.test(plain);
  const no = /^(?:n|no|いいえ)(?:$|[\s,.:!、。]+(.*))/is.exec(plain);
  if (pending.kind !== 'input') return isYes ? { approved: true } : no ? { approved: false, reason: no[1] } : undefined;
  const { type } = pending.schema;
  if (type === 'boolean' && (isYes || no)) return { value: isYes };
  const choice = choicesOf(pending).find((one) => one.toLowerCase() === plain.toLowerCase());
  if (type === 'string') return { value: choice ?? typed.trim() };
  for (const json of [typed, plain]) {
    try {
      return { value: JSON.parse(json) };
    } catch {}
  }
  return { value: typed.trim() };
}
