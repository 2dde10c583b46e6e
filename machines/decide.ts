import { type AnyEventObject, type EventObject, sendParent } from 'xstate';
import { allowedEvents } from '../actors/model-choices.ts';
import type { Callbacks } from '../callbacks/hooks.ts';
import { demand } from '../core/error.ts';
import { isRecord } from '../core/json.ts';
import type { Schema } from '../core/schema.ts';
import type { State } from '../core/state.ts';
import { declared } from '../tools/tool.ts';
import { leave } from '../turn/answer.ts';
import { placeFor } from '../turn/place.ts';
import { buildAgent } from './agent/agent.ts';
import { MODEL_OPTIONS, type ModelOptions } from './agent/options.ts';
import { type Chart, extended, type GuardArgs, update, withTransitions } from './chart.ts';
import type { FlowContext } from './context.ts';
import { defineFlow } from './flow.ts';
import type { Flow } from './types.ts';

export interface DecideOptions<
  Events,
  S = State,
  Name extends string = string,
  Rules extends string = string,
  Text extends string = string,
> extends ModelOptions<S, Text>,
    Callbacks<S, 'beforeAgent' | 'beforeModel' | 'onModelError' | 'afterModel', Rules> {
  name: Name;
  description?: string;
  /** A `z.object` for the payload of each event. Its `.describe()` tells the model what the event means. */
  events: Events;
}

type AnyPayloads = Readonly<Record<string, Schema<object> & { description?: string }>>;

/** A schema for the payload of each `Event`. When `Event` is not given, any events are allowed. */
type Payloads<Event extends EventObject> = [Event] extends [never]
  ? AnyPayloads
  : { [E in Event as E['type']]?: Schema<Omit<E, 'type'>> };

/** The events that a `decide` with these schemas can send. */
type EventsFrom<Events> = {
  [Type in keyof Events]-?: NonNullable<Events[Type]> extends Schema<infer Payload> ? Chosen<Type, Payload> : never;
}[keyof Events];
type Chosen<Type, Payload> = string extends keyof Payload ? { type: Type } : { type: Type } & Payload;

/** The signature of `decide`, with state of type `S`. `Event` is the events of the machine that invokes it. */
export type DecideBuilder<S = State> = <
  Event extends EventObject = never,
  Events extends Payloads<Event> = Payloads<Event>,
  Name extends string = string,
  Rules extends string = never,
  Text extends string = string,
>(
  options: DecideOptions<Events, S, Name, Rules, Text>,
) => Flow<never, S, { kind: 'decide'; name: Name; rules: Rules; children: never; events: EventsFrom<Events> }>;

/**
 * For a hand-written machine to invoke: the model chooses one of the events that the machine's current state and its
 * guards allow, and that event is sent to the machine. `onDone` runs only if a rule or callback has stepped in instead.
 */
export const decide: DecideBuilder = (options) => {
  const definition = defineFlow('decide', options, [...MODEL_OPTIONS, 'events'], decide);
  const { name, events }: { name: string; events: Partial<AnyPayloads> } = options;
  demand(isRecord(events) && Object.keys(events).length, `"${name}" needs \`events\`, such as { ship: z.object({}) }.`);
  const tools = Object.entries(events).map(([type, parameters]) => {
    const description = parameters?.description ?? `Sends the event ${type}.`;
    const event = declared({ name: type, description, parameters, control: 'decide' });
    const fields = event.declaration.parameters?.properties;
    demand(
      !(isRecord(fields) && 'type' in fields),
      `The payload of event "${type}" cannot have a field "type". Rename it.`,
    );
    return event;
  });
  const declarations = tools.map((tool) => tool.declaration);
  return buildAgent(
    definition,
    { ...options, tools },
    { offer: (place) => allowedEvents(place, declarations), withChoice },
  );
};

/** An agent's chart that sends the model's choice to its parent. */
function withChoice(chart: Chart): Chart {
  const chosen = [{ guard: 'choseEvent', target: 'chosen', actions: 'stopChildren' }];
  return extended(withTransitions(chart, 'runningTools', 'xstate.done.actor.*', chosen), {
    // It is not final: the done event would follow the choice, and reach whatever the parent had started next.
    states: { chosen: { description: 'Has sent the chosen event to its parent.', entry: ['conclude', 'sendChoice'] } },
    guards: { choseEvent: ({ event }: GuardArgs<FlowContext>) => event.output?.event !== undefined },
    actions: {
      conclude: update<FlowContext>(({ context, event, self }) => {
        leave(placeFor(self), { ...context, ending: event.output?.ending }, {});
        return {};
      }),
      sendChoice: sendParent(({ event }: { event: AnyEventObject }) => event.output.event),
    },
  });
}
