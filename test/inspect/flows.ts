import { agent, rule, sequence } from 'agentchart';
import { scriptedModel } from 'agentchart/testing';
import { createMachine } from 'xstate';

export const ODD_NAMES = [
  'say "hi"; --> [*] : {x} }',
  '<img src=x onerror=alert(1)> &amp; #35;',
  '%%{init: {"theme":"dark"}}%% %% note',
  'direction LR',
  '**bold** __under__ `code` $$x$$',
  'パリ、東京（本店）🙂',
  'state end class',
  'fa:fa-user \\n',
];

const model = scriptedModel(() => 'Hello.');

/** Has each odd name as a rule, and as a state and an event of a hand-written machine. */
export const odd = sequence({
  name: 'state',
  steps: [
    agent({ name: 'end', model, beforeModel: ODD_NAMES.map((name) => rule({ name, when: () => false })) }),
    createMachine({
      id: 'note',
      initial: 'first',
      states: {
        first: { on: Object.fromEntries(ODD_NAMES.map((name, index) => [`on ${name}`, `#odd${index}`])) },
        ...Object.fromEntries(ODD_NAMES.map((name, index) => [`in ${name}`, { id: `odd${index}` }])),
      },
    }),
  ],
});
