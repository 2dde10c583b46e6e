import { type AnyStateMachine, assign, raise } from 'xstate';
import { isRecord } from '../../core/json.ts';
import { GiveUp } from './graph.ts';
import { type Args, type Context, type Dialect, type Oracle, skip } from './twin.ts';
import { derive, judge, OPEN, type Pure, UNKNOWN } from './unknown.ts';

/** A guard or action: a name, a name with params, a function, or one of XState's own with its parts. */
interface Part {
  type?: string;
  name?: string;
  params?: unknown;
  guards?: unknown[];
  check?: unknown;
  resolve?: unknown;
  assignment?: unknown;
  event?: unknown;
  delay?: unknown;
}

/** They reach only other actors, and every event that a machine takes is tried anyway. */
const HARMLESS = ['xstate.sendTo', 'xstate.emit', 'xstate.log', 'xstate.cancel'];

/** Guards, assignments, inputs and outputs run on what is known. Other actions are taken to have no say. */
export function handWritten(machine: AnyStateMachine, oracle: Oracle): Dialect {
  const { guards, actions } = machine.implementations;
  const seen = ({ context, event }: Args): object => ({ context, event, self: UNKNOWN, system: UNKNOWN });

  function guard(given: unknown, name?: string, params?: unknown): unknown {
    if (typeof given !== 'function') {
      const { type, params } = typeof given === 'string' ? { type: given, params: undefined } : (given as Part);
      return guards[type as string]
        ? guard(guards[type as string], type, params)
        : refusal(`the unknown guard "${type}"`);
    }
    const part = given as Part;
    if (part.check) return Object.assign(() => false, part, { guards: part.guards?.map((inner) => guard(inner)) });
    const label = name ?? (part.name && part.name !== 'guard' ? part.name : String(given).replace(/\s+/g, ' '));
    const identity = isRecord(params) || typeof params === 'function' ? params : given;
    return (args: Args) =>
      judge(given as Pure, seen(args), derive(params, seen(args))) ?? oracle.either(label, identity, args.context);
  }

  function action(given: unknown, params?: unknown): unknown {
    if (typeof given !== 'function') {
      const { type, params } = typeof given === 'string' ? { type: given, params: undefined } : (given as Part);
      return actions[type as string] ? action(actions[type as string], params) : skip;
    }
    const { type = '', resolve, assignment, event, delay } = given as Part;
    const run = (pure: unknown, args: Args): unknown => derive(pure, seen(args), derive(params, seen(args)));
    if (!resolve || HARMLESS.includes(type)) return skip;
    if (type === 'xstate.raise' && delay === undefined) {
      return raise((args) => {
        const raised = run(event, args) as Args['event'];
        return typeof raised.type === 'string' ? raised : refusal('a raise of an unknown event')();
      });
    }
    if (!assignment) return refusal(type === 'xstate.raise' ? 'a delayed raise' : type);
    const parts = typeof assignment === 'function' ? [assignment] : Object.values(assignment);
    if (parts.some(spawns)) return refusal('spawn');
    return assign((args) => {
      if (typeof assignment !== 'function')
        return Object.fromEntries(Object.entries(assignment).map(([key, value]) => [key, run(value, args)]));
      const changes = run(assignment, args) as Context;
      if (changes !== UNKNOWN) return changes;
      return { ...Object.fromEntries(Object.keys(args.context).map((key) => [key, UNKNOWN])), ...OPEN };
    });
  }

  return {
    action: (given) => action(given),
    context() {
      if (spawns(machine.config.context)) refusal('spawn')();
      const context = derive(machine.config.context ?? {}, { input: UNKNOWN, self: UNKNOWN });
      return (context === UNKNOWN ? OPEN : context) as Context;
    },
    transition: (transition) => ({ guard: transition.guard && guard(transition.guard) }),
    input: (input, args) => derive(input, seen(args)),
    output: (output) => (args: Args) => derive(output, seen(args)),
  };
}

function spawns(pure: unknown): boolean {
  return typeof pure === 'function' && /\bspawn\b/.test(String(pure));
}

function refusal(what: string): () => never {
  return () => {
    throw new GiveUp(`it uses ${what}`);
  };
}
