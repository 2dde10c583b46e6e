import type { Retry } from '../../actors/model-attempt.ts';
import { type Callbacks, HOOKS, type Hook } from '../../callbacks/hooks.ts';
import { demandOptions } from '../../core/definition.ts';
import { demand, demandCount } from '../../core/error.ts';
import { isRecord } from '../../core/json.ts';
import type { Model } from '../../core/model.ts';
import type { ModelConfig } from '../../core/model-config.ts';
import type { Schema } from '../../core/schema.ts';
import type { State } from '../../core/state.ts';
import type { TemplateFunction } from '../../core/template.ts';
import type { CheckedTemplate } from '../../core/template-keys.ts';
import { demandTimeout, type Tool } from '../../tools/tool.ts';
import type { FlowOptions } from '../flow.ts';
import type { Machines } from '../sequence.ts';

/** Counted in turns, so that a call is never parted from its response. The current turn is always sent whole. */
export type HistoryOptions =
  | 'none'
  /** With a `step`, old turns go that many at a time, so that most requests start as the last did and hit the prompt cache. */
  | { window: number; step?: number }
  /** Once more than `compactAfter` turns would be sent, a model summarises all but the last `keep` (default half). */
  | { compactAfter: number; keep?: number; model?: Model };

/** What everything that calls a model takes. */
export interface ModelOptions<S = State, Text extends string = string> {
  model: Model;
  instruction?: CheckedTemplate<Text, S> | TemplateFunction<S>;
  config?: ModelConfig;
  /** How much of the earlier turns the model is sent. Default: all. */
  history?: HistoryOptions;
  retry?: Partial<Retry>;
  /** For each attempt at a model call. Default five minutes. */
  timeoutMs?: number;
  /** How often in a row a mistake (unknown tool, bad arguments, invalid output) goes back to the model. Default 2. */
  maxRepairs?: number;
}

export interface AgentOptions<
  Output = string,
  S = State,
  Name extends string = string,
  Rules extends string = string,
  Text extends string = string,
  Tools extends readonly Tool[] = readonly Tool[],
  SubAgents extends Machines = Machines,
> extends FlowOptions<S, Output, Name, Rules>,
    ModelOptions<S, Text>,
    Callbacks<S, Exclude<Hook, keyof FlowOptions>, Rules, Tools[number]> {
  tools?: Tools;
  /** After this many rounds of tools, the model is asked once more, with tools off. Default 25. */
  maxRounds?: number;
  /** The answer has to be JSON that fits it, and `output` is the parsed value. */
  outputSchema?: Schema<Output>;
  /** The model may hand the conversation to one of these. An agent among them keeps later turns too. */
  subAgents?: SubAgents;
  /** For a sub-agent: which of its owner and siblings it may hand over to. Default: all. */
  transferTo?: readonly string[];
}

export const MODEL_OPTIONS: readonly string[] = [
  'model',
  'instruction',
  'config',
  'history',
  'retry',
  'timeoutMs',
  'maxRepairs',
  ...HOOKS.slice(1, -1),
];

export const MAX_REPAIRS = 2;
export const MAX_ROUNDS = 25;
/** How often in one run an agent may ask for the rest of a reply. */
export const MAX_CONTINUATIONS = 8;

const RETRY: Retry = { attempts: 3, delayMs: 500, maxDelayMs: 60_000 };

/** Checks the options of a model's use, and gives the retry policy. */
export function checkModelOptions(options: ModelOptions & { name: string }): Retry {
  const { name, model, history, timeoutMs, maxRepairs = MAX_REPAIRS } = options;
  const of = `of "${name}"`;
  demand(typeof model?.generate === 'function', `"${name}" needs a model, such as gemini('gemini-flash-latest').`);
  demandTimeout(timeoutMs, `"${name}"`);
  demandCount(maxRepairs, `maxRepairs ${of}`, 0);
  if (history !== undefined && history !== 'none') {
    demand(isRecord(history), `The history ${of} must be 'none', { window } or { compactAfter }.`);
    demandOptions(
      history,
      'window' in history ? ['window', 'step'] : ['compactAfter', 'keep', 'model'],
      `The history ${of}`,
    );
    if ('window' in history) {
      demandCount(history.window, `The history window ${of}`, 0);
      demandCount(history.step ?? 1, `The history step ${of}`);
      demand((history.step ?? 0) <= history.window, `The history step ${of} cannot be larger than its window.`);
    } else {
      demandCount(history.compactAfter, `compactAfter ${of}`);
      demandCount(history.compactAfter - (history.keep ?? 0), `compactAfter minus keep ${of}`, 0);
      demandCount(history.keep ?? 0, `keep ${of}`, 0);
    }
  }
  const retry = { ...RETRY, ...options.retry };
  demandOptions(retry, Object.keys(RETRY), `The retry ${of}`);
  for (const [key, value] of Object.entries(retry))
    demandCount(value, `retry.${key} ${of}`, key === 'attempts' ? 1 : 0);
  return retry;
}

/** The settings of an agent that summarises its history. */
export function compactionOf({ history }: ModelOptions): Extract<HistoryOptions, { compactAfter: number }> | undefined {
  return typeof history === 'object' && 'compactAfter' in history ? history : undefined;
}
