import type { Kind } from '../core/definition.ts';

// The names in the charts, as types. test/types/types.test.ts fails if they drift from the charts.

/** What the types know of one agent or workflow. */
export interface Names {
  kind: Kind;
  name: string;
  rules: string;
  /** Its steps, branches, routes or sub-agents. */
  children: string;
  /** The keys of a router's routes. */
  routes?: string;
  /** For each tool, `{ tool, args }`. */
  tools?: unknown;
  /** The events that a `decide` sends. */
  events?: unknown;
}

/** The state of a callback. It is named after its function, and types cannot see that name. */
export type CallbackState = string & { readonly isCallbackState: true };

export type Tag = 'model' | 'tools' | 'waiting' | 'callback';

type Numbered<Name extends string> = Name | `${Name}${number}`;

type SharedState = 'answered' | 'finished' | 'blocked' | 'failed' | Numbered<'admitting' | 'checkingAnswer'>;

type ModelState =
  | 'callingModel'
  | 'runningTools'
  | 'shedding'
  | 'waitingToRetry'
  | 'compacting'
  | Numbered<'checking' | 'checkingReply' | 'checkingError' | 'callingFallback'>;

interface OwnStates<N extends Names> {
  agent: ModelState | 'concluding' | 'awaitingApproval' | 'transferred' | N['children'];
  decide: ModelState | 'chosen';
  sequence: N['children'];
  loop: N['children'] | 'endOfRound' | 'yielding' | 'leaving';
  parallel: 'running' | 'merging';
  fanOut: 'running' | 'merging';
  router: N['children'] | 'routing' | `${N['name']}_chooser`;
  step: 'running';
  ask: 'awaitingInput';
  toolCall: never;
}

export type StateName<N extends Names> = SharedState | OwnStates<N>[N['kind']];

type SharedGuard = 'ended' | 'blocked' | 'replied' | 'hasEnding' | 'invalidAnswer';

type ChildGuard =
  'endsThisFlow' | 'blocksThisFlow' | 'wasBlocked' | 'wasFinished' | 'lastWasBlocked' | 'lastWasFinished';

type ModelGuard =
  | 'isUnfinished'
  | 'isConcluding'
  | 'repeatsItself'
  | 'roundsSpent'
  | 'historyRefused'
  | 'cacheHit'
  | 'summaryFailed'
  | 'hasCalls'
  | 'canRepair'
  | 'invalidOutput'
  | 'canRetry'
  | 'budgetSpent'
  | 'modelFailed'
  | 'callsLeft'
  | 'allCallsDone'
  | 'tooManyMistakes'
  | 'historyTooLong';

type TransferGuard<Own extends string, SubAgents extends string> = [SubAgents] extends [never]
  ? never
  : `${'transferTo' | 'heldBy'} ${Own | SubAgents}`;

interface OwnGuards<N extends Names> {
  agent: ModelGuard | ChildGuard | 'lastDecision' | 'transfersSpent' | TransferGuard<N['name'], N['children']>;
  decide: ModelGuard | 'choseEvent';
  sequence: ChildGuard;
  loop: ChildGuard | 'until' | 'dueToYield' | `maxIterations ${number}`;
  parallel: ChildGuard | 'allDone';
  fanOut: ChildGuard | 'noItems' | 'moreItems';
  router: ChildGuard | `route ${N['routes'] & string}`;
  step: never;
  ask: never;
  toolCall: never;
}

/** A rule that is listed twice has a number the second time. */
export type GuardName<N extends Names> = SharedGuard | OwnGuards<N>[N['kind']] | N['rules'] | `${N['rules']} ${number}`;
