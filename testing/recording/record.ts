import { demandOptions } from '../../core/definition.ts';
import { demand, messageOf, toAgentError } from '../../core/error.ts';
import type { Model, ModelCall, ModelResponse } from '../../core/model.ts';
import { comparable } from './comparable.ts';
import { pathOf, type RecordedCall } from './file.ts';
import type { Secrets } from './secrets.ts';
import { Tape } from './tape.ts';

interface RecordOptions {
  /** More text to keep out of the file, besides keys, tokens and passwords. */
  secrets?: Secrets;
}

/** Models that record to one file in one process add to it. The first replaces what it held. */
const tapes = new Map<string, Tape>();

/** `model`, with every call and its outcome written to a JSON file for `replayModel`. It needs Node. */
export function recordModel(model: Model, file: string | URL, options: RecordOptions = {}): Model {
  demand(typeof model?.generate === 'function', 'recordModel takes a model and then a file.');
  demandOptions(options, ['secrets'], 'recordModel');
  const { secrets = [] } = options;
  demand(Array.isArray(secrets), 'The `secrets` of recordModel are a list of strings and regular expressions.');
  const path = pathOf(file);
  const tape = tapes.getOrInsertComputed(path, () => new Tape(path));
  // An unset environment variable is no secret.
  tape.hide(secrets.filter(Boolean));
  return recordedOn(tape, model);
}

/** `model`, with every call written to `tape`. */
export function recordedOn(tape: Tape, model: Model): Model {
  return {
    name: model.name,
    provider: model.provider,
    price: model.price,
    maxInFlight: model.maxInFlight,
    async generate(request, { signal, onText }) {
      const call: RecordedCall = { request: comparable(request), model: model.name, price: model.price };
      const chunks: RecordedCall['chunks'] = [];
      const passOn: ModelCall['onText'] = (text, thought) => {
        chunks.push(thought ? { thought: text } : text);
        onText?.(text, thought);
      };
      const start = tape.begin();
      const keep = (outcome: Pick<RecordedCall, 'response' | 'error'>): void =>
        tape.end(start, { ...call, ...(chunks.length > 0 && { chunks }), ...outcome });
      // Saved at the abort itself, because the run settles before the model has given up.
      const aborted = (): void => {
        try {
          keep(signal.reason?.code === 'timeout' ? { error: signal.reason.toJSON() } : {});
        } catch (error) {
          process.emitWarning(messageOf(error));
        }
      };
      if (signal.aborted) aborted();
      else signal.addEventListener('abort', aborted);
      let response: ModelResponse;
      try {
        response = await model.generate(request, { signal, onText: onText && passOn });
      } catch (thrown) {
        const error = toAgentError(thrown, 'model_error', `The model "${model.name}"`);
        // No request was made, so a good recording is not replaced.
        if (error.code === 'missing_key' || error.code === 'missing_dependency') tape.drop(start);
        else if (!signal.aborted) keep({ error: error.toJSON() });
        throw error;
      } finally {
        signal.removeEventListener('abort', aborted);
      }
      if (!signal.aborted) keep({ response });
      return response;
    },
  };
}
