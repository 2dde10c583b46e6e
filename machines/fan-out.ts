import { type AnyEventObject, type AnyStateMachine, stopChild } from 'xstate';
import { dataReply } from '../actors/run-step.ts';
import { definitionsIn, nameOf } from '../core/definition.ts';
import { AgentError, demand, demandCount } from '../core/error.ts';
import { frozenJson } from '../core/json.ts';
import { MAX } from '../core/limits.ts';
import type { NameOf } from '../core/machine-types.ts';
import { type State, valueAt } from '../core/state.ts';
import type { StateKey } from '../core/state-access.ts';
import { askedOf, placeFor } from '../turn/place.ts';
import { type Chart, extended, freeName, type GuardArgs, spawning, update } from './chart.ts';
import { childActors, inputFor, outcomeOf } from './children.ts';
import type { FlowContext } from './context.ts';
import { createFlow, defineFlow, type FlowOptions } from './flow.ts';
import { merging } from './parallel.ts';
import type { Flow, OutputOf } from './types.ts';

export interface FanOutOptions<
  Each extends AnyStateMachine = AnyStateMachine,
  S = State,
  Name extends string = string,
  Rules extends string = string,
> extends FlowOptions<S, OutputOf<Each>[], Name, Rules> {
  /** The state key that holds the list. */
  over: StateKey<S>;
  /** The state key under which each run sees its item. Default `item`. */
  as?: string;
  each: Each;
  /** What the models of each run are sent: only its item, which is the default, or the whole conversation. */
  sees?: 'item' | 'conversation';
  /** How many run at once. Default 4. */
  concurrency?: number;
  /** A longer list fails the run. Default 10,000. */
  maxItems?: number;
}

interface FanOutContext extends FlowContext {
  /** How many items have not finished, and how many have been started. */
  left: number;
  started: number;
}

/** The signature of `fanOut`, with state of type `S`. */
export type FanOutBuilder<S = State> = <
  Each extends AnyStateMachine,
  Name extends string = string,
  Rules extends string = never,
>(
  options: FanOutOptions<Each, S, Name, Rules>,
) => Flow<OutputOf<Each>[], S, { kind: 'fanOut'; name: Name; rules: Rules; children: NameOf<Each> }>;

/**
 * Runs a machine for each item of a list in state, as parallel branches. Its output is the list of their outputs, in
 * the order of the items; a run that ends with a fixed reply gives that text.
 */
export const fanOut: FanOutBuilder = (options) => {
  const definition = defineFlow('fanOut', options, ['over', 'as', 'each', 'sees', 'concurrency', 'maxItems'], fanOut);
  const { name, over, as = 'item', each, sees = 'item', concurrency = 4, maxItems = MAX.fanOutItems } = options;
  demand(typeof over === 'string' && over, `"${name}" needs \`over\`, the state key of its list.`);
  demand(sees === 'item' || sees === 'conversation', `\`sees\` of "${name}" must be 'item' or 'conversation'.`);
  demandCount(concurrency, `The concurrency of "${name}"`);
  demandCount(maxItems, `maxItems of "${name}"`);
  const actors = childActors(name, 'each', [each]);
  const child = nameOf(each);
  const asks = definitionsIn(each).flatMap(({ kind, name }) => (kind === 'ask' ? name : []));

  function itemsIn({ state }: FanOutContext): unknown[] {
    const items = valueAt(state, over);
    if (Array.isArray(items)) return items;
    const advice =
      typeof items === 'string' ? 'It holds text: give the agent that writes it an outputSchema' : 'Set it first';
    throw new AgentError('missing_state', `"${name}" needs a list in state key "${over}". ${advice}.`);
  }

  const chart: Chart = {
    initial: 'running',
    states: {
      running: {
        description: `Runs ${child} for each item of ${over}, ${concurrency} at a time.`,
        entry: ['countItems', 'startItems'],
        exit: 'stopChildren',
        always: [{ guard: 'noItems', target: 'merging', actions: 'collect' }],
        on: {
          'xstate.done.actor.*': [
            { guard: 'endsThisFlow', target: 'merging', actions: 'takeBranchEnding' },
            // Forgetting a child copies the others, so the last ones are left for `stopChildren`.
            { guard: 'moreItems', actions: ['takeItem', 'startItems', 'forgetItem'] },
            { actions: 'takeItem' },
          ],
        },
      },
    },
    guards: {
      noItems: ({ context }: GuardArgs<FanOutContext>) => context.left === 0,
      moreItems: ({ context }: GuardArgs<FanOutContext>) => context.started < itemsIn(context).length,
    },
    actions: {
      countItems: update<FanOutContext>(({ context }) => {
        const { length } = itemsIn(context);
        if (length <= maxItems) return { left: length, started: 0 };
        throw new AgentError(
          'limit_exceeded',
          `"${name}" takes at most ${maxItems} items, and "${over}" has ${length}.`,
        );
      }),
      startItems: spawning<FanOutContext>(({ context, self, spawn }) => {
        const items = itemsIn(context);
        let { started } = context;
        for (; started < Math.min(items.length, items.length - context.left + concurrency); started++) {
          const id = `${child}#${started}`;
          const local = { [as]: items[started] };
          placeFor(self).fork(id, { local, itemOnly: sees === 'item' });
          spawn(child, { id, input: inputFor(each, askedOf(context), context.state, local) });
        }
        return { started };
      }),
      // The output goes into the journal. In the context, every checkpoint would hold all the outputs so far.
      takeItem: update<FanOutContext>((args) => {
        const { output, text = null } = outcomeOf(args);
        const { turn, path } = placeFor(args.self);
        const kept = frozenJson(output === undefined ? text : output, {
          what: `The output of "${child}"`,
          code: 'invalid_output',
        });
        turn.journal.apply({ type: 'output', branch: `${path}/${args.event.actorId}`, output: kept });
        return { left: args.context.left - 1 };
      }),
      forgetItem: stopChild(({ event }: { event: AnyEventObject }) => event.actorId),
      collect: update<FanOutContext>(({ context, self }) => {
        const { branch, path } = placeFor(self);
        const outputOf = (index: number): unknown => branch.children?.get(`${path}/${child}#${index}`)?.output;
        const reply = dataReply(Object.freeze(Array.from({ length: context.started }, (_, index) => outputOf(index))));
        // Each item's answer is in the history already, so the list is not stored again.
        return {
          reply: { ...reply, from: { by: { agent: name }, text: reply.text, since: branch.messages.length, asks } },
        };
      }),
    },
    actors,
  };
  return createFlow(definition, extended(chart, merging(freeName('merging', new Set([child])))));
};
