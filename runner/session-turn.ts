import { type AgentError, toAgentError } from '../core/error.ts';
import type { Result } from '../core/outcome.ts';
import type { SessionData } from '../sessions/format.ts';
import type { Writer } from '../sessions/lease.ts';
import type { TurnEnd } from '../sessions/turn-change.ts';
import { type Resumed, TurnSaver } from '../sessions/turn-saver.ts';
import { refusalNote } from '../turn/late-results.ts';
import type { Turn } from '../turn/turn.ts';
import { endTurn } from './end-turn.ts';
import type { RunnerSetup } from './open-session.ts';
import type { Root } from './root.ts';
import { deliver, type Listener, watchOf } from './settings.ts';
import { storeLateResult } from './store-late-result.ts';
import { type Resumption, type Stop, TurnHost } from './turn-host.ts';

// A turn on a session that a writer holds: from what is stored, through checkpoints, to the last write.

export interface TurnCaller {
  signal?: AbortSignal;
  listener?: Listener;
  /** The caller is not the chat, so it may see the details of any wait. */
  isTrusted?: boolean;
}

/** A saved run that is about to go on. */
export interface SavedRun extends Resumption, Resumed {}

/** Runs a turn until it ends or pauses, and saves it on the way. `data` has the session's other runs. */
export async function runTurn(
  setup: RunnerSetup,
  writer: Writer,
  turn: Turn,
  data: SessionData,
  from: SavedRun | undefined,
  { signal, listener, isTrusted = false }: TurnCaller,
): Promise<Result> {
  const { root, settings, leaseMs } = setup;
  const saver = new TurnSaver(writer, turn, data, from);
  const watch = watchOf(settings, root, turn, listener);
  const host: TurnHost = new TurnHost(root, turn, {
    signal,
    watch,
    streams: listener !== undefined,
    perform: settings.perform,
    saves: leaseMs > 0,
    capture: (actor, summary) => saver.capture(actor, summary),
    save: (run) => saver.save(run).then(() => saver.conflict && host.fail(saver.conflict)),
    takeLate: (late) => storeLateResult(setup, writer.id, late),
  });
  const refuse = (error: AgentError): void => host.stop({ type: 'refused', error });
  writer.onLost = refuse;
  let stop = await host.run(from);
  try {
    stop = await saveStop(saver, turn, root, stop);
  } catch (error) {
    stop = { type: 'refused', error: toAgentError(error, 'store_failed', 'The store') };
  }
  return deliver(turn, stop, watch, isTrusted);
}

/** Makes the last write of a turn that has ended or paused, and gives what has become of the turn. */
async function saveStop(saver: TurnSaver, turn: Turn, root: Root, reached: Stop): Promise<Stop> {
  if (reached.type === 'refused') return reached;
  // The journal only makes sense whole, so a checkpoint that is still being written has to succeed.
  if (saver.saving) await saver.saving;
  const { conflict } = saver;
  if (conflict) {
    turn.closeCalls();
    turn.journal.apply({ type: 'say', branch: '', message: refusalNote(root.name, conflict) });
  }
  const stop = endTurn(turn, root.machine, conflict ? { type: 'failed', error: conflict } : reached);
  if (stop.type === 'paused') await saver.pause(stop.checkpoint);
  else await saver.end(stop.type === 'ended' ? stop.outcome : failedWith(stop.error));
  // A write that meets a conflict is not made, so the turn is saved once more, as one that has failed.
  return saver.conflict === conflict ? stop : saveStop(saver, turn, root, stop);
}

function failedWith({ code, message }: AgentError): TurnEnd {
  return { status: 'failed', error: { code, message } };
}
