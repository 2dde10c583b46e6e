import { appendFileSync, readFileSync } from 'node:fs';
import { agent, parallel, sequence, tool } from 'agentchart';
import { scriptedModel } from 'agentchart/testing';
import { z } from 'zod';

export const linesOf = (log) => readFileSync(log, 'utf8').split('\n').slice(0, -1);

/** The orders in a history. Each turn's message is "order NAME", and a NAME that ends in "!" also needs a refund. */
export const ordersIn = (history) =>
  history.flatMap(({ role, parts }) => (role === 'user' && parts[0].text?.match(/^order (\S+)/)?.[1]) || []);

/** A flow whose tools each add "TOOL ORDER" to the file `log`. It tells `at` where it is, around every effect. */
export function shop(log, at = (_place) => {}) {
  const effect = (name, options) =>
    tool({
      name,
      description: name,
      parameters: z.object({ order: z.string() }),
      ...options,
      async execute({ order }, { state }) {
        at(`before ${name}`);
        appendFileSync(log, `${name} ${order}\n`);
        at(`after ${name}`);
        for (const key of [name, `app:${name}`]) state.update(key, (count) => (count ?? 0) + 1);
        return { order };
      },
    });

  const worker = (name, tools) =>
    agent({
      name,
      instruction: name,
      tools,
      model: scriptedModel(({ contents }) => {
        at(`model of ${name}`);
        const order = ordersIn(contents).at(-1);
        if (contents.at(-1).parts.some((part) => part.functionResponse)) return `${name} finished ${order}`;
        const wanted = tools.filter((each) => each.name !== 'refund' || order.endsWith('!'));
        return { calls: wanted.map((each) => ({ name: each.name, args: { order } })) };
      }),
    });

  const clerk = worker('clerk', [
    effect('charge'),
    effect('look', { idempotent: true }),
    effect('refund', { needsApproval: true }),
  ]);
  const branches = [worker('mailer', [effect('mail')]), worker('packer', [effect('pack')])];
  return sequence({ name: 'shop', steps: [clerk, parallel({ name: 'send', branches })] });
}

/** Approves every wait, except to run again an interrupted tool that the log shows to have taken effect. */
export async function finish(runner, log, result) {
  if (result.status !== 'paused') return result;
  const done = linesOf(log);
  const answers = result.pending.map(({ id, kind, tool, args }) => [
    id,
    { approved: kind === 'approval' || !done.includes(`${tool} ${args.order}`) },
  ]);
  return finish(runner, log, await runner.resume(result.sessionId, Object.fromEntries(answers)));
}
