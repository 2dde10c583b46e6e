import { agent, decide, type StepInput } from 'agentchart';
import { assign, setup } from 'xstate';
import * as z from 'zod';
import { geminiOr, latestMessage } from './model.ts';

const model = geminiOr((request) => {
  if (request.agent === 'confirm') return `Your order is ${request.instruction?.split(' ').at(-1)}`;
  const offered = request.tools.map(({ name }) => name);
  if (/cancel|キャンセル/i.test(latestMessage(request)))
    return { calls: [{ name: 'cancel', args: { reason: 'Asked to.' } }] };
  return { calls: [offered.includes('ship') ? { name: 'ship' } : { name: 'charge', args: { amount: 40 } }] };
});

const next = decide({
  name: 'next',
  description: 'Has the model choose the next event.',
  model,
  instruction: 'Move the order on as the customer wishes. It costs 40.',
  events: {
    charge: z.object({ amount: z.number() }).describe('Takes the payment.'),
    ship: z.object({}).describe('Sends the goods.'),
    cancel: z.object({ reason: z.string() }).describe('Cancels the order.'),
  },
});

const confirm = agent({
  name: 'confirm',
  description: 'Tells the customer.',
  model,
  instruction: 'Tell the customer that the order is {order}.',
});

/** The model picks the events, and the guards decide which it may pick: it cannot ship an order that is not paid. */
export default setup({
  types: {} as {
    input: StepInput;
    context: { paid: boolean; order?: 'shipped' | 'cancelled' };
    events: { type: 'charge'; amount: number } | { type: 'ship' } | { type: 'cancel'; reason: string };
  },
  actors: { next, confirm },
  guards: {
    isPaid: ({ context }) => context.paid,
    isRightAmount: ({ context, event }) => !context.paid && event.type === 'charge' && event.amount === 40,
  },
}).createMachine({
  id: 'order',
  context: { paid: false },
  initial: 'open',
  states: {
    open: {
      description: 'The order is open.',
      invoke: { src: 'next' },
      on: {
        charge: { guard: 'isRightAmount', actions: assign({ paid: true }), target: 'open', reenter: true },
        ship: { guard: 'isPaid', actions: assign({ order: 'shipped' }), target: 'confirming' },
        cancel: { actions: assign({ order: 'cancelled' }), target: 'confirming' },
      },
    },
    confirming: {
      description: 'Confirms it to the customer.',
      invoke: { src: 'confirm', input: ({ context }) => ({ state: { order: context.order } }), onDone: 'closed' },
    },
    closed: { type: 'final' },
  },
});
