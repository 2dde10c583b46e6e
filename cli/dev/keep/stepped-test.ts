import { inspect } from 'node:util';
import type { State, UserMessage } from 'agentchart';
import type { Stepper } from 'agentchart/testing';
import { sameJson } from '../../../core/json.ts';
import { type LoggedTurn, messageOfTurn } from '../logged-turns.ts';
import { defined, inputsOf, isAlike, type OutsideInput } from './stepper-inputs.ts';

interface Options {
  /** Starts the flow, as `given` does. */
  start(message: UserMessage, state: State): Stepper;
  /** The source text of that call. */
  sourceOfStart(message: UserMessage, state: State): string;
  endingTools: ReadonlySet<string>;
}

/** A flow that only waits again and again is not getting anywhere. */
const MAX_WAITS = 20;

/**
 * The body of a test that steps through the turns. The steps are taken while they are written, which runs none of the
 * user's tools, so the test is known to pass. It throws if a turn does not come out as it did.
 */
export function steppedTest(turns: LoggedTurn[], { start, sourceOfStart, endingTools }: Options): string {
  let at: Stepper | undefined;
  const blocks = turns.flatMap((turn, index) => {
    const { result, fault } = turn.end ?? {};
    if (!turn.start || fault?.code === 'cancelled' || fault?.code === 'interrupted') {
      at = undefined;
      return [];
    }
    const message = messageOfTurn(turn);
    // The stepper takes no message over a pause, so it starts again from the state that the turn had.
    const before = at?.result?.status === 'paused' || turns[index - 1]?.wasOvertaken ? undefined : at;
    const chain = new Chain(
      before ? before.say(message) : start(message, turn.start.state),
      before ? `at\n  .say(${literal(message)})` : sourceOfStart(message, turn.start.state),
    );
    for (const input of inputsOf(turn, endingTools)) chain.give(input);
    chain.waitUntil(({ result, error }) => Boolean(result ?? error));
    at = chain.at;
    const outcome = result && defined({ status: result.status, text: result.text, endedBy: result.endedBy });
    const isSame = outcome
      ? Object.entries(outcome).every(([key, value]) => sameJson(plain(Reflect.get(at?.result ?? {}, key)), value))
      : at.error?.code === fault?.code;
    if (!isSame) throw at.error ?? new Error(`Turn ${index + 1} comes out differently.`);
    return [
      `at = ${chain.source};`,
      outcome
        ? `expect(at.result).toMatchObject(${literal(outcome)});`
        : `expect(at.error?.code).toBe('${fault?.code}');`,
      ...stateAssertion(turn, at),
      ...at.trail.tools.map(({ tool, args }) => `expect(at).toHaveCalledTool(${literal(tool)}, ${literal(args)});`),
      `expect(at).toHaveMadeModelCalls(${Object.values(at.modelCalls).reduce((sum, count) => sum + count, 0)});`,
    ].join('\n');
  });
  if (!blocks.length) throw new Error('No turn ran to its end.');
  return `${blocks.length > 1 ? 'let' : 'const'} ${blocks.join('\n\n')}`;
}

/** A stepper, and the source text of the calls that led to it. */
class Chain {
  at: Stepper;
  source: string;

  constructor(at: Stepper, source: string) {
    this.at = at;
    this.source = source;
  }

  /** An input that nothing waits for is left out: it came after its call had lost a race, or had been refused. */
  give({ method, args, options, effect }: OutsideInput): void {
    if (effect && !this.waitUntil(({ effects }) => effects.some((open) => isAlike(open, effect)))) return;
    const rivals = this.at.effects.filter(({ kind, agent }) => kind === effect?.kind && agent !== effect.agent);
    const last = defined({
      ...options,
      agent: rivals.length ? effect?.agent : undefined,
      nth: effect?.nth || undefined,
    });
    this.#call(method, Object.keys(last).length ? [...args, last] : args.slice(0, args.findLastIndex(isGiven) + 1));
  }

  /** Lets timers fire until `isReady` holds, and gives whether it does. */
  waitUntil(isReady: (at: Stepper) => boolean): boolean {
    const hasTimer = (): boolean => this.at.effects.some(({ kind }) => kind === 'timer');
    for (let waits = 0; waits < MAX_WAITS && !isReady(this.at) && hasTimer(); waits++) this.#call('wait', []);
    return isReady(this.at);
  }

  #call(method: OutsideInput['method'], args: unknown[]): void {
    this.at = Reflect.apply(this.at[method], this.at, args);
    this.source += indented(`\n.${method}(${args.map(literal).join(', ')})`);
  }
}

/** Expects the keys that the turn wrote, apart from those that other conversations had a part in. */
function stateAssertion({ entries, end }: LoggedTurn, { result }: Stepper): string[] {
  const written = new Set(entries.flatMap((entry) => (entry.type === 'write' ? entry.keys : [])));
  const same = Object.entries(result?.state ?? {}).filter(
    ([key, value]) => written.has(key) && sameJson(value, end?.result?.state[key]),
  );
  return same.length ? [`expect(at.result?.state).toMatchObject(${literal(Object.fromEntries(same))});`] : [];
}

function isGiven(value: unknown): boolean {
  return value !== undefined;
}

/** As it would be after a trip through JSON. */
function plain(value: unknown): unknown {
  return JSON.parse(JSON.stringify(value ?? null));
}

/** A value as JavaScript source. */
export function literal(value: unknown): string {
  return inspect(value, { depth: null, maxArrayLength: null, maxStringLength: null, breakLength: 100, compact: 6 });
}

/** Moves each line but the first to the right. */
export function indented(source: string): string {
  return source.replace(/\n(?=.)/g, '\n  ');
}
