import type { AnyMachineSnapshot } from 'xstate';
import { nameOf } from '../../core/definition.ts';
import { activeStates } from '../../xstate/snapshots.ts';
import { type Exploration, optionsOf } from './exploration.ts';
import type { Happening, StartedActor } from './graph.ts';
import { ANY_EVENT } from './hand-written.ts';
import { callOf } from './test-source.ts';
import { OTHER_KEYS } from './unknown-values.ts';

export type NextHappening = [happening: Happening, ended?: StartedActor];

/** What can happen next to a machine at rest, each with the actor that it is the end of. */
export function happeningsAt(
  snapshot: AnyMachineSnapshot,
  running: StartedActor[],
  exploration: Exploration,
): NextHappening[] {
  const { machine, definition } = exploration;
  const { branches } = optionsOf(definition);
  const ends = running.flatMap((actor, index) => {
    // The order in which branches finish changes nothing, unless one of them cuts the others short.
    // So they finish from first to last, and a later one goes early only to do that, while all are still running.
    const isItsTurn = !branches || index === 0;
    if (!isItsTurn && running.length < branches.length) return [];
    const outcomes = isItsTurn ? actor.outcomes : actor.outcomes.filter(cutsShort);
    return outcomes.map((outcome): NextHappening => [outcome, actor]);
  });
  const active = activeStates(snapshot);
  const types = new Set<string>(active.flatMap((state) => [...state.transitions.keys()]));
  if (definition) {
    const signal = (type: string): NextHappening => [{ event: { type }, label: type }];
    if (types.has('approval.decided')) return [signal('approval.decided')];
    const asks = running.some(({ graph }) => graph?.facts.has(`enter ${nameOf(graph.machine)}.awaitingApproval`));
    return asks && types.has('approval.asked') ? [...ends, signal('approval.asked')] : ends;
  }

  for (const [{ event }] of ends) types.delete(event.type);
  const sent = [...types].filter((type) => !/^xstate\.(done|error|after)\./.test(type));
  // Any event at all, even one that no transition takes, has XState ask the guards of `always` again.
  if (active.some(({ always }) => always)) sent.push('*');
  return [
    ...ends,
    ...sent.map((descriptor): NextHappening => {
      const type = descriptor.replace('*', ANY_EVENT);
      exploration.assume(`Event "${descriptor}" may reach "${machine.id}" at any time, and not for ever.`);
      const event = { type, ...OTHER_KEYS };
      return [{ event, label: `${type} is sent`, code: callOf('send', { type }) }];
    }),
  ];
}

function cutsShort({ event, ended }: Happening): boolean {
  return Boolean(ended || event.error);
}
