import { AgentError } from '../core/error.ts';
import type { Model, ModelRequest } from '../core/model.ts';
import { partsOf, type ReplyInput } from '../core/reply.ts';

export type Script = readonly ReplyInput[] | ((request: ModelRequest) => ReplyInput | Promise<ReplyInput>);

export interface ScriptedModel extends Model {
  /** What it has been asked, in order. */
  readonly requests: ModelRequest[];
}

/** A model that gives the replies of a list in order, or whatever a function makes of each request. */
export function scriptedModel(script: Script): ScriptedModel {
  const requests: ModelRequest[] = [];
  return {
    name: 'scripted',
    requests,
    async generate(request) {
      const count = requests.push(request);
      const reply = typeof script === 'function' ? await script(request) : script[count - 1];
      if (reply === undefined)
        throw new AgentError('model_error', `The script has no reply for call ${count}, by "${request.agent}".`);
      return { parts: partsOf(reply) };
    },
  };
}
