import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { CALLBACKS, everyKind } from '../charts/every-kind.ts';
import { largeFlow } from './large-flow.ts';

// Programs are compiled against the declarations that the package ships, as a user's are.

const folder = mkdtempSync(resolve('.types-'));
afterAll(() => rmSync(folder, { recursive: true }));

function tsc(...args) {
  const { stdout } = spawnSync(process.execPath, ['node_modules/typescript/bin/tsc', ...args], { encoding: 'utf8' });
  return stdout;
}

beforeAll(() => {
  const config = { extends: '../tsconfig.build.json', include: [], files: ['../index.ts', '../testing/index.ts'] };
  writeFileSync(`${folder}/build.json`, JSON.stringify(config));
  expect(tsc('-p', `${folder}/build.json`, '--outDir', `${folder}/types`)).toBe('');
}, 120_000);

/** The compiler's errors for a program, given as the text of its files. */
function errorsIn(sources, options = {}) {
  const paths = { agentchart: ['./types/index.d.ts'], 'agentchart/testing': ['./types/testing/index.d.ts'] };
  for (const [name, source] of Object.entries(sources)) writeFileSync(`${folder}/${name}`, source);
  const config = { extends: '../tsconfig.json', compilerOptions: { paths, ...options }, files: Object.keys(sources) };
  writeFileSync(`${folder}/tsconfig.json`, JSON.stringify(config));
  return tsc('-p', folder);
}

const read = (...names) => Object.fromEntries(names.map((name) => [name, readFileSync(`test/types/${name}`, 'utf8')]));

test('mistyped keys, routes, states, guards, tools and events are compile errors', () => {
  expect(errorsIn(read('api.ts', 'charts.ts'))).toBe('');
}, 120_000);

test('deps are typed once they are declared', () => {
  expect(errorsIn(read('deps.ts'))).toBe('');
}, 120_000);

test('a flow of 50 agents compiles, its type can be exported, and a mistake in it has a short error', () => {
  const mistakes = `
    createActor(a7).getSnapshot().matches('calingModel');
    a7.provide({ guards: { blokWords: () => false } });
    agent({ name: 'b', model, instruction: '{plna}' });
    rule({ name: 'r', when: () => true, ends: 'all' });`;
  const errors = errorsIn({ 'large.ts': largeFlow(50) + mistakes }, { declaration: true })
    .trim()
    .split('\n');
  expect(errors).toEqual([
    expect.stringMatching(/'"calingModel"' is not assignable/),
    expect.stringMatching(/'blokWords' does not exist.*Did you mean to write 'blockWords'/),
    expect.stringMatching(/State has no key \{plna\}/),
    expect.stringMatching(/TS2322: Type '"all"' is not assignable/),
  ]);
  expect(Math.max(...errors.map(({ length }) => length))).toBeLessThan(700);
}, 120_000);

test('the types have the names of the states, guards and tags in the charts, and no others', () => {
  cpSync('test/charts/every-kind.ts', `${folder}/every-kind.ts`);
  const union = (names) => [...new Set(names)].map((name) => JSON.stringify(name)).join(' | ');
  const flows = Object.entries(everyKind).map(([key, { states, implementations }]) => ({
    type: `(typeof everyKind)['${key}']`,
    states: Object.keys(states).filter((state) => !CALLBACKS.includes(state)),
    guards: Object.keys(implementations.guards),
    tags: Object.values(states).flatMap(({ tags }) => tags),
  }));
  const all = (kind) => union(flows.flatMap((flow) => flow[kind]));
  const source = `
    import type { SnapshotFrom } from 'xstate';
    import type { everyKind } from './every-kind.ts';
    type Kinds = (typeof everyKind)[keyof typeof everyKind];
    type States<M extends Kinds> = SnapshotFrom<M>['value'];
    type Guards<M extends Kinds> = M extends unknown ? keyof NonNullable<Parameters<M['provide']>[0]['guards']> : never;
    type Tags = Parameters<SnapshotFrom<Kinds>['hasTag']>[0];
    type Literal<T> = T extends string ? ({} extends Record<T, 1> ? never : T extends object ? never : T) : never;
    declare function none<Stray extends never>(): void;
    ${flows.map(({ type, states }) => `none<Exclude<${union(states)}, States<${type}>>>();`).join('\n')}
    ${flows.map(({ type, guards }) => `none<Exclude<${union(guards)}, Guards<${type}>>>();`).join('\n')}
    none<Exclude<${all('tags')}, Tags> | Exclude<Tags, ${all('tags')}>>();
    none<Exclude<Literal<States<Kinds>>, ${all('states')} | 'transferred'>>();
    none<Exclude<Literal<Guards<Kinds>>, ${all('guards')}>>();
    none<string extends States<Kinds> | Guards<Kinds> ? 'any string' : never>();`;
  expect(errorsIn({ 'names.ts': source })).toBe('');
}, 120_000);
