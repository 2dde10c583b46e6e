import { demand } from '../core/error.ts';
import { type Content, isAnswer } from '../core/message.ts';
import type { ModelRequest } from '../core/model.ts';

const NOTE = Object.freeze({ note: 'Left out. Call the tool again if you need it.' });

/**
 * For `beforeModel`: once the agent has answered, the results that these tools gave before are sent as a short note.
 * The stored log keeps them.
 */
export function forgetResults(...tools: string[]): (context: { request: ModelRequest }) => undefined {
  demand(
    tools.length > 0 && tools.every((tool) => typeof tool === 'string'),
    "forgetResults takes the names of tools, as in forgetResults('search').",
  );
  function forgotten(content: Content): Content {
    if (!content.parts.some(({ functionResponse }) => functionResponse && tools.includes(functionResponse.name)))
      return content;
    const parts = content.parts.map((part) => {
      const { id, name = '' } = part.functionResponse ?? {};
      return tools.includes(name) ? { ...part, functionResponse: { id, name, response: NOTE } } : part;
    });
    return { ...content, parts };
  }
  function forget({ request }: { request: ModelRequest }): undefined {
    const answered = request.contents.findLastIndex(isAnswer);
    request.contents = request.contents.map((content, at) => (at < answered ? forgotten(content) : content));
  }
  // Its state is named after it, and bundlers rename functions.
  return Object.defineProperty(forget, 'name', { value: 'forgetResults' });
}
