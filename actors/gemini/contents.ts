import type { Content, Part } from '../../core/message.ts';

/** Google's stand-in for the signature of a call that Gemini did not write. */
const UNSIGNED = 'skip_thought_signature_validator';

/** History as Gemini accepts it, whoever wrote it. Gemini's own parts go back untouched. */
export function toContents(contents: readonly Content[]): Content[] {
  return contents
    .map(({ role, parts }) => ({ role, parts: role === 'model' ? toModelParts(parts) : parts.map(hideReferences) }))
    .filter(({ parts }) => parts.length);
}

function toModelParts(parts: readonly Part[]): Part[] {
  // Another provider's reasoning carries `origin`.
  const kept = parts.filter((part) => !(part.thought && part.origin) && Object.keys(part).length);
  const firstCall = kept.findIndex((part) => part.functionCall);
  return kept.map((part, index) => {
    // Gemini checks only the current turn, but signing every turn keeps the prefix that it caches the same.
    if (index === firstCall && !part.thoughtSignature) return { ...part, thoughtSignature: UNSIGNED };
    const lacksData = Object.keys(part).every((field) => field === 'thought' || field === 'thoughtSignature');
    return lacksData ? { ...part, text: '' } : part;
  });
}

/** Gemini reads a `$ref` key in a result as the name of an attachment and refuses it. As JSON text it is only data. */
function hideReferences(part: Part): Part {
  if (!part.functionResponse) return part;
  const output = JSON.stringify(part.functionResponse.response);
  if (!output.includes('"$ref":')) return part;
  return { ...part, functionResponse: { ...part.functionResponse, response: { output } } };
}
