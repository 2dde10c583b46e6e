import type { StatelyInspectionEvent } from '@statelyai/inspect';
import { isRecord } from '../core/json.ts';

/** XState names an invoked actor that has no id after its state, as in `0.order.open`. Its machine's name reads better. */
export function named(event: StatelyInspectionEvent): StatelyInspectionEvent {
  if (event.type !== '@xstate.actor' || !/^\d+\./.test(event.name)) return event;
  return { ...event, name: JSON.parse(event.definition ?? '{}').id ?? event.name };
}

/**
 * An event with only charts, state names and event types in it. It is built from the fields that may be sent, because the package's own
 * sanitisers miss the input and output of actors.
 */
export function withoutData(event: StatelyInspectionEvent): StatelyInspectionEvent {
  const { type, sessionId, rootId, createdAt, id, _version } = event;
  const shared = { type, sessionId, rootId: rootId as string, createdAt, id, _version };
  if (event.type === '@xstate.event')
    return { ...shared, type: event.type, sourceId: event.sourceId, event: { type: event.event.type } };
  const { status, value }: Record<string, unknown> = { ...event.snapshot };
  const snapshot = { status, value, context: {}, children: {} } as never;
  if (event.type === '@xstate.snapshot')
    return { ...shared, type: event.type, snapshot, event: { type: event.event.type } };
  const definition = JSON.stringify(chartOnly(JSON.parse(event.definition ?? '{}')));
  return { ...shared, type: event.type, name: event.name, parentId: event.parentId, definition, snapshot };
}

/** The parts of a machine's config in which a user may have written values. */
const VALUES = ['context', 'input', 'output', 'params', 'meta'];

/** The keys under these are the user's names for states, events and delays. */
const NAMES = ['states', 'on', 'after'];

function chartOnly(config: unknown, key = ''): unknown {
  if (Array.isArray(config)) return config.map((item) => chartOnly(item));
  if (!isRecord(config)) return config;
  const entries = Object.entries(config);
  if (NAMES.includes(key)) return Object.fromEntries(entries.map(([name, item]) => [name, chartOnly(item)]));
  const kept = entries.filter(([name]) => !VALUES.includes(name));
  return Object.fromEntries(kept.map(([name, item]) => [name, chartOnly(item, name)]));
}
