const usage = { inputTokens: { total: 10, noCache: 10 }, outputTokens: { total: 5, text: 5 } };
const stop = { unified: 'stop', raw: 'stop' };
const toolCalls = { unified: 'tool-calls', raw: 'tool-calls' };

/** The script as an AI SDK provider's model, which Mastra takes too. The SDK's own mock would keep every request. */
export function languageModel(script) {
  return {
    specificationVersion: 'v4',
    provider: 'bench',
    modelId: 'scripted',
    supportedUrls: {},

    async doGenerate({ prompt }) {
      const { text, call } = await script.next(prompt.length);
      const part = call
        ? { type: 'tool-call', toolCallId: call.id, toolName: call.name, input: JSON.stringify(call.args) }
        : { type: 'text', text };
      return { content: [part], finishReason: call ? toolCalls : stop, usage, warnings: [] };
    },

    async doStream() {
      async function start(controller) {
        controller.enqueue({ type: 'text-start', id: 'text' });
        for await (const delta of script.chunks()) controller.enqueue({ type: 'text-delta', id: 'text', delta });
        controller.enqueue({ type: 'text-end', id: 'text' });
        controller.enqueue({ type: 'finish', finishReason: stop, usage });
        controller.close();
      }
      return { stream: new ReadableStream({ start }) };
    },
  };
}
