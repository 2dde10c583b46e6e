import { demand } from '../core/error.ts';
import type { Model } from '../core/model.ts';

export interface Fallback {
  readonly kind: 'fallback';
  readonly model: Model;
}

/** For `onModelError`: sends the same request to another model, once. The call counts against the budget. */
export function fallback(model: Model): Fallback {
  demand(typeof model?.generate === 'function', "fallback needs a model, such as gemini('gemini-flash-lite-latest').");
  return { kind: 'fallback', model };
}
