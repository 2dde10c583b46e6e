import type { AnyActorRef } from 'xstate';
import type { Definition } from '../core/definition.ts';
import { importedHistory, userParts, userTextOf } from '../core/history.ts';
import type { Message, UserMessage } from '../core/message.ts';
import { type State, withWrites } from '../core/state.ts';
import { defaultWrites, givenWrites } from '../core/state-access.ts';
import { parentOf, stopActor } from '../xstate/actors.ts';
import { findLatest, isPrivate } from './model-history.ts';
import { OwnHost } from './own-turn.ts';
import { findPlace, Place } from './place.ts';
import { Turn } from './turn.ts';

// How a message and a machine come into a turn.

/** What an agent or workflow takes from a hand-written parent, or from `createActor`. */
export interface FlowInput<S = State> {
  /** The user's message. Inside a turn it is optional, and one that differs from the user's is added as a prompt. */
  message?: UserMessage;
  /** Keys to write before it starts. */
  state?: Partial<S>;
  /** Earlier turns. Inside a turn the session's history is used instead. */
  history?: readonly Message[];
}

/** Puts the user's message into a turn that has none yet. */
export function beginTurn(turn: Turn, parts: Message['parts'], id?: string): void {
  turn.progress.userText = userTextOf(parts);
  turn.journal.apply({
    type: 'say',
    branch: '',
    message: id === undefined ? { role: 'user', parts } : { role: 'user', parts, id },
  });
}

/** Joins the turn around `self`. An outermost machine with no runner starts a fresh one. */
export function enter(self: AnyActorRef, input: FlowInput | undefined, definition: Definition): Place {
  const parent = parentOf(self);
  const up = parent && findPlace(parent);
  if (up && !up.definition) up.fork(self.id);
  let place = findPlace(self);
  if (place && !place.standsAlone) {
    if (place.up && input?.message !== undefined) addPrompt(place, input.message);
    if (place.up && input?.state) place.write(givenWrites(input.state, place.stateShape));
  } else {
    const given = givenWrites(input?.state ?? {});
    const state = withWrites({}, given);
    place = new Place(new Turn({ state, history: importedHistory(input?.history ?? []) }), self, undefined, definition);
    place.check(given);
    place.turn.host = new OwnHost(self);
    if (input?.message !== undefined) beginTurn(place.turn, userParts(input.message));
  }
  const { stateShape, kind, name, checksMessage } = definition;
  const { progress } = place.turn;
  if (checksMessage && !progress.checkedBy?.includes(name)) progress.checkedBy = [...(progress.checkedBy ?? []), name];
  if (stateShape && stateShape !== place.up?.stateShape) place.write(defaultWrites(stateShape, place.branch.state));
  place.turn.step();
  // A parent that starts it again whenever it ends would otherwise never let the turn be stopped.
  if (place.turn.closed && parent) stopActor(parent);
  place.emit({ type: 'step-start', kind });
  return place;
}

/** Adds a message from a parent, unless it would only repeat what the machine has been asked. */
export function addPrompt(place: Place, message: UserMessage): void {
  const parts = userParts(message);
  const { branch, turn, name } = place;
  const latest = findLatest([], branch, ({ role, parts }) => role === 'user' && !parts[0]?.functionResponse);
  const isSame = (known: Message | undefined): boolean =>
    known !== undefined &&
    userTextOf(known.parts) === userTextOf(parts) &&
    (typeof message === 'string' || known.parts.length === parts.length);
  const hasAnswered = latest?.author === name && findLatest([], branch, () => true) !== latest;
  // After a prompt, the user's message has to come again. After their answer to a question, it does not.
  const userSpokeLast = !isPrivate(branch) && turn.progress.userText.endsWith(userTextOf(latest?.parts ?? []));
  const isUsers = message === turn.progress.userText || isSame(turn.journal.root.messages[0]);
  if ((isSame(latest) && !hasAnswered) || (userSpokeLast && isUsers)) return;
  place.say({ role: 'user', parts, author: name });
}
