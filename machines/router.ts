import type { AnyStateMachine } from 'xstate';
import * as z from 'zod';
import type { Facts } from '../callbacks/rule.ts';
import { callPure } from '../core/call-pure.ts';
import { nameOf } from '../core/definition.ts';
import { AgentError, demand, listed } from '../core/error.ts';
import { isRecord } from '../core/json.ts';
import type { NameOf } from '../core/machine-types.ts';
import type { Model } from '../core/model.ts';
import type { State } from '../core/state.ts';
import { compile, type Template, type TemplateFunction } from '../core/template.ts';
import type { CheckedTemplate } from '../core/template-keys.ts';
import { askedOf } from '../turn/place.ts';
import { agent } from './agent/agent.ts';
import { type Chart, extended, freeName, type GuardArgs, mapValues, update } from './chart.ts';
import { childActions, childActors, childGuards, endLikeTheChild, runs } from './children.ts';
import { FINAL_STATES, type FlowContext } from './context.ts';
import { type AnyOptions, createFlow, defineFlow, type FlowOptions, INTERNAL } from './flow.ts';
import type { Flow, OutputOf } from './types.ts';

export type Routes = Readonly<Record<string, AnyStateMachine>>;

export type RouterOptions<
  R extends Routes = Routes,
  S = State,
  Name extends string = string,
  Rules extends string = string,
  Text extends string = string,
> = FlowOptions<S, OutputOf<R[keyof R]>, Name, Rules> & {
  routes: R;
} & (
    | {
        /** Pure, and makes no model call. */
        route: (facts: Pick<Facts<S>, 'state' | 'userText' | 'message'>) => NoInfer<keyof R & string>;
        model?: never;
      }
    | {
        /** Chooses by the routes' names and descriptions. */ model: Model;
        instruction?: CheckedTemplate<Text, S> | TemplateFunction<S>;
        route?: never;
      }
  );

interface RouterContext extends FlowContext {
  route?: unknown;
}

/** The signature of `router`, with state of type `S`. */
export type RouterBuilder<S = State> = <
  const R extends Routes,
  Name extends string = string,
  Rules extends string = never,
  Text extends string = string,
>(
  options: RouterOptions<R, S, Name, Rules, Text>,
) => Flow<
  OutputOf<R[keyof R]>,
  S,
  { kind: 'router'; name: Name; rules: Rules; children: NameOf<R[keyof R]>; routes: keyof R & string }
>;

/** Runs one of several machines, chosen by a function or by a model. */
export const router: RouterBuilder = (options) => {
  const definition = defineFlow('router', options, ['routes', 'route', 'model', 'instruction'], router);
  const { name, routes, route, model } = options;
  demand(isRecord(routes), `Router "${name}" needs \`routes\`, an object of machines.`);
  demand(!route !== !model, `Router "${name}" needs either a \`route\` function or a \`model\`.`);
  demand(!route || typeof route === 'function', `\`route\` of "${name}" must be a function.`);
  const machines = childActors(name, 'routes', [...new Set(Object.values(routes))], FINAL_STATES);
  const routing = freeName('routing', new Set(Object.keys(machines)));
  const keys = Object.keys(routes);

  const chart: Chart = {
    initial: routing,
    states: {
      [routing]: {
        description: 'Takes the chosen route.',
        entry: 'chooseRoute',
        always: [
          ...Object.entries(routes).map(([key, machine]) => ({ guard: `route ${key}`, target: nameOf(machine) })),
          { target: 'failed', actions: 'refuseRoute' },
        ],
      },
      ...mapValues(machines, (machine) => runs(machine, endLikeTheChild())),
      ...FINAL_STATES,
    },
    guards: {
      ...childGuards,
      ...Object.fromEntries(
        keys.map((key) => [`route ${key}`, ({ context }: GuardArgs<RouterContext>) => context.route === key]),
      ),
    },
    actions: {
      ...childActions,
      chooseRoute: update<RouterContext>(({ context, context: { state, userText, reply } }) => {
        if (route)
          return { route: callPure(`\`route\` of "${name}"`, route, { state, userText, message: askedOf(context) }) };
        return { route: isRecord(reply?.output) ? reply.output.route : undefined };
      }),
      refuseRoute: update<RouterContext>(({ context }) => ({
        error: new AgentError(
          'unknown_route',
          `Router "${name}" has no route ${JSON.stringify(context.route)}. Its routes: ${listed(keys)}.`,
        ),
      })),
    },
    actors: machines,
  };
  return createFlow(definition, options.model ? withChooser(chart, definition.origin, options) : chart);
};

/** A chart that first lets a model choose. It does so as an agent of its own, so that retries, repair and the budget apply. */
function withChooser(
  chart: Chart,
  origin: object,
  options: AnyOptions & { routes: Routes; model: Model; instruction?: Template },
): Chart {
  const { name, model, routes, instruction = '' } = options;
  const own = compile(instruction, `The instruction of "${name}"`);
  const choices = Object.entries(routes).map(
    ([key, { config }]) => `- ${key}${config.description ? `: ${config.description}` : ''}`,
  );
  const chooser = agent({
    ...options[INTERNAL]?.callbacks,
    afterAgent: [],
    name: `${name.slice(0, 56)}_chooser`,
    description: 'Asks the model which route to take.',
    model,
    instruction: ({ state, userText, deps }) =>
      `${own(state, userText, deps)}\nChoose the route for the latest message:\n${choices.join('\n')}`.trim(),
    outputSchema: z.object({ route: z.enum(Object.keys(routes)) }),
    ...{ [INTERNAL]: { quiet: true, origin } },
  });
  const actors = childActors(name, 'model', [chooser], chart.states);
  return extended(chart, {
    initial: nameOf(chooser),
    states: mapValues(actors, () => runs(chooser, endLikeTheChild(chart.initial))),
    actors,
  });
}
