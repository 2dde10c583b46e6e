import { mkdtempDisposableSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import type { Price } from 'agentchart';
import type { SavingsSource } from 'agentchart/testing';
import { AgentError, messageOf } from '../core/error.ts';
import { EXIT } from './exit.ts';
import { load } from './load.ts';
import { printable, printableJson } from './printable.ts';

const isModule = (file: string): boolean => /\.[cm]?[jt]sx?$/i.test(file);
const isRecording = (file: string): boolean => /\.json$/i.test(file);

/** `agentchart savings`. Gives the exit status. */
export async function savings(files: string[], { json, price }: { json?: boolean; price?: Price }): Promise<number> {
  const [module, second] = files.filter(isModule);
  if (second) throw new AgentError('invalid_input', `Name one module, not both ${module} and ${second}.`);
  const loaded = module === undefined ? undefined : await load(module);
  const { findSavings, formatSavings } = await (loaded?.library('agentchart/testing') ?? import('agentchart/testing'));
  using opened = new DisposableStack();
  const folder = opened.use(mkdtempDisposableSync(join(tmpdir(), 'agentchart-'))).path;

  const sources: SavingsSource[] = [];
  for (const file of new Set(files.filter((file) => !isModule(file)))) {
    if (isRecording(file)) sources.push(file);
    else {
      const { sqliteStore } = await import('agentchart/sqlite');
      sources.push(sqliteStore(opened.use(openCopy(file, join(folder, `${sources.length}.db`)))));
    }
  }
  if (!sources.length && loaded?.options.store) sources.push(loaded.options.store);
  if (!sources.length) {
    const advice = 'Export a runner that has a store, or also name a SQLite file or a recording';
    throw new AgentError('invalid_input', `${module} has no stored sessions. ${advice}.`);
  }
  const report = await findSavings(sources, { flow: loaded?.flow, price });
  if (!report.spent.modelCalls) process.stderr.write('There are no model calls to read.\n');
  const text = json ? printableJson(report) : printable(formatSavings(report));
  if (text) process.stdout.write(`${text}\n`);
  return EXIT.ok;
}

/** A store sets up and migrates the database that it is given, so it is given a copy. */
function openCopy(file: string, copy: string): DatabaseSync {
  if (!statSync(file, { throwIfNoEntry: false })?.isFile())
    throw new AgentError('invalid_input', `There is no file "${file}". Name a module, a SQLite file or a recording.`);
  try {
    using original = new DatabaseSync(resolve(file), { readOnly: true });
    original.prepare('SELECT version FROM agentchart_schema').all();
    original.prepare('VACUUM INTO ?').run(copy);
  } catch (cause) {
    const problem = `${file} cannot be read as a SQLite file of agentchart's sessions: ${messageOf(cause)}.`;
    throw new AgentError('invalid_input', problem, { cause });
  }
  return new DatabaseSync(copy);
}
