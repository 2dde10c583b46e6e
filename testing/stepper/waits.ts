import { AgentError, messageOf } from '../../core/error.ts';
import { type Answer, nameOfWait, type Pending, takesDecision } from '../../core/outcome.ts';
import type { Wait } from '../../turn/turn.ts';
import type { OpenEffect } from './effects.ts';

// The waits of a run as effects of the stepper. Which method answers one follows from its shape.

/** A wait that takes an answer: a question, a decision on a call, or the result of a job. */
export function answerableEffect({ pending, check }: Wait): OpenEffect[] {
  const { agent, answeredBy } = pending;
  const common = { agent, name: nameOfWait(pending), ...(answeredBy && { answeredBy }) };
  const give = (answer: Answer): void => check(answer)();
  if ('question' in pending) {
    const effect = { kind: pending.kind, ...common, question: pending.question };
    return [{ effect, method: 'answer', resolve: (value) => give({ value }) }];
  }
  if (!('tool' in pending)) return [];
  const effect = { kind: pending.kind, ...common, args: pending.args ?? {} };
  if (takesDecision(pending)) return [{ effect, method: 'approve', decide: give }];
  const resolve: OpenEffect['resolve'] = (value, { state, ends, blocks } = {}) => {
    const problem = `The job of "${effect.name}" gives only a value. Declare \`sets\` or \`ends\`.`;
    if (state || ends || blocks) throw new AgentError('invalid_input', problem);
    give({ value });
  };
  const reject = (error: unknown): void => give({ approved: false, reason: messageOf(error) });
  return [{ effect, method: 'resolve', noun: 'job', resolve, reject }];
}

/** A wait for an event. `send` finds the machine by itself, so this is only listed. */
export function eventEffect(wait: Pending): OpenEffect[] {
  if (!('events' in wait)) return [];
  const { kind, agent, events } = wait;
  return [{ effect: { kind, agent, name: agent, events }, method: 'send' }];
}
