import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, parse, relative } from 'node:path';
import type { State, UserMessage } from 'agentchart';
import type { Outline } from 'agentchart/inspect';
import { isMachine } from '../../../core/definition.ts';
import { AgentError, messageOf } from '../../../core/error.ts';
import { outlinesIn } from '../../../inspect/progress.ts';
import { recordingNames } from '../../../testing/eval/recordings.ts';
import { writeCalls } from '../../../testing/recording/file.ts';
import { hiding } from '../../../testing/recording/secrets.ts';
import type { Loaded } from '../../load.ts';
import { type LoggedTurn, turnsIn } from '../logged-turns.ts';
import type { Kept, LogEntry } from '../protocol.ts';
import { evalCaseOf, playableTurns, recordedCallsOf } from './eval-case.ts';
import { indented, literal, steppedTest } from './stepped-test.ts';
import { defined } from './stepper-inputs.ts';

/** A conversation to save. */
export interface KeepRequest {
  as: 'eval' | 'test';
  name: string;
  userId?: string;
  log: LogEntry[];
  /** The module's current version. */
  version?: string;
}

/** The module that the conversation was with. */
interface Subject extends Loaded {
  file: string;
  outline: Outline;
}

/** Writes a conversation into the user's project, beside the module. It replaces no file, and leaves secrets out. */
export async function keep(subject: Subject, request: KeepRequest): Promise<Kept> {
  const turns = turnsIn(hiding(request.log, [])(request.log));
  if (request.as === 'eval') return keepCase(subject, request, turns);
  const { dir, name: stem, ext } = parse(subject.file);
  const file = join(dir, `${stem}.${slugOf(request.name)}.test.${ext.includes('ts') ? 'ts' : 'js'}`);
  const target = isMachine(subject.exports.default) ? 'flow' : 'runner';
  const write = (imports: string[], body: string, notes: string[]): Kept => {
    const source = [
      ...imports,
      "import { expect, test } from 'vitest';",
      // This is the one spelling that both Vitest and every setting of TypeScript accept.
      `import ${target} from ${literal(`./${stem}${ext.replace('ts', 'js')}`)};`,
      '',
      `test(${literal(request.name)}, ${body.includes('await evaluate(') ? 'async ' : ''}() => {${indented(`\n${body}`)}\n});\n`,
    ].join('\n');
    return { ...create(file, source), command: `npx vitest run ${quoted(file)}`, notes };
  };

  const stepped = await steppedBody(subject, turns, target, request.userId).catch((error: Error) => error);
  if (typeof stepped === 'string')
    return write(["import { given } from 'agentchart/testing';", "import 'agentchart/vitest';"], stepped, []);
  demandNew(file);
  const reason = messageOf(stepped).split('\n')[0];
  if (!playableTurns(turns).length)
    throw new AgentError('invalid_input', `This conversation cannot be played again in a test. ${reason}`);
  const saved = keepCase(subject, request, turns);
  const urlOf = (path: string): string =>
    `new URL(${literal(relative(dir, path).split(/[\\/]/).map(encodeURIComponent).join('/'))}, import.meta.url)`;
  const body = [
    '// The models answer from a recording. The tools really run.',
    `const cases = ${urlOf(saved.file)};`,
    `const report = await evaluate(${target}, cases, { replay: ${urlOf(recordingsOf(subject))} });`,
    'expect(report.ok, formatEvalReport(report)).toBe(true);',
  ];
  const why = `This conversation cannot be played without your tools, so the test runs them, on the case in ${saved.file}. ${reason}`;
  return write(["import { evaluate, formatEvalReport } from 'agentchart/testing';"], body.join('\n'), [
    why,
    ...saved.notes,
  ]);
}

async function steppedBody(
  { flow, options, outline, library }: Subject,
  turns: LoggedTurn[],
  target: string,
  userId: string | undefined,
): Promise<string> {
  const { given } = await library('agentchart/testing');
  const tools = outlinesIn(outline).flatMap(({ states }) => states.flatMap(({ tools }) => tools));
  const optionsOf = (state: State) =>
    defined({ userId, state: Object.keys(state).length ? state : undefined, limits: options.limits });
  return steppedTest(turns, {
    endingTools: new Set(tools.flatMap(({ name, ends }) => (ends ? name : []))),
    start: (message, state) => given(flow, message, optionsOf(state)),
    sourceOfStart(message: UserMessage, state) {
      const rest = Object.keys(optionsOf(state)).length ? `, ${literal(optionsOf(state))}` : '';
      return `given(${target === 'flow' ? target : 'runner.flow'}, ${literal(message)}${rest})`;
    },
  });
}

function keepCase(subject: Subject, { name, userId, log, version }: KeepRequest, all: LoggedTurn[]): Kept {
  const turns = playableTurns(all);
  const rule =
    'A case cannot hold a turn that failed or was stopped, or that went on by an event, by a timer or after a later message';
  if (!turns.length) throw new AgentError('invalid_input', `${rule}, and the first one here is such a turn.`);
  const evalCase = evalCaseOf(name, userId, turns, subject.outline);
  const recordings = recordingsOf(subject);
  const file = join(dirname(recordings), `${slugOf(name)}.eval.json`);
  const created = create(file, `${JSON.stringify({ format: 'agentchart eval 1', cases: [evalCase] }, null, 2)}\n`);
  writeCalls(join(recordings, `${recordingNames([evalCase])[0]}.1.json`), recordedCallsOf(turns));
  const hasOldCode = log.some((entry) => entry.type === 'code' && entry.version !== version);
  return {
    ...created,
    command: `npx agentchart eval ${[subject.file, file].map(quoted).join(' ')} --replay ${quoted(recordings)}`,
    notes: [
      ...(turns.length < all.length ? [`${rule}, so it ends before turn ${turns.length + 1}.`] : []),
      ...(hasOldCode
        ? ['The code has changed since some of these turns. If the requests differ now, use --record once.']
        : []),
    ],
  };
}

function recordingsOf({ file }: Subject): string {
  return join(dirname(file), 'evals', parse(file).name, 'recordings');
}

function create(file: string, text: string): Pick<Kept, 'file' | 'text'> {
  demandNew(file);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text, { flag: 'wx' });
  return { file, text };
}

function demandNew(file: string): void {
  if (existsSync(file)) throw new AgentError('invalid_input', `${file} exists already. Choose another name.`);
}

/** A name's letters and digits, in any script, as part of a file name. */
function slugOf(name: string): string {
  const words = name
    .normalize('NFC')
    .toLowerCase()
    .match(/[\p{L}\p{M}\p{N}]+/gu) ?? ['conversation'];
  return [...words.join('-')].slice(0, 50).join('');
}

/** A path as one word for a shell. */
function quoted(path: string): string {
  return /^[\p{L}\p{M}\p{N}_./\\:-]+$/u.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`;
}
