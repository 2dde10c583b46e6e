import { AgentError } from '../../core/error.ts';
import type { Model, ModelRequest, ModelResponse } from '../../core/model.ts';
import type { Observer } from '../../runner/observer.ts';
import { pathOf } from '../recording/file.ts';
import { recordedOn } from '../recording/record.ts';
import { replayModel } from '../recording/replay.ts';
import { Tape } from '../recording/tape.ts';
import type { EvalCase } from './case.ts';

// Each run of each case has a recording of its own. In a shared one, two cases that open with the same message could
// get each other's replies, and one case could not be recorded again without the rest.

/**
 * A file name for each case, without its extension. It follows from what the case sends, so the case may move to
 * another file or change its expectations.
 */
export function recordingNames(cases: readonly EvalCase[]): string[] {
  const { createHash } = process.getBuiltinModule('node:crypto');
  const counts = new Map<string, number>();
  return cases.map(({ name, state, turns }) => {
    const sent = JSON.stringify([name, state, turns.map(({ message, answers }) => [message, answers])]);
    const words = name.toLowerCase().match(/[a-z\d]+/g) ?? ['case'];
    const base = `${words.join('-').slice(0, 60)}-${createHash('sha256').update(sent).digest('hex').slice(0, 8)}`;
    const count = (counts.get(base) ?? 0) + 1;
    counts.set(base, count);
    return count > 1 ? `${base}-${count}` : base;
  });
}

/** The observers that record or replay one run. There are none if neither is asked for. */
export type Recordings = Record<'flow' | 'judge', Observer[]>;

/** The judge's calls go in a subfolder, so that `findSavings` can be given the flow's alone. */
export function recordingsOf(
  { record, replay }: Partial<Record<'record' | 'replay', string | URL>>,
  name: string,
  run: number,
): Recordings {
  const folder = record || replay;
  if (!folder) return { flow: [], judge: [] };
  const observerIn = (subfolder: string): Observer[] => {
    const file = process.getBuiltinModule('node:path').join(pathOf(folder), subfolder, `${name}.${run + 1}.json`);
    return [record ? recorder(file) : replayer(file)];
  };
  return { flow: observerIn('.'), judge: observerIn('judge') };
}

/** Writes every model call to the file, in place of what it held. */
function recorder(file: string): Observer {
  const tape = new Tape(file);
  return throughModel((real) => recordedOn(tape, real));
}

/** Answers every model call from the file. A run that calls no model needs none. */
function replayer(file: string): Observer {
  let replayed: Model | undefined;
  return throughModel(() => {
    if (!replayed && !process.getBuiltinModule('node:fs').existsSync(file))
      throw new AgentError('invalid_input', 'There is no recording of this run. Make one with the option `record`.');
    replayed ??= replayModel(file);
    return replayed;
  });
}

/** The flow keeps its own models, and so their names, prices and timeouts. Only the request goes elsewhere. */
function throughModel(modelFor: (real: Model) => Model): Observer {
  return () => ({
    around(run, { kind, name, price }, request, call) {
      if (kind !== 'model') return run();
      const real: Model = { name, price, generate: async () => (await run()) as ModelResponse };
      return modelFor(real).generate(request as ModelRequest, call);
    },
  });
}
