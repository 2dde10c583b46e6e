import { type Flow, run } from 'agentchart';
import { trace } from 'agentchart/inspect';
import endFromTool from './end-from-tool.ts';
import finishAfterTool from './finish-after-tool.ts';
import guardrail from './guardrail.ts';
import { hasKey } from './model.ts';

console.log(hasKey ? 'Running on Gemini.' : 'No GEMINI_API_KEY is set, so a scripted model stands in for Gemini.');
await show('Guardrail', guardrail, 'What should I see in Paris?');
await show('Finish after a tool', finishAfterTool, 'Tell team@example.com that the meeting moves to Friday.');
await show('End from inside a tool', endFromTool, 'I want to talk to a person.');

async function show(title: string, flow: Flow, message: string): Promise<void> {
  const path = trace();
  const { text, status, usage } = await run(flow, message, { inspect: path.inspect });
  console.log(`\n${title}\n> ${message}\n${path}\n< ${text}`);
  console.log(`${status}; model calls made: ${usage.modelCalls}, saved: ${usage.skippedModelCalls}`);
}
