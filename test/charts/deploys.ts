import { createRunner, memoryStore } from 'agentchart';
import { vi } from 'vitest';
import { decode } from '../../sessions/format.ts';
import { dyingStore } from '../core/kit.ts';
import { answerAll } from '../format/runs/finish.ts';
import { partsWith } from '../format/runs/flows.ts';

// A flow is given as a function of its parts, so that each "process" builds its own.

const as = { sessionId: 's', userId: 'u1' };

/** A store, and the effects that every process on it has had. */
export function deployment() {
  const store = memoryStore();
  const effects = [];
  const parts = partsWith((effect) => void effects.push(effect));
  // A bundle brings its own copy of the library.
  const runner = (build, on = store) => (build.createRunner ?? createRunner)(build(parts), { store: on });
  return {
    store,
    effects,
    runner,
    /** The tools and steps that have run and must not run twice. */
    tools: () => effects.filter((effect) => effect.startsWith('tool ')).map((effect) => effect.slice(5)),
    /** The JSON of the run as it stands in the store. It is empty if there is none. */
    savedRun: async () =>
      [...(decode(await store.read('s')).run?.base.parts.values() ?? [])]
        .flatMap(({ values }) => values.map((part) => JSON.stringify(part)))
        .join(),
    start: (build, state?) => runner(build).run('Go', { ...as, state }),
    /** Runs and answers every wait until the process dies after `writes` writes. Gives whether it did die. */
    async crash(build, writes, state?) {
      const dying = runner(build, dyingStore(store, writes));
      try {
        await answerAll(dying, 's', await dying.run('Go', { ...as, state }));
        return false;
      } catch (error) {
        if (error.code !== 'store_failed') throw error;
        vi.setSystemTime(Date.now() + 60_000);
        return true;
      }
    },
    async finish(build) {
      const next = runner(build);
      const stored = await next.getSession('s');
      return answerAll(next, 's', stored.status === 'paused' ? stored : await next.resume('s'));
    },
  };
}

/** Gives a deployment for each place at which a run of `build` can be left in the store. */
export async function* everyCrash(build, state?) {
  for (let writes = 1; ; writes++) {
    const app = deployment();
    if (!(await app.crash(build, writes, state))) return;
    if (await app.savedRun()) yield app;
  }
}
