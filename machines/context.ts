import { AgentError, revived, toAgentError } from '../core/error.ts';
import { jsonIn } from '../core/json-text.ts';
import { type Ending, widerScope } from '../core/outcome.ts';
import type { Reply } from '../core/reply.ts';
import { latestResult } from '../turn/answer.ts';
import { findPlace, type Place, placeFor, type TurnFacts } from '../turn/place.ts';
import { stopChildren, throwing } from '../xstate/actions.ts';
import { type Chart, type GuardArgs, update } from './chart.ts';

// What all charts share: the context, the final states, and the guards and actions that take an effect's output.

/** What every chart keeps. It is small JSON: the transcript, keys and clients are not in it. */
export interface FlowContext extends TurnFacts {
  /** The latest reply or answer. */
  reply?: Reply;
  ending?: Ending;
  transfer?: string;
  error?: AgentError;
  /** The guard that has turned an agent's tools off for its last call. */
  concludedBy?: string;
  /** A sub-agent's `beforeAgent` has stepped in. */
  turnedAway?: boolean;
  /** A cache's reply, which is used if the checks after it pass. */
  cached?: Reply;
}

export const FINAL_STATES = {
  answered: { type: 'final', description: 'Has an answer.' },
  finished: { type: 'final', description: 'A rule or tool ended it, with no further model call.' },
  blocked: { type: 'final', description: 'A guardrail stopped the turn.' },
  transferred: { type: 'final', description: 'Handed the conversation to another agent.' },
  failed: { type: 'final', description: 'Failed: the run rejects with an error.', entry: 'raiseError' },
} satisfies Chart['states'];

export const sharedGuards = {
  ended: ({ event }: GuardArgs<FlowContext>): boolean => event.output?.ending !== undefined,
  blocked: ({ event }: GuardArgs<FlowContext>): boolean => event.output?.ending?.status === 'blocked',
  replied: ({ event }: GuardArgs<FlowContext>): boolean => event.output?.reply !== undefined,
};

export const sharedActions = {
  takeState: update<FlowContext>(({ context, event: { output } }) =>
    output?.cached || (output?.isEdited && context.cached)
      ? { ...output.facts, cached: output.cached }
      : (output?.facts ?? {}),
  ),
  takeReply: update<FlowContext>(({ event: { output } }) => ({
    ...output?.facts,
    reply: output?.reply,
    error: undefined,
  })),
  takeEnding: update<FlowContext>((args) => {
    const { facts, ending } = args.event.output ?? {};
    return { ...facts, ...(ending && endWith(args, ending)) };
  }),
  keepError: update<FlowContext>(({ event, self }) => ({
    error: toAgentError(event.error, 'step_failed', `"${event.actorId ?? self.id}"`),
  })),
  refuseAnswer: update<FlowContext>(({ context, event, self }) => {
    const { problem } = event.output?.reply ?? context.reply ?? {};
    const what = `The answer of "${placeFor(self).name}" is not what was asked for`;
    return { error: new AgentError('invalid_output', `${what}. ${problem ?? context.reply?.problem}.`) };
  }),
  stopChildren,
  raiseError: throwing<{ error: AgentError }>(({ error }, self) => failure(findPlace(self), revived(error))),
};

/** The context after an ending. One with no reply of its own answers with the latest result. */
export function endWith({ context, self }: GuardArgs<FlowContext>, ending: Ending): Partial<FlowContext> {
  const { ending: earlier, reply } = context;
  const scope = widerScope(earlier?.scope, ending.scope);
  const place = placeFor(self);
  const text = ending.text ?? (place.definition?.kind === 'toolCall' ? undefined : latestResult(place));
  const stored = earlier?.stored ?? reply?.from?.text ?? ending.stored;
  return {
    ending: { ...ending, scope, text, stored, savesCall: ending.savesCall || earlier?.savesCall },
    error: undefined,
  };
}

/** The context after a hook has rewritten the answer, be it a reply or the text of an ending. */
export function answerWith({ ending, reply: earlier }: FlowContext, reply: Reply): Partial<FlowContext> {
  if (ending) return { ending: { ...ending, text: reply.text, output: undefined } };
  // A workflow has no schema, but an answer that was data must not turn into its text.
  const wasData = earlier?.output !== undefined && typeof earlier.output !== 'string' && reply.output === reply.text;
  return { reply: { ...reply, output: wasData ? jsonIn(reply.text) : reply.output, from: earlier?.from } };
}

/** Closes what a failed machine has left open, and gives its error. */
function failure(place: Place | undefined, error: AgentError): AgentError {
  place?.join();
  if (place?.definition?.kind !== 'toolCall') place?.emit({ type: 'step-end', status: 'failed' });
  if (place?.standsAlone) error.result = place.turn.report();
  return error;
}
