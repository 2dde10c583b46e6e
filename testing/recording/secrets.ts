import { isRecord } from '../../core/json.ts';
import { everywhere, JSON_FIELD, replaceIn } from '../../core/json-text.ts';

/** What stands in a recording where a secret was. On replay it matches any text. */
export const SECRET = '[secret]';

/** Texts and patterns to keep out of a recording. */
export type Secrets = readonly (string | RegExp)[];

const FIELD = /(api[-_]?key(string)?|secret|password|authorization|cookie|(^|access|refresh|auth|id)[-_]?token)$/i;
const VARIABLE = /KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL/i;
const SHAPES = /\b(AIza[\w-]{35}|sk-[\w-]{20,}|gh[pousr]_\w{30,}|ya29\.[\w.-]{20,})|(?<=\bBearer )[\w.~+/=-]{16,}/g;
/** Opaque data, in which the shape of a key turns up by chance. */
const OPAQUE = /^[\w+/]{200,}={0,2}$/;
/** A shorter value would also match ordinary words. */
const MIN_LENGTH = { field: 8, variable: 12 };

/** A function that copies JSON without `extra` and without the secrets of `sample`, wherever they appear. */
export function hiding(sample: unknown, extra: Secrets): <T>(value: T) => T {
  return hider([...extra, ...secretsIn(sample)]);
}

/** The values of the environment variables, and of the fields of `sample`, whose names say that they are secret. */
export function secretsIn(sample: unknown): string[] {
  const found = new Set<string>();
  for (const name of Object.keys(process.env)) {
    const value = VARIABLE.test(name) ? process.env[name]?.trim() : undefined;
    if (value && value.length >= MIN_LENGTH.variable) found.add(value);
  }
  const note = (key: string, value: string): void => {
    if (FIELD.test(key) && value.length >= MIN_LENGTH.field) found.add(value);
  };
  for (const [key, text] of textsIn(sample)) {
    note(key, text);
    for (const [, name = '', , inner = ''] of text.matchAll(JSON_FIELD)) note(name, inner);
  }
  return [...found];
}

/** Every string in JSON, at any depth, with the key that it stands under. */
export function textsIn(json: unknown): [key: string, text: string][] {
  const texts: [string, string][] = [];
  JSON.stringify(json, (key, value) => {
    if (typeof value === 'string') texts.push([key, value]);
    return value;
  });
  return texts;
}

/** The text with `SECRET` in the place of a secret. */
export function without(text: string, secret: string | RegExp): string {
  if (typeof secret !== 'string') return replaceIn(text, everywhere(secret), SECRET);
  // Only an escape can keep a secret from a plain search, which is far quicker.
  return text.includes(secret) || text.includes('\\') ? replaceIn(text, secret, SECRET) : text;
}

/** A function that copies JSON without `secrets`, headers, fields with secret names and the shapes of well-known keys. */
export function hider(secrets: Secrets): <T>(value: T) => T {
  // A secret that holds a shorter one goes first, or the rest of it would stay.
  const texts = secrets.filter((secret) => typeof secret === 'string').sort((a, b) => b.length - a.length);
  const all = [...texts.filter(Boolean), ...secrets.filter((secret) => typeof secret !== 'string')];
  const clean = (text: string): string => {
    const rest = all
      .reduce<string>(without, text)
      .replace(JSON_FIELD, (field, name, colon) => (FIELD.test(name) ? `"${name}"${colon}"${SECRET}"` : field));
    return OPAQUE.test(rest) ? rest : replaceIn(rest, SHAPES, SECRET);
  };
  const hide = (key: string, value: unknown): unknown => {
    if (key === 'headers' && isRecord(value))
      return Object.fromEntries(Object.entries(value).map(([name, header]) => [name, blanked(header)]));
    if (FIELD.test(key)) return blanked(value);
    return typeof value === 'string' ? clean(value) : value;
  };
  return (value) => JSON.parse(JSON.stringify(value, hide));
}

function blanked(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(blanked);
  return value && typeof value === 'string' ? SECRET : value;
}

/** Whether `text` is `recorded` with something in the place of each secret. */
export function fits(recorded: string, text: string): boolean {
  const [first = '', ...others] = recorded.split(SECRET);
  const last = others.pop();
  if (last === undefined) return recorded === text;
  let at = first.length;
  for (const piece of others) {
    at = text.indexOf(piece, at);
    if (at < 0) return false;
    at += piece.length;
  }
  return text.startsWith(first) && text.endsWith(last) && at <= text.length - last.length;
}
