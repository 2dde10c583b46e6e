import { agent, type Model, tool } from 'agentchart';
import * as z from 'zod';

/** For code that a stepper must never reach. */
export function untouched(): never {
  throw new Error('Effect code has run.');
}

export const model: Model = { name: 'none', generate: untouched };

export const call = (name: string, args?: Record<string, unknown>) => ({ calls: [{ name, args }] });

export const pay = (options = {}) =>
  tool({
    name: 'pay',
    description: 'Pays.',
    parameters: z.object({ amount: z.number() }),
    execute: untouched,
    ...options,
  });

export const named = (name: string, options = {}) => agent({ name, model, ...options });
