import { summaryOf } from '../summary.ts';
import type { Log } from './session.ts';

/** One item of the chat. `aside` is what an agent said on the way to the `reply`. */
interface Bubble {
  key: number;
  type: 'user' | 'aside' | 'reply' | 'tool' | 'summary' | 'error';
  who?: string;
  text: string;
}

/** The log as the chat shows it. */
export function bubblesOf(log: Log): Bubble[] {
  const bubbles: Bubble[] = [];
  const speaking = new Map<string, Bubble>();
  const add = (type: Bubble['type'], text: string, who?: string): Bubble => {
    const bubble = { key: bubbles.length, type, who, text };
    bubbles.push(bubble);
    return bubble;
  };
  for (const entry of log) {
    switch (entry.type) {
      case 'message':
      case 'answer':
        speaking.clear();
        if (entry.to?.kind === 'input') add('aside', entry.to.question, entry.to.agent);
        add('user', entry.text);
        break;
      case 'text-delta': {
        const bubble = speaking.get(entry.path) ?? add('aside', '', entry.agent);
        bubble.text += entry.text;
        speaking.set(entry.path, bubble);
        break;
      }
      case 'model-result':
      case 'step-end':
        speaking.delete(entry.path);
        break;
      case 'tool-call':
        if (entry.tool !== 'transfer_to_agent')
          add('tool', `${entry.tool} ${JSON.stringify(entry.args).replace(/^{}$/, '')}`);
        break;
      case 'transfer':
        add('tool', `${entry.agent} → ${entry.to}`);
        break;
      case 'failure':
        add('error', entry.message);
        break;
      case 'result': {
        const { status, text, endedBy } = entry.result;
        if (status === 'paused') break;
        if (bubbles.at(-1)?.type === 'aside' && bubbles.at(-1)?.text === text) bubbles.pop();
        if (text) add('reply', text, endedBy?.agent);
        add('summary', summaryOf(entry.result));
      }
    }
  }
  return bubbles;
}
