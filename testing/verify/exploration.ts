import type { AnyStateMachine } from 'xstate';
import type { Definition } from '../../core/definition.ts';
import type { Schema } from '../../core/schema.ts';
import type { Template } from '../../core/template.ts';
import type { AgentOptions } from '../../machines/agent/options.ts';
import type { AnyOptions } from '../../machines/flow.ts';
import type { RequestedActor } from '../../xstate/dry-run.ts';
import type { MachineGraph, Tally } from './graph.ts';

/** The machine that is being explored, and what it shares with the rest of the flow. */
export interface Exploration {
  machine: AnyStateMachine;
  /** Absent for a hand-written machine. */
  definition: Definition | undefined;
  /** For a tool call, its agent. Otherwise the same as `definition`. */
  owner: Definition | undefined;
  /** The user has listed it in `pure`, or in `noSpawn`. */
  isPure: boolean;
  spawnsNothing: boolean;
  /** The tools and steps of `finishesAfter`. */
  finishers: readonly string[];
  graphOf(child: AnyStateMachine): MachineGraph;
  assume(assumption: string): void;
  /** Notes that the machine can do more than its graph will show. Exploring goes on, to find what it can. */
  doubt(reason: string): void;
}

/** The exploration of a chart that agentchart has built. */
export interface BuiltInExploration extends Exploration {
  definition: Definition;
  owner: Definition;
}

export function isBuiltIn(exploration: Exploration): exploration is BuiltInExploration {
  return exploration.definition !== undefined;
}

/** The options of any builder, as far as `verify` reads them. */
type BuilderOptions = AnyOptions &
  Partial<AgentOptions<unknown>> & {
    events?: Record<string, Schema>;
    question?: Template;
    answeredBy?: string;
    schema?: Schema;
    branches?: readonly unknown[];
    over?: string;
    as?: string;
    maxItems?: number;
  };

export function optionsOf(definition: Definition | undefined): Partial<BuilderOptions> {
  return definition?.options ?? {};
}

/** What the replaced guards and actions of a chart can ask for during one macrostep. */
export interface MacrostepControls {
  /** An open choice. The macrostep is made once with each answer. */
  maybe(): boolean;
  /** The answer of a guard that may go either way. It is asked afresh each time, since the real one may answer differently. */
  either(guard: string): boolean;
  /** Whether the event is the end of a tool whose `sets` has made this state key truthy. */
  isTruthy(key: string): boolean;
  /** As `either`, for a case that a printed path mentions only when it is so. */
  rarely(what: string): boolean;
  /** Notes that the macrostep uses up one of an allowance. */
  count(tally: Tally): void;
  invoke(invocation: RequestedActor): void;
  stopAll(): void;
}

/** Thrown when a machine cannot be explored to the end. Its message completes "… was not explored: ". */
export class GiveUp extends Error {}

/** Takes the place of an action that cannot change where the chart goes. */
export function skip(): void {}

/** Takes the place of a guard or action that cannot be followed. Only a path that comes to it gives up. */
export function refuse(what: string): () => never {
  return () => {
    throw new GiveUp(`it uses ${what}`);
  };
}

/** The assumption that is listed for a user's function which decides where a chart goes. */
export function eitherWay(guard: string, machine: string): string {
  return `Guard "${guard}" of "${machine}" may go either way.`;
}
