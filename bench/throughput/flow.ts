import { agent, tool } from 'agentchart';
import * as z from 'zod';

const book = tool({
  name: 'book',
  description: 'Books a table.',
  parameters: z.object({ guests: z.number() }),
  execute: ({ guests }, { state }) => {
    state.set('guests', guests);
    return { booked: guests };
  },
});

/** Two model calls that answer at once, and between them a tool that must not run twice. */
export const flow = agent({
  name: 'booker',
  instruction: 'Book what the user asks for.',
  tools: [book],
  model: {
    name: 'instant',
    generate: async ({ contents }) => ({
      parts: contents.at(-1).parts[0].functionResponse
        ? [{ text: 'Booked.' }]
        : [{ functionCall: { name: 'book', args: { guests: 2 } } }],
    }),
  },
});
