import type { AnyStateMachine } from 'xstate';
import { actorsOf, type Definition, definitionOf, isMachine } from '../core/definition.ts';
import type { State } from '../core/state.ts';
import { BEFORE_MODEL, type Callbacks, entriesOf, type Hook } from './hooks.ts';
import type { Facts, Rule } from './rule.ts';

// Guardrails and `redact` asked outside their charts, about text that is on a path where no chart would ask them.

/**
 * The rules of some hooks that would block or rewrite `texts`. One that does not read them has nothing against them, and
 * without `state`, one that reads that is left out.
 */
export function objections(
  callbacks: Callbacks,
  hooks: readonly Hook[],
  state: State | undefined,
  texts: Partial<Facts>,
): Rule[] {
  const objects = ({ when }: Rule): boolean => {
    const read = new Set<PropertyKey>();
    const counts = (): boolean => Object.keys(texts).some((key) => read.has(key)) && !(!state && read.has('state'));
    const facts = new Proxy(
      { state: state ?? {}, userText: '', message: '', written: [], tokens: 0, ...texts },
      {
        get(target, key) {
          read.add(key);
          return Reflect.get(target, key);
        },
      },
    );
    try {
      return when(facts) && counts();
    } catch {
      return counts();
    }
  };
  return hooks
    .flatMap((hook) => entriesOf(callbacks, hook))
    .filter((entry): entry is Rule => 'when' in entry && Boolean(entry.blocks || entry.rewrite) && objects(entry));
}

/** The guardrail rules that object to what the user sent, among the agents and workflows of `flow` that `counts` picks. */
export function guardrailsAgainst(
  flow: AnyStateMachine,
  state: State,
  userText: string,
  counts: (definition: Definition) => boolean = () => true,
): Rule[] {
  // Below a tool call, `message` is a model's request and not the user's text.
  const texts = new Map<AnyStateMachine, Partial<Facts>>([[flow, { userText, message: userText }]]);
  const found: Rule[] = [];
  for (const [machine, given] of texts) {
    const definition = definitionOf(machine);
    if (definition && counts(definition)) found.push(...objections(definition.options, BEFORE_MODEL, state, given));
    const below = definition?.kind === 'toolCall' ? { userText } : given;
    for (const logic of actorsOf(machine)) {
      if (isMachine(logic) && texts.get(logic)?.message === undefined) texts.set(logic, below);
    }
  }
  return found;
}
