import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import type { EvalOptions, EvalProgress } from 'agentchart/testing';
import { AgentError } from '../core/error.ts';
import { EXIT, failureOf, reportFailure } from './exit.ts';
import { load } from './load.ts';
import { printable, printableJson } from './printable.ts';

/** The flags that are not named here are options of `evaluate`. */
interface EvalFlags extends EvalOptions {
  json?: boolean;
  save?: string;
  junit?: string;
  failIfWorse?: boolean;
}

/** `agentchart eval`. Gives the exit status. */
export async function evaluate(file: string, paths: string[], flags: EvalFlags): Promise<number> {
  try {
    return await evaluateOrThrow(file, paths, flags);
  } catch (error) {
    const status = reportFailure(error);
    // What goes wrong in a case is in the report, so an input that is refused here came from the arguments.
    return failureOf(error).code === 'invalid_input' ? EXIT.usage : status;
  }
}

async function evaluateOrThrow(file: string, paths: string[], flags: EvalFlags): Promise<number> {
  const { json, save, junit, failIfWorse, ...given } = flags;
  if (save) prepareOutput(save, /"format":\s*"agentchart eval report/);
  if (junit) prepareOutput(junit, /<testsuite/);
  const { flow, options, exports, library, importModule } = await load(file);
  const testing = await library('agentchart/testing');
  const settings = { ...exports.evalOptions, ...given, importModule };
  if (failIfWorse && !settings.baseline) throw new AgentError('invalid_input', '--fail-if-worse needs --baseline.');

  const unhandled = outliveUnhandledErrors();
  const report = await testing.evaluate({ flow, options }, paths, { onProgress: progressPrinter(), ...settings });
  // Node reports a rejected promise only once the current task is over.
  await setImmediate();
  process.stdout.write(`${json ? printableJson(report) : printable(testing.formatEvalReport(report))}\n`);
  if (save && report.cases.length) writeFileSync(save, `${JSON.stringify(report, null, 2)}\n`);
  if (junit) writeFileSync(junit, testing.formatJUnit(report));
  const isWorse = failIfWorse && report.comparison?.isWorse;
  if (isWorse) process.stderr.write('The flow is worse than the baseline.\n');
  for (const error of unhandled) process.stderr.write(`The flow left an error unhandled: ${printable(error)}\n`);
  return report.ok && !isWorse && !unhandled.size ? EXIT.ok : EXIT.failed;
}

/** A tool that leaves a rejected promise behind must not end the other cases. The set fills with the stacks. */
function outliveUnhandledErrors(): Set<string> {
  const stacks = new Set<string>();
  process.removeAllListeners('uncaughtException');
  process.on('uncaughtException', (error) => stacks.add(error?.stack ?? String(error)));
  return stacks;
}

/** Checks an output file before any money is spent. A slip such as `--save evals/*.json` must not overwrite a file of cases. */
function prepareOutput(file: string, earlier: RegExp): void {
  const stats = existsSync(file) ? statSync(file) : undefined;
  if (stats?.isDirectory() || (stats?.size && !earlier.test(readFileSync(file, 'utf8'))))
    throw new AgentError('invalid_input', `"${file}" exists and is not an earlier report. Name another file.`);
  try {
    mkdirSync(dirname(file), { recursive: true });
  } catch (cause) {
    throw new AgentError('invalid_input', `"${file}" cannot be written: ${failureOf(cause).message}`, { cause });
  }
}

/** A terminal gets one line that is rewritten. A log gets a line at each tenth of the runs. */
function progressPrinter(): (progress: EvalProgress) => void {
  let unpassed = 0;
  return ({ status, done, total }) => {
    if (status !== 'passed') unpassed++;
    const line = `${done} of ${total} runs done${unpassed ? `, ${unpassed} did not pass` : ''}`;
    if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${done < total ? line : ''}`);
    else if (done % Math.ceil(total / 10) === 0) process.stderr.write(`${line}\n`);
  };
}
