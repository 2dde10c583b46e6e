import { blockWords, type ModelRequest, type ReplyInput, redact, withState } from 'agentchart';
import * as z from 'zod';
import { geminiOr, latestMessage, toolResult } from './model.ts';

const { agent, finishWhen, loop, parallel, sequence, tool } = withState(
  z.object({
    finding: z.string(),
    policy: z.string(),
    background: z.string(),
    draft: z.string(),
    review: z.object({ approved: z.boolean(), advice: z.string() }),
    refunded: z.number().default(0),
    sent: z.boolean(),
  }),
);

const model = geminiOr(script);

const refund = tool({
  name: 'refund',
  description: 'Pays an amount back to the customer.',
  parameters: z.object({ amount: z.number().positive().max(500) }),
  needsApproval: true,
  execute: ({ amount }, { state }) => {
    state.update('refunded', (total) => total + amount);
    return { refunded: amount };
  },
});

const sendMail = tool({
  name: 'send_mail',
  description: 'Sends the reply to the customer.',
  execute: (_, { state }) => {
    state.set('sent', true);
    return { sent: state.get('draft') };
  },
});

const triage = agent({
  name: 'triage',
  description: 'Hands the request to a specialist.',
  model,
  instruction: 'Hand the request to the right specialist.',
  outputKey: 'finding',
  subAgents: [
    agent({
      name: 'billing',
      description: 'Invoices and refunds.',
      model,
      instruction: 'Settle the billing problem. Refund a wrong charge.',
      tools: [refund],
      transferTo: ['triage'],
    }),
    agent({
      name: 'technical',
      description: 'Faults and how-to.',
      model,
      instruction: 'Say how to fix the fault.',
      transferTo: ['triage'],
    }),
  ],
});

const research = parallel({
  name: 'research',
  description: 'Looks things up, side by side.',
  branches: [
    agent({
      name: 'policy',
      description: 'Finds the rule that applies.',
      model,
      instruction: 'State the rule that applies to: {finding}',
      outputKey: 'policy',
    }),
    agent({
      name: 'background',
      description: 'Recalls earlier contact.',
      model,
      instruction: 'Say what the customer has told us before.',
      outputKey: 'background',
    }),
  ],
});

const refine = loop({
  name: 'refine',
  description: 'Rewrites the reply until it is approved.',
  steps: [
    agent({
      name: 'writer',
      description: 'Drafts the reply.',
      model,
      instruction: 'Write a short reply. Finding: {finding} Rule: {policy} Background: {background} Review: {review?}',
      outputKey: 'draft',
      afterModel: [redact(/\b(?:\d[ -]?){15}\d\b/)],
    }),
    agent({
      name: 'critic',
      description: 'Reviews the draft.',
      model,
      instruction: 'Approve this reply if it is kind and complete: {draft}',
      outputSchema: z.object({ approved: z.boolean(), advice: z.string() }),
      outputKey: 'review',
    }),
  ],
  maxIterations: 3,
  until: ({ output }) => output?.approved === true,
});

const mailer = agent({
  name: 'mailer',
  description: 'Sends the reply.',
  model,
  instruction: 'Send the reply with send_mail.',
  tools: [sendMail],
  beforeModel: [finishWhen('sent', { reply: ({ state }) => `Sent: ${state.draft}` })],
});

/** Try "I was charged twice", which waits for approval of the refund, or "The app crashes". */
export default sequence({
  name: 'desk',
  description: 'A support desk.',
  beforeAgent: [blockWords(['password', 'パスワード'], { reply: 'Please never send us a password.' })],
  steps: [triage, research, refine, mailer],
});

function script(request: ModelRequest): ReplyInput {
  const specialist = /charge|refund|invoice|請求|返金/i.test(latestMessage(request)) ? 'billing' : 'technical';
  const transfer = (agentName: string): ReplyInput => ({ calls: [{ name: 'transfer_to_agent', args: { agentName } }] });
  const result = toolResult(request);
  switch (request.agent) {
    case 'triage':
      return transfer(specialist);
    case 'billing':
      if (specialist !== 'billing') return transfer('triage');
      if (!result) return { calls: [{ name: 'refund', args: { amount: 40 } }] };
      return result.error ? 'The refund was not approved.' : 'The second charge is refunded.';
    case 'technical':
      return specialist === 'technical' ? 'Updating the app fixes the crash.' : transfer('triage');
    case 'policy':
      return 'We answer within one working day.';
    case 'background':
      return 'Nothing earlier bears on this.';
    case 'writer': {
      const finding = request.instruction?.match(/Finding: (.*) Rule:/)?.[1];
      return request.instruction?.includes('Apologise') ? `We are sorry for the trouble. ${finding}` : `${finding}`;
    }
    case 'critic':
      return JSON.stringify(
        request.instruction?.includes('sorry')
          ? { approved: true, advice: '' }
          : { approved: false, advice: 'Apologise first.' },
      );
    default:
      return { calls: [{ name: 'send_mail' }] };
  }
}
