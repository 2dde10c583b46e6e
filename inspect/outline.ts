import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition } from 'xstate';
import { isEffectLogic } from '../actors/effect.ts';
import { declaredEndings, entriesOf } from '../callbacks/hooks.ts';
import { actorsOf, definitionOf, isMachine, type Kind, nameOf, statesOf } from '../core/definition.ts';
import { demand } from '../core/error.ts';
import type { Scope } from '../core/outcome.ts';
import { guardName, invokedBy, listKeyOf, rulesOf, stateName, toolNameOf, toolsOf, transitionsOf } from './anatomy.ts';
import { moveKey, stateId } from './ids.ts';
import {
  delayWords,
  ENDINGS,
  guardWords,
  LAST_STEP,
  PASSAGES,
  PLUMBING,
  type Role,
  STATE_WORDS,
  withoutCount,
} from './words.ts';

/** A machine and the machines below it, as JSON to draw. Every `id` is unique in the whole composition. */
export interface Outline {
  /** The ids of the actors below the root, each after a `/`. */
  id: string;
  name: string;
  kind: Kind | 'machine';
  description?: string;
  states: OutlineState[];
  edges: OutlineEdge[];
}

/** A state as it is drawn. */
export interface OutlineState {
  id: string;
  label: string;
  description?: string;
  role: Role;
  /** The compound or parallel state that holds it. */
  parent?: string;
  /** It is entered when its parent, or the machine, is. */
  initial: boolean;
  /** The machines that run while it is active. */
  runs: Outline[];
  tools: OutlineTool[];
}

/** A tool, with what it declares. */
export interface OutlineTool {
  name: string;
  needsApproval: boolean;
  /** Who answers its waits, if that is not the user. */
  answeredBy?: string;
  /** It starts a job, whose result comes later. */
  isDeferred?: true;
  /** The state keys that it sets when it succeeds. */
  sets?: string[];
  ends?: Scope;
}

/** An arrow. Transitions with the same ends and label share one. */
export interface OutlineEdge {
  id: string;
  from: string;
  to: string;
  /** `done`, `error`, `after 500` or the type of an event. Empty if it is taken at once. */
  event: string;
  /** The name that the machine has for its guard. */
  guard?: string;
  label: string;
  /** It follows from a rule, guard or ending that the user wrote. */
  rule: boolean;
  /** It is a path that few runs take, such as a retry, so it is drawn only when a run has taken it. */
  plumbing: boolean;
  /** The keys of the transitions that it stands for, by which a run's moves are matched to it. */
  moves: string[];
}

/** What is known of one machine while it is being outlined. */
interface Subject {
  machine: AnyStateMachine;
  id: string;
  kind: Outline['kind'];
  /** The machines that it runs inside, itself included. */
  within: readonly AnyStateMachine[];
}

const WORKFLOWS: readonly Outline['kind'][] = ['sequence', 'loop', 'parallel', 'fanOut', 'router'];

/** The states, guards and children of a composition, in a user's words. Paths to `failed` are left out. */
export function outline(machine: AnyStateMachine): Outline {
  demand(isMachine(machine), 'Expected an agent, a workflow or an XState machine to draw.');
  return outlineOf(machine, '');
}

function outlineOf(machine: AnyStateMachine, id: string, parent?: Subject): Outline {
  const kind = definitionOf(machine)?.kind ?? 'machine';
  const subject: Subject = { machine, id, kind, within: [...(parent?.within ?? []), machine] };
  const isDrawn = (node: AnyStateNode): boolean =>
    kind === 'machine'
      ? node !== machine.root || transitionsOf(node).length + node.invoke.length > 0
      : node !== machine.root && node.key !== 'failed' && !passesTo(node);
  const nodes = statesOf(machine.root).filter(isDrawn);
  const edges = new Map<string, OutlineEdge>();
  for (const transition of nodes.flatMap(transitionsOf)) {
    for (const edge of edgesOf(subject, transition)) {
      const same = edges.get(edge.id);
      if (!same) edges.set(edge.id, edge);
      else same.moves.push(...edge.moves);
    }
  }
  const states = nodes.map((node) => stateOf(subject, node));
  return {
    id,
    name: nameOf(machine),
    kind,
    description: machine.config.description,
    states,
    edges: [...edges.values()],
  };
}

/** The name of a built-in state. It is `undefined` for a state that is named after the user's step or callback. */
function builtInName(node: AnyStateNode): string | undefined {
  const [logic] = invokedBy(node);
  const isCallback = logic && isEffectLogic(logic) && logic.task?.kind === 'callback';
  const isUsers = isMachine(logic) ? nameOf(logic) === node.key : isCallback;
  return isUsers ? undefined : withoutCount(node.key);
}

