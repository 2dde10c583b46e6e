import type { Outline } from 'agentchart/inspect';
import type { Entry, TurnRequest } from '../dev/protocol.ts';

async function call(route: string, body?: object, signal?: AbortSignal): Promise<Response> {
  const response = await fetch(route, body && { method: 'POST', body: JSON.stringify(body), signal }).catch((cause) => {
    throw new Error('agentchart dev does not answer. Start it again, and open the address that it prints.', { cause });
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** The paths of the modules that are being served. */
export async function fetchModules(): Promise<string[]> {
  return await (await call('modules')).json();
}

/** Has the server load a module. Rejects with the reason if it cannot. */
export async function fetchOutline(module: string): Promise<Outline> {
  return await (await call('outline', { module })).json();
}

/** The entries of a turn, in the batches in which they arrive. */
export async function* playTurn(request: TurnRequest, signal: AbortSignal): AsyncGenerator<Entry[]> {
  const { body } = await call('turn', request, signal);
  const reader = (body as NonNullable<typeof body>).pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split('\n');
    rest = lines.pop() ?? '';
    yield lines.map((line) => JSON.parse(line));
  }
}
