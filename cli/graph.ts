import { EXIT } from './exit.ts';
import { load } from './load.ts';
import { printable, printableJson } from './printable.ts';

/** `agentchart graph`. */
export async function graph(file: string, format: 'mermaid' | 'stately' | 'json'): Promise<number> {
  const { flow, library } = await load(file);
  const { outline, toMermaid, toStately } = await library('agentchart/inspect');
  const draw = { mermaid: toMermaid, stately: toStately, json: () => `${printableJson(outline(flow), 2)}\n` }[format];
  process.stdout.write(printable(draw(flow)));
  return EXIT.ok;
}