/** Where a state leads when no guard holds. */
function otherwise(node: AnyStateNode): AnyStateNode | undefined {
  return transitionsOf(node).find(({ guard }) => !guard)?.target?.[0];
}

/** If a state only passes an outcome on to a final state, gives that final state, which is drawn in its place. */
function passesTo(node: AnyStateNode): AnyStateNode | undefined {
  const next = PASSAGES.has(builtInName(node) ?? '') ? otherwise(node) : undefined;
  return next?.type === 'final' ? next : undefined;
}

function stateOf(subject: Subject, node: AnyStateNode): OutlineState {
  const { machine, id, kind, within } = subject;
  const { parent } = node;
  const [label, role] = kind === 'machine' ? handWrittenWords(node) : builtInWords(subject, node);
  const spawns = role === 'tools' || ((kind === 'fanOut' || kind === 'parallel') && builtInName(node) === 'running');
  const started: [string, unknown][] = spawns
    ? actorsOf(machine)
        .filter(isMachine)
        .filter((child) => role !== 'tools' || definitionOf(child)?.kind === 'toolCall')
        .map((child) => [nameOf(child), child])
    : node.invoke.map((invoke, index) => [invoke.id, invokedBy(node)[index]]);
  const tools = role === 'tools' ? toolsOf(definitionOf(machine)) : [];
  return {
    id: idOf(subject, node),
    label,
    description: node.description,
    role,
    parent: parent?.parent && idOf(subject, parent),
    initial: parent !== undefined && (parent.type === 'parallel' || parent.initial.target[0] === node),
    runs: started.flatMap(([actor, logic]) =>
      isMachine(logic) && !within.includes(logic) ? outlineOf(logic, `${id}/${actor}`, subject) : [],
    ),
    tools: tools.map(({ name, needsApproval, answeredBy, deferred, sets, ends }) => ({
      name,
      needsApproval: Boolean(needsApproval),
      answeredBy,
      isDeferred: deferred && true,
      sets: sets && Object.keys(sets),
      ends,
    })),
  };
}

function idOf({ id }: Subject, node: AnyStateNode): string {
  return stateId(id, stateName(node));
}

function handWrittenWords({ key, type, parent }: AnyStateNode): [string, Role] {
  if (!parent) return ['in any state', 'plain'];
  return [key, type === 'compound' ? 'group' : type === 'parallel' ? 'regions' : type === 'final' ? type : 'plain'];
}

function builtInWords({ machine, kind }: Subject, node: AnyStateNode): readonly [string, Role] {
  const name = builtInName(node);
  if (isCacheLookup(machine, node)) return ['look in the cache', 'callback'];
  if (!name) return [node.key, isMachine(invokedBy(node)[0]) ? 'plain' : 'callback'];
  if (name === 'answered' && WORKFLOWS.includes(kind)) return ['done', 'final'];
  const { answeredBy } = waitOptionsOf(machine);
  if (answeredBy && (name === 'awaitingInput' || name === 'awaitingApproval'))
    return [`wait for ${answeredBy}`, 'wait'];
  if (name === 'checking' && transitionsOf(node).slice(0, 1).map(guardName)[0] === 'cacheHit')
    return ['is it cached?', 'choice'];
  if (name === 'runningTools' && kind === 'decide') return ['check the choice', 'tools'];
  if (name === 'runningTools' && !hasTools(machine)) return ['refuse the call', 'plain'];
  if (name === 'runningTools' && !toolsOf(definitionOf(machine)).length) return ['transfer', 'tools'];
  if (name === 'checking' && !entriesOf(definitionOf(machine)?.options ?? {}, 'beforeModel').length)
    return ['who has the conversation?', 'choice'];
  if (name === 'running' && kind === 'parallel') return ['side by side', 'plain'];
  if (name === 'running' && kind === 'fanOut') return [`for each in ${listKeyOf(definitionOf(machine))}`, 'plain'];
  return STATE_WORDS.get(name) ?? [name, node.type === 'final' ? 'final' : 'plain'];
}

/** The owner and the deadline that an `ask` or a tool declares. */
function waitOptionsOf(machine: AnyStateMachine): { answeredBy?: string; deadlineMs?: number } {
  return definitionOf(machine)?.options ?? {};
}

/** Whether a state looks a reply up in a cache. The guard `cacheHit` uses the reply later, after all other checks. */
function isCacheLookup(machine: AnyStateMachine, node: AnyStateNode): boolean {
  return 'cacheHit' in machine.implementations.guards && withoutCount(node.key) === 'cache' && !builtInName(node);
}

