import { setTimeout } from 'node:timers/promises';

/** Plays one of the cases of endings.js on a toolkit, and gives what happened in its last turn. */
export async function playEnding(toolkit, ending) {
  let seen;

  /** The part that the model of agent `name` answers with. Both toolkits keep history in Gemini's shape. */
  async function reply(name, contents, signal) {
    seen.calls++;
    seen.sawBlocked ||= JSON.stringify(contents).includes('Paris');
    if (name === 'Slow') {
      await setTimeout(50, undefined, { signal });
      seen.slowFinished = true;
    }
    if (name === 'E' && !contents.at(-1).parts[0].functionResponse) return { functionCall: { name: 'send', args: {} } };
    return { text: `${name} answers.` };
  }

  function send() {
    seen.toolRuns++;
    return 'sent';
  }

  const kit = toolkit.kit({ ...ending, reply, send });
  let flows = 0;
  function build(flow) {
    if (typeof flow === 'string') return kit.agent(flow);
    const [kind, ...steps] = flow;
    const rounds = kind === 'loop' && steps.shift();
    return kit[kind](`${kind}_${flows++}`, steps.map(build), rounds);
  }

  const turn = await kit.session(build(ending.flow));
  for (const message of ending.messages ?? ['Hello']) {
    seen = { calls: 0, toolRuns: 0, slowFinished: false, sawBlocked: false };
    seen.answer = await turn(message);
  }
  // A slow call that was left running has time to finish.
  await setTimeout(60);
  return seen;
}
