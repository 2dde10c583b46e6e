// An agent with the tools of the official filesystem server, on a temporary folder: npx tsx examples/mcp.ts
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { agent, run } from 'agentchart';
import { mcpTools } from 'agentchart/mcp';
import { geminiOr, toolResult } from './model.ts';

const folder = await mkdtemp(join(tmpdir(), 'agentchart-'));
const path = join(folder, 'todo.txt');
await writeFile(path, 'Buy milk.');

const { tools, close } = await mcpTools({
  command: process.execPath,
  args: [createRequire(import.meta.url).resolve('@modelcontextprotocol/server-filesystem/dist/index.js'), folder],
  only: ['list_directory', 'read_text_file'],
  settings: { '*': { idempotent: true } },
});
try {
  const model = geminiOr((request) => {
    const result = toolResult(request);
    return result ? `Your list says: ${result.output}` : { calls: [{ name: 'read_text_file', args: { path } }] };
  });
  const { text } = await run(agent({ name: 'assistant', model, tools }), `What is on my list in ${folder}?`);
  console.log(text);
} finally {
  await close();
  await rm(folder, { recursive: true });
}
