import { demandOptions } from '../core/definition.ts';
import { AgentError, demand } from '../core/error.ts';
import type { Pending, Result } from '../core/outcome.ts';
import { checkedId } from '../sessions/id.ts';
import { fromStore, holding } from '../sessions/lease.ts';
import type { ListedWait, WaitQuery } from '../sessions/store.ts';
import type { RunnerSetup } from './open-session.ts';
import { resumeDue } from './resume.ts';

// What a runner does across sessions with the waits that its store keeps.

export interface PendingFilter {
  /** Only the waits of this owner. */
  answeredBy?: string;
  /** The `next` of the page before. */
  after?: string;
  /** Default 100. */
  limit?: number;
}

/** What `wake` has done. A run that failed does not stop the others. */
export interface Woken<R = Result> {
  results: R[];
  errors: { sessionId: string; error: AgentError }[];
}

export interface Inbox<R = Result> {
  /** A page of what the runs of all sessions wait for. There may be more as long as there is a `next`. */
  listPending(filter?: PendingFilter): Promise<{ pending: (Pending & { sessionId: string })[]; next?: string }>;
  /** Goes on with every run whose timer or deadline is due. Each goes on once, even if several processes call this. */
  wake(): Promise<Woken<R>>;
}

/** How many due runs go on at the same time. */
const AT_ONCE = 16;

/** A filter with its default limit. An `answeredBy` that is `undefined` is refused, since it would list everyone's waits. */
export function checkedFilter(filter: PendingFilter): PendingFilter & { limit: number } {
  demandOptions(filter, ['answeredBy', 'after', 'limit'], 'listPending');
  const { answeredBy, after, limit = 100 } = filter;
  if ('answeredBy' in filter) checkedId(answeredBy, 'value of answeredBy');
  if (!Number.isInteger(limit) || limit < 1)
    throw new AgentError('invalid_input', `A limit is a whole number from 1 up, not ${limit}.`);
  return { answeredBy, after, limit };
}

export function inboxOf(setup: RunnerSetup): Inbox {
  const { store, leaseMs } = setup;
  const listWaits = (query: WaitQuery): Promise<ListedWait[]> => {
    demand(store.listWaits, 'This store has no `listWaits`, which listPending and wake need. See docs/stores.md.');
    return fromStore(async () => (await store.listWaits?.(query)) ?? []);
  };

  async function wakeOne({ sessionId, dueAt = 0 }: ListedWait): Promise<Result | undefined> {
    // A run that may have been interrupted is listed while it is running too, and is then left alone.
    if (dueAt === 0 && leaseMs && ((await fromStore(() => store.read(sessionId)))?.leasedUntil ?? 0) > Date.now())
      return undefined;
    return holding(setup, sessionId, { admit() {} }, (writer) => resumeDue(setup, writer, dueAt));
  }

  return {
    async listPending(filter = {}) {
      const { answeredBy, after, limit } = checkedFilter(filter);
      const rows = await listWaits({ answeredBy, after, limit: limit + 1 });
      const page = rows.slice(0, limit);
      // The row of a timer has no wait in it.
      const pending = page.flatMap(({ sessionId, body, dueAt }) =>
        dueAt === undefined ? { sessionId, ...JSON.parse(body) } : [],
      );
      return { pending, next: rows.length > limit ? page.at(-1)?.cursor : undefined };
    },
    async wake() {
      const now = Date.now();
      const woken: Woken = { results: [], errors: [] };
      const due: ListedWait[] = [];
      for (let page = await listWaits({ dueBy: now, limit: 1000 }); page.length;) {
        for (const row of page) due.push(row);
        page = page.length < 1000 ? [] : await listWaits({ dueBy: now, limit: 1000, after: page.at(-1)?.cursor });
      }
      const rows = due.values();
      const work = async (): Promise<void> => {
        for (const row of rows) {
          await wakeOne(row).then(
            (result) => result && woken.results.push(result),
            (error) => woken.errors.push({ sessionId: row.sessionId, error }),
          );
        }
      };
      await Promise.all(Array.from({ length: AT_ONCE }, work));
      return woken;
    },
  };
}
