import * as z from 'zod';
import { type Answer, isOwned, type Pending } from '../../core/outcome.ts';
import { checked, Refusal } from './failure.ts';
import type { HandlerSettings } from './options.ts';
import type { ChatAnswer, UserWait } from './protocol.ts';

// A decision has no `value`, which would forge a tool's result. Its `reason` is dropped, since no guardrail reads it.
const DECISION = z.object({
  approved: z.boolean(),
  editedArgs: z.record(z.string(), z.unknown()).optional(),
  reason: z.unknown().optional(),
});
// Edits under a wrong key must not approve the call as it was.
const APPROVAL = DECISION.strict();

/** Whether the user of the chat is the one who answers this wait. */
export function isUserWait(pending: Pending): pending is UserWait {
  return !isOwned(pending);
}

/** The question that the user is shown for a wait. */
export function promptOf(wait: UserWait): string {
  if ('question' in wait) return wait.question;
  if (wait.kind === 'approval') return `Run ${wait.tool}?`;
  return `${wait.tool} was interrupted, and may or may not have taken effect. Run it again?`;
}

export function isEditable(wait: UserWait, { editableTools }: HandlerSettings): boolean {
  return wait.kind === 'approval' && editableTools.includes(wait.tool);
}

/** What the client's answer means for a wait. Refuses what this user may not decide. */
export async function answerOf(
  wait: Pending,
  { isCancelled, payload }: ChatAnswer,
  userId: string,
  settings: HandlerSettings,
): Promise<Answer> {
  if (!isUserWait(wait)) throw new Refusal(403, 'forbidden', 'That is for someone else to answer.');
  if ('question' in wait) return { value: payload };
  if (isCancelled) return { approved: false };
  const { approved, editedArgs: args } = checked(DECISION, payload, `The answer to "${wait.id}"`);
  if (!approved) return { approved };
  checked(APPROVAL, payload, `The answer to "${wait.id}"`);
  if (args && !isEditable(wait, settings))
    throw new Refusal(403, 'forbidden', `The arguments of "${wait.tool}" cannot be edited. Approve or deny the call.`);
  if ((await settings.mayApprove(wait, userId)) !== true)
    throw new Refusal(403, 'forbidden', `You may not approve "${wait.tool}".`);
  return { approved, args };
}
