import type { Answer, Pending } from 'agentchart';
import { takesDecision } from '../core/outcome.ts';
import { normalised } from '../core/typed-text.ts';
import { type FormSchema, nonNullVariantsOf, optionsOf, optionText } from './schema-options.ts';

// What a person is asked about a wait, in the terminal and on the dev page, and what their typed answer means.

/** What a wait asks of a person, in one line. */
export function questionOf(wait: Pending): string {
  if ('question' in wait) return wait.question;
  if (wait.kind === 'interrupted') return `${wait.tool} was interrupted, and may or may not have taken effect`;
  if (takesDecision(wait)) return `${wait.agent} wants to call ${wait.tool}`;
  if ('tool' in wait) return `${wait.agent} waits for the result of ${wait.tool}`;
  return `${wait.agent} waits for ${'events' in wait ? wait.events.join(' or ') : 'a timer'}`;
}

/** What goes with the question: the arguments of a call, or the choices on offer. */
export function detailsOf(wait: Pending): string {
  if ('args' in wait) return JSON.stringify(wait.args ?? {});
  const options = 'schema' in wait ? optionsOf(wait.schema) : [];
  return options.length ? `(${options.map(optionText).join(', ')})` : '';
}

/** All that the chatting user is told of a wait that is not theirs. */
export function awaitedBy(wait: Pending): string {
  if (wait.kind === 'interrupted') return 'a call that was interrupted';
  if ('question' in wait || takesDecision(wait)) return wait.answeredBy ?? 'an answer';
  return 'tool' in wait ? 'a job' : 'events' in wait ? 'an event' : 'a timer';
}

/** What a typed line means. It gives nothing if the wait takes a yes or a no, and the line is neither. */
export function answerOf(wait: Pending, typed: string): Answer | undefined {
  const plain = normalised(typed).trim();
  const isYes = /^(y|yes|はい)[.!。]?$/i.test(plain);
  const no = /^(?:n|no|いいえ)(?:$|[\s,.:!、。]+(.*))/is.exec(plain);
  if (wait.kind === 'interrupted' && plain.startsWith('{')) return valueIn(typed, plain);
  if (!('schema' in wait)) return isYes ? { approved: true } : no ? { approved: false, reason: no[1] } : undefined;
  if (isAll(wait.schema, 'boolean') && (isYes || no)) return { value: isYes };
  const isTyped = (option: unknown): boolean => normalised(optionText(option)).toLowerCase() === plain.toLowerCase();
  const options = optionsOf(wait.schema).filter(isTyped);
  // Two options may differ only in case, so one that is typed exactly comes first.
  if (options.length) return { value: options.find((option) => option === typed.trim()) ?? options[0] };
  return isAll(wait.schema, 'string') ? { value: typed.trim() } : valueIn(typed, plain);
}

function isAll(schema: FormSchema, type: string): boolean {
  return nonNullVariantsOf(schema).every((variant) => variant.type === type);
}

/** The line as JSON if it is that, also when it was typed in full-width characters. Otherwise it is text. */
function valueIn(typed: string, plain: string): Answer {
  for (const json of [typed, plain]) {
    try {
      return { value: JSON.parse(json) };
    } catch {}
  }
  return { value: typed.trim() };
}
