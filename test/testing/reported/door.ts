import { setup } from 'xstate';

export const door = setup({
  guards: { hasKey: ({ event }) => event.key === true, hasCode: ({ event }) => event.code === 1234 },
}).createMachine({
  id: 'door',
  initial: 'shut',
  states: {
    shut: {
      on: {
        push: [
          { guard: 'hasKey', target: 'open' },
          { guard: 'hasCode', target: 'open' },
        ],
      },
    },
    open: { after: { 5000: 'shut' } },
  },
});
