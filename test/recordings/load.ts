import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';

/** One recorded response of `generateContent` or `streamGenerateContent`. */
export interface Recording {
  name: string;
  /** From Vertex AI, which names some fields differently. */
  vertex: boolean;
  streamed: boolean;
  status: number;
  body: string;
}

/** Every recording under `folder`: `.json` is a whole body, `.txt` a stream, and `.yaml` a VCR cassette of either. */
export function loadRecordings(folder: string): Recording[] {
  const names = readdirSync(folder, { recursive: true, encoding: 'utf8' }).sort();
  return names.flatMap((name) => {
    if (!/\.(json|txt|ya?ml)$/.test(name)) return [];
    const body = readFileSync(join(folder, name), 'utf8');
    if (/\.ya?ml$/.test(name)) return fromCassette(name, body);
    const status = body.trimStart().startsWith('{') ? (JSON.parse(body).error?.code ?? 200) : 200;
    return [{ name, vertex: join(folder, name).includes('vertexai/'), streamed: name.endsWith('.txt'), status, body }];
  });
}

function fromCassette(name: string, text: string): Recording[] {
  const recordings: Recording[] = [];
  for (const [index, { request, response }] of parse(text, { maxAliasCount: -1 }).interactions.entries()) {
    if (!/:(streamG|g)enerateContent/.test(request.uri)) continue;
    recordings.push({
      name: `${name} #${index + 1}`,
      vertex: request.uri.includes('aiplatform.'),
      streamed: request.uri.includes(':streamGenerateContent'),
      status: response.status.code,
      body: response.parsed_body ? JSON.stringify(response.parsed_body) : String(response.body.string),
    });
  }
  return recordings;
}
