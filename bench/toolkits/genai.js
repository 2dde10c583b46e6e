// The floor for the Gemini adapter: Google's SDK, called by hand.
import { GoogleGenAI } from '@google/genai';
import * as z from 'zod';

const model = 'gemini-flash-latest';
const said = (role, part) => ({ role, parts: [part] });
const modelsAt = (baseUrl) => new GoogleGenAI({ apiKey: 'dummy', httpOptions: { baseUrl } }).models;

export function chat(script, { baseUrl }) {
  const models = modelsAt(baseUrl);
  const [tool] = script.tools;
  const config = { systemInstruction: script.instruction };
  if (tool) {
    const { name, description, parameters } = tool;
    config.tools = [
      { functionDeclarations: [{ name, description, parametersJsonSchema: z.toJSONSchema(parameters) }] },
    ];
  }
  const history = script.history((isUser, text) => said(isUser ? 'user' : 'model', { text }));
  return () => async () => {
    const contents = [...history, said('user', { text: script.message })];
    for (;;) {
      const { content } = (await models.generateContent({ model, contents, config })).candidates[0];
      const [{ text, functionCall: call }] = content.parts;
      if (!call) return text;
      const response = await tool.execute(call.args);
      contents.push(content, said('user', { functionResponse: { id: call.id, name: call.name, response } }));
    }
  };
}

export function stream(script, { baseUrl }) {
  const models = modelsAt(baseUrl);
  const config = { systemInstruction: script.instruction };
  return () => async () => {
    let text = '';
    for await (const chunk of await models.generateContentStream({ model, contents: script.message, config }))
      text += script.receive(chunk.text);
    return text;
  };
}
