import { isRecord } from '../core/json.ts';
import type { ModelResponse } from '../core/model.ts';
import { isThenable } from '../core/task.ts';

// For an observer's `around`, which wants to know how a model call, tool, step or callback came out.

/** Gives what `run` gives, whether that is a value or a promise. One of the handlers is told before the caller is. */
export function watched(
  run: () => unknown,
  onValue: (value: unknown) => void,
  onError: (error: unknown) => void = () => {},
): unknown {
  try {
    const result = run();
    if (isThenable(result)) result.then(onValue, onError);
    else onValue(result);
    return result;
  } catch (error) {
    onError(error);
    throw error;
  }
}

/** A hand-written model can return anything, and an observer sees it before the engine refuses it. */
export function isModelResponse(output: unknown): output is ModelResponse {
  return isRecord(output) && Array.isArray(output.parts);
}
