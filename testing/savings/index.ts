import type { AnyStateMachine } from 'xstate';
import { demandOptions, isMachine } from '../../core/definition.ts';
import { AgentError, demand } from '../../core/error.ts';
import { isRecord } from '../../core/json.ts';
import type { Price } from '../../core/model.ts';
import type { Runner } from '../../runner/runner.ts';
import { decode } from '../../sessions/format.ts';
import type { Store, StoredSession } from '../../sessions/store.ts';
import { turnsOf } from '../../sessions/turn-log.ts';
import { groupsOf } from '../lists.ts';
import { pathOf, readCalls } from '../recording/file.ts';
import { type Finding, savingOf } from './finding.ts';
import { agentsIn } from './flow-facts.ts';
import type { SavingsReport } from './format.ts';
import { recordedCalls } from './from-recording.ts';
import { type PastSession, sessionReader } from './from-session.ts';
import { changingPrefix } from './kinds/changing-prefix.ts';
import { fixedAnswer } from './kinds/fixed-answer.ts';
import { oneWayRouter } from './kinds/one-way-router.ts';
import { repairRounds } from './kinds/repair-rounds.ts';
import { repeatedRequest } from './kinds/repeated-request.ts';
import { resentResult } from './kinds/resent-result.ts';
import { restatedResult } from './kinds/restated-result.ts';
import type { PastCall } from './past-call.ts';

type SessionRunner = Pick<Runner, 'flow' | 'listSessions' | 'getSession'>;

/** A runner or a store with all its sessions, one session as `getSession` gives it, or the file of a recording. */
export type SavingsSource = SessionRunner | Store | PastSession | string | URL;

export interface SavingsOptions {
  /** The flow that made the calls, for its prices and options. Default: that of a runner among the sources. */
  flow?: AnyStateMachine;
  /** The price of any call that has none of its own. */
  price?: Price;
}

const FINDERS = [
  restatedResult,
  repeatedRequest,
  oneWayRouter,
  fixedAnswer,
  repairRounds,
  changingPrefix,
  resentResult,
];
const PAGE = 500;

/** Reads past turns, and lists the spending that a line of code would have saved. It calls no model and writes nothing. */
export async function findSavings(
  from: SavingsSource | readonly SavingsSource[],
  options: SavingsOptions = {},
): Promise<SavingsReport> {
  demandOptions(options, ['flow', 'price'], 'findSavings');
  const sources = [from].flat();
  if (!sources.every(isSource))
    throw new AgentError('invalid_input', 'findSavings reads a runner, a store, a session or the file of a recording.');
  const { flow = sources.find(isRunner)?.flow, price } = options;
  demand(flow === undefined || isMachine(flow), 'The `flow` of findSavings must be an agent, a workflow or a machine.');
  demand(
    price === undefined || [price?.input, price?.output, price?.cached ?? 0, price?.cacheWrite ?? 0].every(isAmount),
    'The `price` of findSavings is { input, output, cached?, cacheWrite? }, in dollars for a million tokens.',
  );
  const agents = agentsIn(flow);
  const readSession = sessionReader(flow, agents);
  const batches: PastCall[][] = [];
  for (const source of sources) {
    if (typeof source === 'string' || source instanceof URL)
      batches.push(recordedCalls(String(source), readCalls(pathOf(source)), agents));
    else for await (const session of sessionsIn(source)) batches.push(readSession(session));
  }
  const calls = batches.flat();
  for (const call of calls) call.price ??= price;

  const all = groupsOf(calls, (call) => (call.gave === 'other' ? undefined : call.agent));
  const findings = [...all].flatMap(([agent, own]) =>
    FINDERS.flatMap((find) => find(own, { agent, agents, all })).map((finding) => ({ agent, ...finding })),
  );
  return { spent: savingOf(calls), findings: findings.sort(bySaving) };
}

function isAmount(value: number): boolean {
  return Number.isFinite(value) && value >= 0;
}

function bySaving({ saving: a }: Finding, { saving: b }: Finding): number {
  return (b.cost ?? -1) - (a.cost ?? -1) || b.tokens - a.tokens;
}

function isSource(source: unknown): boolean {
  if (typeof source === 'string' || source instanceof URL) return true;
  return (
    isRecord(source) && (Array.isArray(source.turns) || typeof (source.listSessions ?? source.list) === 'function')
  );
}

function isRunner(source: SavingsSource): source is SessionRunner {
  return typeof source === 'object' && 'listSessions' in source;
}

/** The sessions of a source, the oldest first, since of two equal requests only the later could have been saved. */
async function* sessionsIn(source: SessionRunner | Store | PastSession): AsyncGenerator<PastSession> {
  if (!('listSessions' in source || 'list' in source)) return yield source;
  const heads: { id: string; updatedAt: number }[] = [];
  for (let pages = 0; heads.length === pages * PAGE; pages++) {
    const query = { limit: PAGE, after: heads.at(-1)?.id };
    heads.push(...(isRunner(source) ? (await source.listSessions(query)).sessions : await source.list(query)));
  }
  for (const { id } of heads.sort((a, b) => a.updatedAt - b.updatedAt)) {
    const session = isRunner(source) ? await source.getSession(id) : sessionOf(await source.read(id));
    if (session) yield session;
  }
}

function sessionOf(stored: StoredSession | undefined): PastSession | undefined {
  // This refuses a session that a later release has stored.
  decode(stored);
  return stored && { id: stored.id, userId: stored.userId, ...turnsOf(stored.history) };
}
