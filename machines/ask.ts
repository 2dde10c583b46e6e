import * as z from 'zod';
import { awaitInput } from '../actors/run-step.ts';
import { jsonSchemaOf, type Schema } from '../core/schema.ts';
import type { State } from '../core/state.ts';
import { compile, type Template } from '../core/template.ts';
import { takeReply } from './context.ts';
import { addAnswering, type Flow, type FlowOptions, finishFlow, startFlow } from './flow.ts';

export interface AskOptions<Output = unknown, S = State> extends FlowOptions<S, Output> {
  question: Template<S>;
  /** What the answer has to fit. Default: a string. */
  schema?: Schema<Output>;
}

/** A step that pauses the run until the user answers a question. The answer is its output. */
export function ask<Output = string>(options: AskOptions<Output>): Flow<Output> {
  const chart = startFlow('ask', options, ['question', 'schema'], ask);
  const { name, question, schema = z.string() } = options;
  const answering = addAnswering(chart);
  const wait = awaitInput(
    compile(question, `The question of "${name}"`),
    schema,
    jsonSchemaOf(schema, `The schema of "${name}"`),
  );
  const awaiting = chart.add(chart.reserve('awaitingInput'), {
    description: 'Waits for the user to answer.',
    invoke: { src: chart.actor('awaitInput', wait), onDone: [{ target: answering, updates: [takeReply] }] },
  });
  return finishFlow(chart, { start: [{ target: awaiting }], answering });
}
