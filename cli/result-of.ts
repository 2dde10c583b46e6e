import type { Result, StreamEvent } from 'agentchart';
import { AgentError } from '../core/error.ts';

/** Reads a turn's stream to its end, and gives the result. `onEvent` gets every event, the last one included. */
export async function resultOf(
  events: AsyncIterable<StreamEvent>,
  onEvent?: (event: StreamEvent) => void,
): Promise<Result> {
  for await (const event of events) {
    onEvent?.(event);
    if (event.type === 'result') return event.result;
  }
  throw new AgentError('stalled', 'The turn ended without a result.');
}
