import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Flow, Runner, RunnerOptions } from 'agentchart';
import type { EvalOptions, Properties } from 'agentchart/testing';
import { createJiti, type Jiti } from 'jiti';
import type { AnyStateMachine } from 'xstate';
import { isMachine } from '../core/definition.ts';
import { AgentError, demand, messageOf } from '../core/error.ts';

interface Library {
  agentchart: typeof import('agentchart');
  'agentchart/inspect': typeof import('agentchart/inspect');
  'agentchart/testing': typeof import('agentchart/testing');
}

/** What the commands look for in a module. A CommonJS module's `module.exports` may itself be the runner. */
interface Exports extends Partial<Pick<Runner<Flow>, 'flow' | 'options'>> {
  default?: AnyStateMachine | Runner<Flow>;
  /** `verify` and `evaluate` check these two. */
  properties?: Properties;
  evalOptions?: EvalOptions;
}

/** A user's module. */
export interface Loaded {
  flow: Flow;
  /** The options of the runner that it exports, if it exports one. */
  options: RunnerOptions;
  exports: Exports;
  /** Imports agentchart as the module does, so that there is one copy wherever the command is installed. */
  library<Name extends keyof Library>(name: Name): Promise<Library[Name]>;
  /** Imports another file of the same project. */
  importModule(path: string): Promise<Record<string, unknown>>;
}

/** Runs a module. Refuses one whose default export is neither a machine nor a runner. */
export async function load(file: string): Promise<Loaded> {
  const path = resolve(file);
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile()) {
    const problem = stats ? `"${file}" is a folder` : `There is no file "${file}"`;
    throw new AgentError('invalid_input', `${problem}. Name a module whose default export is a machine or a runner.`);
  }
  const jiti = loaderFor(path);
  const exports = await jiti.import<Exports>(path).catch((cause) => {
    const problem = messageOf(cause)
      .replace(/\nRequire stack:.*/s, '')
      .replace(/\s*\n\s*/g, ' ');
    throw new AgentError('invalid_definition', `Loading ${file} failed: ${problem}`, { cause });
  });
  const exported = exports.default ?? exports;
  const { flow, options } = isMachine(exported) ? { flow: exported, options: {} } : exported;
  demand(
    isMachine(flow) && options,
    `The default export of ${file} must be an agent, a workflow, an XState machine or a runner, as in "export default agent({ … })".`,
  );
  const library: Loaded['library'] = async (name) => {
    if (jiti.esmResolve(name, { try: true })) return await jiti.import(name);
    throw new AgentError('missing_dependency', `The project of ${file} needs the package: npm install agentchart`);
  };
  return { flow, options, exports, library, importModule: (other) => jiti.import(other) };
}

/** Does the part of `load` that runs none of the user's code, so that a later `load` is quick. */
export async function preload(file: string): Promise<void> {
  try {
    const jiti = loaderFor(resolve(file));
    // The compiler is loaded by its first use. Without a filename, the result is not taken from the cache.
    jiti.transform({ source: 'export const ready: boolean = true;', ts: true });
    for (const name of ['agentchart', 'agentchart/inspect', 'zod']) await jiti.import(name);
  } catch {
    // `load` reports whatever is wrong.
  }
}

function loaderFor(path: string): Jiti {
  // Node itself loads JavaScript, and knows no tsconfig.
  return createJiti(path, { tsconfigPaths: /\.[cm]?tsx?$/.test(path), interopDefault: false });
}