function edgesOf(subject: Subject, transition: AnyTransitionDefinition): OutlineEdge[] {
  const { source, target, eventType } = transition;
  const guard = transition.guard ? guardName(transition) || 'guard' : undefined;
  const event = eventWords(eventType ?? '');
  const move = { from: stateName(source), to: target?.[0] && stateName(target[0]), event: eventType };
  const moves = [moveKey(subject.id, { ...move, guard: guardName(transition) })];
  const edge = (to: AnyStateNode, rest: Pick<OutlineEdge, 'label'> & Partial<OutlineEdge>): OutlineEdge => {
    const ends = { from: idOf(subject, source), to: idOf(subject, to) };
    const id = JSON.stringify([ends.from, ends.to, rest.label]);
    return { id, ...ends, event, guard, rule: false, plumbing: false, moves, ...rest };
  };
  if (subject.kind === 'machine') {
    const label = [event.replace(/(?<=^after )\d+$/, (ms) => delayWords(Number(ms))), guard && `[${guard}]`]
      .filter(Boolean)
      .join(' ');
    return (target ?? [source]).map((to) => edge(to, { label, rule: guard !== undefined }));
  }

  const [next] = target ?? [];
  if (!next || next.key === 'failed') return [];
  const to = passesTo(next) ?? next;
  const { deadlineMs } = waitOptionsOf(subject.machine);
  if (deadlineMs && event === 'after deadline')
    return [edge(to, { label: `after ${delayWords(deadlineMs)}`, rule: true })];
  // Only a callback can answer in place of a choice.
  if (!guard)
    return [
      edge(to, {
        label: unguardedWords(subject, source, to),
        plumbing: subject.kind === 'decide' && to.key === 'answered',
      }),
    ];
  const name = withoutCount(guard);
  const { rule } = definitionOf(subject.machine)?.rules[guard] ?? {};
  if (rule) return [edge(to, { label: rule.name, rule: true })];
  const done = otherwise(source);
  if (LAST_STEP.has(name) && done?.type === 'final' && WORKFLOWS.includes(subject.kind))
    return [edge(done, { label: '', guard: undefined })];
  const enders = endersOf(subject.machine, source, name);
  if (enders.length) return [edge(to, { label: enders.join(', '), rule: true })];
  if (ENDINGS.has(name)) {
    const label = builtInName(source) === 'runningTools' ? `a tool ${guardWords(guard)}` : guardWords(guard);
    return [edge(to, { label, rule: true, plumbing: true })];
  }
  const isMistake =
    (builtInName(next) === 'runningTools' && !hasTools(subject.machine)) ||
    (name === 'allCallsDone' && !toolsOf(definitionOf(subject.machine)).length);
  const plumbing =
    PLUMBING.has(name) || guard.startsWith('heldBy ') || isMistake || isCacheLookup(subject.machine, source);
  return [edge(to, { label: guardWords(guard), rule: name === 'until' || name === 'cacheHit', plumbing })];
}

/** Whether an agent's model is offered any tool, even if it is only the one for transfers. */
function hasTools(machine: AnyStateMachine): boolean {
  return Object.keys(machine.implementations.actors).some(toolNameOf);
}

function eventWords(type: string): string {
  const [, kind, delay] = /^xstate\.(done|error|after)\.([^.]*)/.exec(type) ?? [];
  return kind === 'after' ? `after ${delay}` : (kind ?? type);
}

function unguardedWords({ kind }: Subject, source: AnyStateNode, to: AnyStateNode): string {
  const from = builtInName(source);
  if (from === 'endOfRound') return 'again';
  if (from === 'awaitingResult') return 'result';
  if (kind === 'toolCall') return from === 'awaitingApproval' ? 'approved' : '';
  if (builtInName(to) === 'awaitingApproval') return 'needs approval';
  return from === 'callingModel' && to.type === 'final' ? 'text' : '';
}

/** The tools and rules that are declared to end a machine by way of this guard. */
function endersOf(machine: AnyStateMachine, source: AnyStateNode, guard: string): string[] {
  if (guard === 'ended' && builtInName(source) === 'runningTools')
    return toolsOf(definitionOf(machine)).flatMap(({ name, ends }) => (ends ? name : []));
  if (guard !== 'endsThisFlow') return [];
  const started = source.invoke.length ? invokedBy(source) : actorsOf(machine);
  const children = started.filter(isMachine);
  return [...new Set(children.flatMap(endingsPast).map(({ by }) => by))];
}

/** The endings declared in or below a machine that reach its parent, apart from guardrails. */
function endingsPast(machine: AnyStateMachine): { scope: Scope; by: string }[] {
  const definition = definitionOf(machine);
  if (!definition) return [];
  const guardrails = rulesOf(definition).flatMap(({ name, blocks }) => (blocks ? name : []));
  const own = declaredEndings(definition).filter(({ scope, by }) => scope !== 'agent' && !guardrails.includes(by));
  const below = actorsOf(machine).filter(isMachine).flatMap(endingsPast);
  return [...own, ...below].filter(({ scope }) => scope !== definition.kind);
}
