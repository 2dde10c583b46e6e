import { callPure } from './call-pure.ts';
import { AgentError, demand } from './error.ts';
import { asText } from './message.ts';
import { type State, valueAt } from './state.ts';
import type { Deps } from './task.ts';

/** Text with `{key}` and `{key?}` placeholders for state, or a function that gives the text. */
export type Template<S = State> = string | TemplateFunction<S>;
export type TemplateFunction<S> = (facts: { state: S; userText: string; deps: Deps }) => string;

const KEY = String.raw`(?:(?:app|user|temp):)?[\p{L}_][\p{L}\p{M}\p{N}_]*`;
const SPACE = String.raw`[\t\p{Zs}]*`;
// `${price}` and `{{name}}` belong to other languages, and stay as written.
const PLACEHOLDER = new RegExp(String.raw`(?<![$\{])\{${SPACE}(${KEY})${SPACE}(?:([?？])${SPACE})?\}`, 'gu');

/** What stands for a key that is not set, or nothing if the key is required. `{ name }` may be code, so it stays. */
function whenUnset(written: string, key: string, optional: string | undefined): string | undefined {
  if (optional) return '';
  return written === `{${key}}` ? undefined : written;
}

/** The keys that a template cannot do without. A function's are unknown. */
export function requiredKeys(template: Template<never> | undefined): string[] {
  if (typeof template !== 'string') return [];
  return [...template.matchAll(PLACEHOLDER)].flatMap(([written, key = '', optional]) =>
    whenUnset(written, key, optional) === undefined ? [key] : [],
  );
}

/** The placeholders of a template's text, each with its place. */
export function placeholdersIn(template: string): { key: string; index: number }[] {
  return [...template.matchAll(PLACEHOLDER)].map(({ 1: key = '', index }) => ({ key, index }));
}

/** Prepares a template. Placeholders are filled once, so braces in a value stay text. */
export function compile(template: Template, what: string): FillTemplate {
  if (typeof template === 'function') {
    return (state, userText, deps) => {
      const text: unknown = callPure(what, template, { state, userText, deps });
      demand(typeof text === 'string', `${what} must return a string.`);
      return text;
    };
  }
  demand(typeof template === 'string', `${what} must be a string or a function.`);
  let from = 0;
  const slots = [...template.matchAll(PLACEHOLDER)].map(({ 0: written, 1: key = '', 2: optional, index }) => {
    const before = template.slice(from, index);
    from = index + written.length;
    return { before, key, unset: whenUnset(written, key, optional) };
  });
  const rest = template.slice(from);
  return (state) => {
    let text = '';
    for (const { before, key, unset } of slots) {
      const value = valueAt(state, key);
      if (value === undefined && unset === undefined) {
        throw new AgentError(
          'missing_state',
          `${what} needs state key "${key}", which is not set. Set it first, or write {${key}?}.`,
        );
      }
      text += before + (value === undefined ? unset : asText(value));
    }
    return text + rest;
  };
}

export type FillTemplate = (state: State, userText: string, deps: Deps) => string;
