// One session, carried on by each provider whose key is set: npx tsx examples/providers.ts
import { anthropic } from '@ai-sdk/anthropic';
import { openai } from '@ai-sdk/openai';
import { agent, createRunner, gemini, type Model, memoryStore, tool } from 'agentchart';
import { aiSdk } from 'agentchart/ai-sdk';
import { scriptedModel } from 'agentchart/testing';

const models: Model[] = [];
if (process.env.GEMINI_API_KEY) models.push(gemini('gemini-flash-latest'));
if (process.env.ANTHROPIC_API_KEY) models.push(aiSdk(anthropic('claude-sonnet-4-5')));
if (process.env.OPENAI_API_KEY) models.push(aiSdk(openai('gpt-5-mini')));
if (!models.length) {
  console.log('GEMINI_API_KEY, ANTHROPIC_API_KEY and OPENAI_API_KEY are not set, so this runs on a scripted model.');
  models.push(scriptedModel([{ calls: [{ name: 'roll', args: {} }] }, 'I rolled the die.']));
}

const roll = tool({ name: 'roll', description: 'Rolls a die.', execute: () => 1 + Math.floor(Math.random() * 6) });
const store = memoryStore();

for (const model of models) {
  const runner = createRunner(agent({ name: 'dealer', model, tools: [roll] }), { store });
  const { text } = await runner.run('Roll the die, then list every roll so far.', { sessionId: 'game' });
  console.log(`${model.name}: ${text}`);
}
