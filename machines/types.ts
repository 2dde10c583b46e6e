import type {
  AnyActorLogic,
  AnyActorRef,
  AnyEventObject,
  AnyStateMachine,
  MetaObject,
  OutputFrom,
  ParameterizedObject,
  StateMachine,
} from 'xstate';
import type { TurnEvent } from '../core/event.ts';
import type { ActorsOf, SchemaOf, Unchecked } from '../core/machine-types.ts';
import type { ModelRequest } from '../core/model.ts';
import type { Outcome, PartialResult } from '../core/outcome.ts';
import type { ReplyInput } from '../core/reply.ts';
import type { State } from '../core/state.ts';
import type { StateKey } from '../core/state-access.ts';
import type { StepContext } from '../tools/tool.ts';
import type { FlowInput } from '../turn/start.ts';
import type { StepInput } from './children.ts';
import type { FlowContext } from './context.ts';
import type { CallbackState, GuardName, Names, StateName, Tag } from './names.ts';

/**
 * An agent or workflow: an XState machine. With no runner, the outermost one also outputs `usage` and `messages`.
 * The builders fill in `N`. Where you leave it out, the type fits a flow with any names, and checks none.
 */
export type Flow<Output = unknown, S = State, N extends Names = Unchecked> = StateMachine<
  FlowContext,
  AnyEventObject,
  Record<string, AnyActorRef | undefined>,
  IfKnown<N, ActorOf<N, Output, S>>,
  ParameterizedObject,
  IfKnown<N, GuardOf<GuardName<N>>>,
  string,
  IfKnown<N, StateName<N> | CallbackState>,
  Tag,
  FlowInput<S> | undefined,
  Outcome<Output, S> & Partial<Omit<PartialResult, 'state'>>,
  TurnEvent,
  MetaObject,
  IfKnown<N, { id: N['name']; meta: N }>
>;

type IfKnown<N, T> = unknown extends N ? Unchecked : T;

type GuardOf<Name> = Name extends string ? { type: Name; params: undefined } : never;

/** Actor logic for `provide`, such as `fromPromise(async ({ input }) => output)`. */
export interface Stub<Input, Output> extends AnyActorLogic {
  getInitialSnapshot: (
    scope: Unchecked,
    input: Input,
  ) => { status: 'done'; output: Output } | { status: 'active' | 'error' | 'stopped' };
}

/** The actors of a flow, each with what `provide` takes in its place. Nothing can replace the wait of an `ask`. */
type ActorOf<N extends Names, Output, S> =
  | Actor<N['children'], AnyStateMachine | Stub<StepInput<S>, unknown>>
  | Actor<N['kind'] extends 'router' ? `${N['name']}_chooser` : never, AnyActorLogic>
  | Actor<N['kind'] extends 'agent' | 'decide' ? ModelActor : never, Stub<ModelRequest, ReplyInput>>
  | Actor<N['kind'] extends 'step' ? 'run' : never, Stub<StepContext<S>, Output>>
  | Actor<N['kind'] extends 'ask' ? 'awaitInput' : never, never>
  | ToolActor<N['tools']>;

type ModelActor = 'callModel' | 'summarise' | `callModel ${number}`;
type Actor<Name, Logic> = Name extends string ? { src: Name; logic: Logic } : never;
type ToolActor<Call> = Call extends { tool: infer Name extends string; input: infer Input }
  ? Actor<`tool ${Name}`, Stub<Input, unknown>>
  : never;

/** A machine whose `provide` takes the guards of more rules. */
export type WithRules<M extends AnyStateMachine, Rules extends string> = [Rules] extends [never]
  ? M
  : M & {
      provide(given: {
        guards: { [Name in Rules]?: (args: { context: FlowContext }) => boolean };
      }): WithRules<M, Rules>;
    };

/** A machine that has every event that the `decide`s among its actors can send. */
export type TakingItsChoices<M> = M & {
  transition: (snapshot: never, event: ChoiceIn<ActorsOf<M>>, scope: never) => unknown;
};

type ChoiceIn<Logic> = Logic extends unknown ? EventsIn<SchemaOf<Logic>> : never;
type EventsIn<Schema> = unknown extends Schema
  ? never
  : Schema extends { meta: { events: infer Events } }
    ? Events
    : never;

/** The type of `result.output` for a machine. */
export type OutputOf<M extends AnyStateMachine> = OutputIn<OutputFrom<M>>;
type OutputIn<O> = [O] extends [Outcome<infer Output, unknown>]
  ? Output
  : undefined extends O
    ? unknown
    : keyof O & ('text' | 'output' | 'ends') extends never
      ? O
      : unknown;

/** The type of `result.state` for a machine. */
export type StateOf<M extends AnyStateMachine> = OutputFrom<M> extends Outcome<unknown, infer S> ? S : State;

/** The keys of typed state that can hold an `Output`; any key of untyped state. */
export type KeyFor<S, Output> = string extends keyof S
  ? string
  : { [K in StateKey<S>]: unknown extends Output ? K : [Output] extends [S[K]] ? K : never }[StateKey<S>];
