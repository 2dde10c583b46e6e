import type { Terms } from '../terms.ts';

/** The settings of `gemini()`. A `client` takes the place of `apiKey`, `baseUrl`, `vertex` and `fetch`. */
export interface GeminiOptions extends Terms {
  /** Defaults to `GOOGLE_API_KEY`, then `GEMINI_API_KEY`. Vertex AI reads neither. */
  apiKey?: string;
  /** A proxy or a test server, without the API version. */
  baseUrl?: string;
  /** Calls Vertex AI, with Google's default credentials unless `apiKey` is given. */
  vertex?: { project: string; location: string };
  /** Sends each request, as a mock or a proxy does. By default Node uses `node:https`, and other runtimes their `fetch`. */
  fetch?: typeof fetch;
  /** Your own `GoogleGenAI`. It keeps its backend, API version and `fetch`; its retries are turned off. */
  client?: {
    readonly vertexai?: boolean;
    readonly models: {
      generateContent(parameters: never): Promise<unknown>;
      generateContentStream(parameters: never): Promise<AsyncIterable<unknown>>;
    };
  };
}
