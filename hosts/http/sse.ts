const HEADERS = {
  'content-type': 'text/event-stream',
  'cache-control': 'no-store, no-transform',
  'x-accel-buffering': 'no',
};

/** Proxies drop a connection that is silent for longer, as it is while a tool works. */
const KEEP_ALIVE_MS = 15_000;

const encoder = new TextEncoder();

/**
 * A response of server-sent events. A model cannot be made to wait for a reader, so `produce` runs at its own pace.
 * `stop` is aborted, and nothing more is sent, when the client leaves or has more than `maxUnread` bytes to catch up.
 */
export function eventStream(
  produce: (send: (event: object) => void) => Promise<void>,
  stop: AbortController,
  maxUnread: number,
): Response {
  let isOpen = true;
  const source: UnderlyingDefaultSource<Uint8Array> = {
    start(stream) {
      const cut = (error: unknown): void => {
        isOpen = false;
        stream.error(error);
        stop.abort(error);
      };
      const write = (text: string): void => {
        if (!isOpen) return;
        if ((stream.desiredSize ?? 0) >= 0) stream.enqueue(encoder.encode(text));
        else cut(new Error(`The client fell more than ${maxUnread} bytes behind, and was cut off.`));
      };
      const timer = setInterval(write, KEEP_ALIVE_MS, ':\n\n');
      produce((event) => write(`data: ${JSON.stringify(event)}\n\n`))
        .then(() => isOpen && stream.close(), cut)
        .finally(() => clearInterval(timer));
    },
    cancel(reason) {
      isOpen = false;
      stop.abort(reason);
    },
  };
  const body = new ReadableStream(source, { highWaterMark: maxUnread, size: (chunk) => chunk.byteLength });
  return new Response(body, { headers: HEADERS });
}
