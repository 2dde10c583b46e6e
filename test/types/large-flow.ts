/** The source of a sequence of agents, each with typed state, a template, rules, two tools and tool hooks. */
export function largeFlow(agents: number): string {
  const names = Array.from({ length: agents }, (_, index) => `a${index}`);
  const agent = (name: string): string => `
    export const ${name} = agent({
      name: '${name}', model, instruction: 'Improve {a0?} and {${name}?}.',
      outputKey: '${name}', outputSchema: z.object({ ${name}: z.number() }),
      beforeModel: [blockWords(['Paris']), finishWhen('a0'), tokenBudget(1000)],
      tools: [
        tool({ name: 'set_${name}', description: '', parameters: z.object({ n: z.number() }), execute: ({ n }, { state }) => state.set('${name}', { ${name}: n }) }),
        tool({ name: 'find', description: '', parameters: z.object({ query: z.string() }), execute: ({ query }) => query }),
      ],
      afterTool: rule({ name: 'large', when: ({ tool, args }) => tool === 'set_${name}' && args.n > 9 }),
      beforeTool: ({ tool, args }) => (tool === 'find' ? args.query.trim() : undefined),
    });`;
  return `
    import { blockWords, type Model, run, sequence, tokenBudget, withState } from 'agentchart';
    import { createActor } from 'xstate';
    import * as z from 'zod';
    declare const model: Model;
    const { agent, finishWhen, rule, tool } = withState(z.object({ ${names.map((name) => `${name}: z.object({ ${name}: z.number() })`)} }));
    ${names.map(agent).join('')}
    export const all = sequence({ name: 'all', steps: [${names}] });
    createActor(all).getSnapshot().matches('a0');
    export const last: number | undefined = (await run(all, 'Hi')).output?.${names.at(-1)};`;
}
