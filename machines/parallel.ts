import { joinBranches } from '../actors/run-step.ts';
import type { NameOf } from '../core/machine-types.ts';
import type { State } from '../core/state.ts';
import { askedOf, placeFor } from '../turn/place.ts';
import { type Chart, extended, freeName, type GuardArgs, spawning, update } from './chart.ts';
import { asConclusion, childActors, childGuards, endLikeTheLast, inputFor, outcomeOf } from './children.ts';
import { FINAL_STATES, type FlowContext } from './context.ts';
import { createFlow, defineFlow, type FlowOptions } from './flow.ts';
import type { LastOutput, Machines } from './sequence.ts';
import type { Flow } from './types.ts';

export interface ParallelOptions<
  Branches extends Machines = Machines,
  S = State,
  Name extends string = string,
  Rules extends string = string,
> extends FlowOptions<S, LastOutput<Branches>, Name, Rules> {
  branches: Branches;
}

interface ParallelContext extends FlowContext {
  /** How many branches have not finished. */
  left: number;
  /** The branch whose answer is the flow's. A run keeps it when branches are added later. */
  last?: string;
}

/** The state in which the messages and writes of branches land, and what it needs. `fanOut` has it too. */
export function merging(src: string): Partial<Chart> {
  const description = "Merges the branches' answers and state, in declared order.";
  return {
    states: { merging: { description, invoke: { src, onDone: endLikeTheLast('takeState') } }, ...FINAL_STATES },
    guards: childGuards,
    actions: { takeBranchEnding: update<FlowContext>((args) => asConclusion(outcomeOf(args))) },
    actors: { [src]: joinBranches },
  };
}

/** The signature of `parallel`, with state of type `S`. */
export type ParallelBuilder<S = State> = <
  const Branches extends Machines,
  Name extends string = string,
  Rules extends string = never,
>(
  options: ParallelOptions<Branches, S, Name, Rules>,
) => Flow<LastOutput<Branches>, S, { kind: 'parallel'; name: Name; rules: Rules; children: NameOf<Branches[number]> }>;

/**
 * Runs branches at the same time. They do not see each other; the step after sees them all, in declared order. Its
 * answer is the last branch's. An ending that reaches it cancels the other branches.
 */
export const parallel: ParallelBuilder = (options) => {
  const definition = defineFlow('parallel', options, ['branches'], parallel);
  const branches = childActors(options.name, 'branches', options.branches);
  const names = Object.keys(branches);

  const chart: Chart = {
    initial: 'running',
    states: {
      running: {
        description: `Runs ${names.join(', ')} at once.`,
        entry: 'startBranches',
        exit: 'stopChildren',
        on: {
          'xstate.done.actor.*': [
            { guard: 'endsThisFlow', target: 'merging', actions: 'takeBranchEnding' },
            { guard: 'allDone', target: 'merging', actions: 'takeBranch' },
            { actions: 'takeBranch' },
          ],
        },
      },
    },
    guards: { allDone: ({ context }: GuardArgs<ParallelContext>) => context.left === 1 },
    actions: {
      // They are spawned in one action, since XState copies the children once for each entry of an `invoke` list.
      startBranches: spawning<ParallelContext>(({ context, self, spawn }) => {
        for (const [id, branch] of Object.entries(branches)) {
          placeFor(self).fork(id);
          spawn(id, { id, input: inputFor(branch, askedOf(context), context.state) });
        }
        return { left: names.length, last: names.at(-1) };
      }),
      takeBranch: update<ParallelContext>((args) => {
        const { left, last = names.at(-1) } = args.context;
        const outcome = outcomeOf(args);
        return { left: left - 1, ...(args.event.actorId === last && asConclusion(outcome)) };
      }),
    },
    actors: branches,
  };
  return createFlow(definition, extended(chart, merging(freeName('merging', new Set(names)))));
};
