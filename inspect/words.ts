// What the states and guards of agentchart's own charts are called in a drawing.

/** What a state is for. `group` and `regions` are the compound and parallel states of a hand-written machine. */
export type Role = 'plain' | 'choice' | 'model' | 'tools' | 'callback' | 'wait' | 'final' | 'group' | 'regions';

/** The label and the role of each built-in state, by its name without a trailing number. */
export const STATE_WORDS: ReadonlyMap<string, readonly [label: string, role: Role]> = new Map([
  ['admitting', ['check the message', 'choice']],
  ['checking', ['check rules', 'choice']],
  ['checkingReply', ['check the reply', 'choice']],
  ['checkingAnswer', ['check the answer', 'choice']],
  ['checkingCall', ['check the call', 'choice']],
  ['checkingResult', ['check the result', 'choice']],
  ['checkingError', ['check the error', 'choice']],
  ['endOfRound', ['end of round', 'choice']],
  ['routing', ['pick a route', 'choice']],
  ['callingModel', ['call the model', 'model']],
  ['callingFallback', ['call the fallback model', 'model']],
  ['concluding', ['last call, without tools', 'model']],
  ['shedding', ['retry with less history', 'model']],
  ['awaitingResult', ['wait for the job', 'wait']],
  ['compacting', ['summarise history', 'model']],
  ['runningTools', ['run tools', 'tools']],
  ['awaitingApproval', ['wait for approval', 'wait']],
  ['awaitingInput', ['wait for an answer', 'wait']],
  ['waitingToRetry', ['wait to retry', 'plain']],
  ['validating', ['check arguments', 'plain']],
  ['running', ['run', 'plain']],
  ['reporting', ['report', 'plain']],
  ['merging', ['merge', 'plain']],
  ['leaving', ['leave the loop', 'plain']],
  ['yielding', ['next round', 'plain']],
  ['chosen', ['event sent', 'final']],
  ['transferred', ['handed over', 'final']],
] as const);

/** States that only pass an outcome on. */
export const PASSAGES: ReadonlySet<string> = new Set(['leaving', 'merging', 'reporting']);

/** Guards that hold when a workflow's last step was stopped by a rule or tool of its own. */
export const LAST_STEP: ReadonlySet<string> = new Set([
  'wasBlocked',
  'wasFinished',
  'lastWasBlocked',
  'lastWasFinished',
]);

/** Guards that hold when a tool, a callback or something further down has ended things. */
export const ENDINGS: ReadonlySet<string> = new Set(['ended', 'blocked', 'endsThisFlow', 'blocksThisFlow']);

/** Guards that nearly every chart has and few runs pass. */
export const PLUMBING: ReadonlyMap<string, string> = new Map([
  ['blocksThisFlow', 'blocked inside'],
  ['endsThisFlow', 'ended early'],
  ['wasBlocked', 'blocked inside'],
  ['wasFinished', 'ended inside'],
  ['lastWasBlocked', 'blocked inside'],
  ['lastWasFinished', 'ended inside'],
  ['hasEnding', 'ended inside'],
  ['blocked', 'blocks the turn'],
  ['ended', 'ends it'],
  ['isUnfinished', 'unfinished reply'],
  ['isConcluding', 'no more tools'],
  ['repeatsItself', 'repeats itself'],
  ['roundsSpent', 'too many rounds'],
  ['transfersSpent', 'too many transfers'],
  ['historyRefused', 'request refused'],
  ['summaryFailed', 'no summary'],
  ['alreadyWaiting', 'already waiting'],
  ['canRetry', 'temporary error'],
  ['canRepair', 'invalid reply'],
  ['invalidArguments', 'invalid arguments'],
  ['dueToYield', ''],
]);

const GUARD_WORDS: ReadonlyMap<string, string> = new Map([
  ['cacheHit', 'cached'],
  ['startedJob', 'job started'],
  ['hasCalls', 'tool calls'],
  ['allCallsDone', 'results'],
  ['allDone', 'all done'],
  ['noItems', 'all done'],
  ['lastDecision', 'decided'],
  ['needsApproval', 'needs approval'],
  ['gaveResult', 'gives a result'],
  ['replied', 'replies'],
  ['toolFailed', 'tool failed'],
  ['modelFailed', 'model failed'],
  ['historyTooLong', 'long history'],
  ['choseEvent', 'chosen'],
  ['until', 'until is true'],
]);

/** The label of a built-in guard. */
export function guardWords(guard: string): string {
  const plain = withoutCount(guard);
  return (
    PLUMBING.get(plain) ??
    GUARD_WORDS.get(plain) ??
    guard
      .replace(/^maxIterations (\d+)$/, 'after round $1')
      .replace(/^transferTo /, 'transfer to ')
      .replace(/^heldBy /, 'still with ')
      .replace(/^route /, '')
  );
}

const UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
  ['second', 1000],
] as const;

/** A delay in the largest unit that holds it whole: `30 days`, `90 seconds`, `250 ms`. */
export function delayWords(ms: number): string {
  const [unit, size] = UNITS.find(([, size]) => ms >= size && ms % size === 0) ?? [];
  return size ? `${ms / size} ${unit}${ms === size ? '' : 's'}` : `${ms} ms`;
}

/** A chart numbers the second state or guard of one name: `checking2`, `blockWords 2`. */
export function withoutCount(name: string): string {
  return name.replace(/ ?\d+$/, '');
}
