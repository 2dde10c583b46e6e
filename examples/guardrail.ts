import { agent, blockWords } from 'agentchart';
import { geminiOr } from './model.ts';

/** A message about Paris gets a fixed reply, and costs no model call. */
export default agent({
  name: 'travel',
  description: 'Answers travel questions.',
  model: geminiOr(() => 'Kyoto is lovely in autumn.'),
  instruction: 'You are a travel guide. Answer in one sentence.',
  beforeModel: [blockWords(['Paris', 'パリ'], { reply: 'Sorry, I cannot help with Paris.' })],
});
