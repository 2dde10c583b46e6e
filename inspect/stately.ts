import type { AnyStateMachine } from 'xstate';
import { type Outline, type OutlineEdge, type OutlineState, outline } from './outline.ts';
import { drawn, stepOf, toolWords } from './progress.ts';

type Config = Record<string, unknown>;

/**
 * A composition as the source of one `createMachine` call, for the code import of Stately's editor. Children are nested
 * states and guards are names, so it can be read and simulated there; it calls no model.
 */
export function toStately(machine: AnyStateMachine): string {
  const root = outline(machine);
  const ids = new Map<string, string>();
  const idOf = (id: string): string => ids.getOrInsert(id, `s${ids.size}`);

  function chart(one: Outline): Config {
    const { states, edges } = drawn(one, new Set());
    const level = (parent?: OutlineState): Config => {
      const inside = states.filter((state) => state.parent === parent?.id);
      const keys = keysFor(inside.map(({ label }) => label));
      const initial = keys.filter((_, index) => inside[index]?.initial);
      const configs = inside.map((state, index) => [keys[index], stateConfig(state)]);
      if (!inside.length) return {};
      return {
        ...(initial.length > 1 ? { type: 'parallel' } : { initial: initial[0] }),
        states: Object.fromEntries(configs),
      };
    };
    const stateConfig = (state: OutlineState): Config => {
      const contents = state.role === 'group' || state.role === 'regions' ? level(state) : children(state);
      const leaving = edges.filter(({ from }) => from === state.id);
      return {
        id: idOf(state.id),
        description: [state.description, ...state.tools.map(toolWords)].filter(Boolean).join('\n') || undefined,
        type: state.role === 'final' ? 'final' : undefined,
        ...contents,
        ...transitions(leaving, 'states' in contents),
      };
    };
    return level();
  }

  function children(state: OutlineState): Config {
    const step = stepOf(state);
    if (step || !state.runs.length) return step ? chart(step) : {};
    const keys = keysFor(state.runs.map(({ name }) => name));
    const regions = state.runs.map((run, index) => [keys[index], { description: run.description, ...chart(run) }]);
    return { type: 'parallel', states: Object.fromEntries(regions) };
  }

  function transitions(edges: OutlineEdge[], isCompound: boolean): Config {
    const byEvent = new Map<string, Config[]>();
    for (const { event, to, guard } of edges) byEvent.getOrInsert(event, []).push({ guard, target: `#${idOf(to)}` });
    const take = (event: string): Config[] | undefined => {
      const taken = byEvent.get(event);
      byEvent.delete(event);
      return taken;
    };
    const special = { always: take(''), onDone: isCompound ? take('done') : undefined };
    return { ...special, on: byEvent.size ? Object.fromEntries(byEvent) : undefined };
  }

  const config = { id: keysFor([root.name])[0], description: root.description, ...chart(root) };
  return `import { createMachine } from 'xstate';\n\nexport const machine = createMachine(${JSON.stringify(config, null, 2)});\n`;
}

/** Labels as the keys of sibling states: all different, and none that XState would read as a path or an id. */
function keysFor(labels: string[]): string[] {
  const keys = new Set<string>();
  for (const label of labels) {
    const plain = label.replace(/[.#\\]/g, '_');
    let key = plain;
    for (let count = 2; keys.has(key) || key in {}; count++) key = `${plain} ${count}`;
    keys.add(key);
  }
  return [...keys];
}
