import type { AnyStateMachine } from 'xstate';
import { demandOptions } from '../core/definition.ts';
import { type Outline, type OutlineState, outline } from './outline.ts';
import { atlasOf, drawn, isPlain, progressOf, stepOf, toolWords } from './progress.ts';
import type { Move } from './trace.ts';

interface MermaidOptions {
  /** A `trace()` of a run. The states that it visited are filled, and the transitions that it took are ticked. */
  path?: { moves: readonly Move[] };
}

/** A composition as a Mermaid state diagram, each agent and workflow inside the state that runs it. */
export function toMermaid(machine: AnyStateMachine, options: MermaidOptions = {}): string {
  demandOptions(options, ['path'], 'toMermaid');
  const root = outline(machine);
  const { taken, visited, failed } = progressOf(atlasOf(root), options.path?.moves ?? []);
  const names = new Map<string, string>();
  const nameOf = (id: string): string => names.getOrInsert(id, `s${names.size}`);
  const classes: Record<'visited' | 'failed', string[]> = { visited: [], failed: [] };

  const box = (id: string, label: string, inside: string[]): string[] => {
    const head = `state "${label}" as ${nameOf(id)}`;
    if (inside.length) return [`${head} {`, ...inside.map((line) => `  ${line}`), '}'];
    if (failed.has(id) || visited.has(id)) classes[failed.has(id) ? 'failed' : 'visited'].push(nameOf(id));
    return [head];
  };

  const contents = (child: Outline): string[] => (isPlain(child, taken) ? [] : body(child));

  const child = (inner: Outline): string[] => {
    if (inner.states.some(({ id }) => visited.has(id))) visited.add(inner.id);
    return box(inner.id, escaped(inner.name), contents(inner));
  };

  function body(chart: Outline): string[] {
    const { states, edges } = drawn(chart, taken);
    const state = (one: OutlineState): string[] => {
      const step = stepOf(one);
      const inside = step ? contents(step) : [...level(one.id), ...one.runs.flatMap(child)];
      const label = [one.label, ...one.tools.map(toolWords)].map(escaped).join(inside.length ? ' · ' : '<br>');
      return box(one.id, label, inside);
    };
    const level = (parent: string | undefined): string[] =>
      states
        .filter((one) => one.parent === parent)
        .flatMap((one) => [...state(one), ...(one.initial ? [`[*] --> ${nameOf(one.id)}`] : [])]);
    const arrows = edges.map(({ id, from, to, label }) => {
      const text = `${taken.has(id) ? '✓ ' : ''}${escaped(label)}`.trim();
      return `${nameOf(from)} --> ${nameOf(to)}${text && `: ${text}`}`;
    });
    return [...level(undefined), ...arrows];
  }

  const lines = box('', escaped(root.name), body(root));
  for (const [name, style] of STYLES)
    if (classes[name].length) lines.push(`classDef ${name} ${style}`, `class ${classes[name].join(',')} ${name}`);
  return `stateDiagram-v2\n${lines.map((line) => `  ${line}\n`).join('')}`;
}

const STYLES = [
  ['visited', 'fill:#dbeafe,stroke:#2563eb,color:#0f172a'],
  ['failed', 'fill:#fee2e2,stroke:#dc2626,color:#0f172a'],
] as const;

/** Mermaid reads punctuation as syntax, Markdown or HTML, and "direction LR" anywhere in a line as a command. */
function escaped(text: string): string {
  return text
    .replace(/\s+/g, ' ')
    .replace(
      /[^\p{L}\p{M}\p{N} _,]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])|(?<=direction) |^ | $/giu,
      (character) => `#${character.codePointAt(0)};`,
    );
}
