import { afterEach, onTestFinished, vi } from 'vitest';
import type { Model, ModelRequest } from '../../core/model.ts';
import { geminiServer } from './server.ts';

afterEach(() => vi.unstubAllEnvs());

/** A Gemini server that closes with the test. */
export async function serve(...given: Parameters<typeof geminiServer>) {
  const server = await geminiServer(...given);
  onTestFinished(server.close);
  return server;
}

function freeze<T>(value: T): T {
  if (typeof value === 'object' && value) Object.values(Object.freeze(value)).forEach(freeze);
  return value;
}

export const user = (text: string) => ({ role: 'user' as const, parts: [{ text }] });

/** Calls a model with a deeply frozen request. */
export function ask(
  model: Model,
  request: Partial<ModelRequest> = {},
  call: Partial<Parameters<Model['generate']>[1]> = {},
) {
  const whole = freeze({ agent: 'helper', contents: [user('Hi')], tools: [], ...request });
  return model.generate(whole, { signal: new AbortController().signal, ...call });
}

export const streaming = { onText() {} };

/** The options that choose each way of sending. */
export const transports = [
  ["Node's HTTP client", {}],
  ['fetch', { fetch }],
] as const;

export const modes = [
  ['whole', {}],
  ['streamed', streaming],
] as const;
