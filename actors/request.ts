import type { TextFilter } from '../callbacks/text-filter.ts';
import { AgentError } from '../core/error.ts';
import { frozen, frozenJson, isRecord } from '../core/json.ts';
import { MAX } from '../core/limits.ts';
import { looseJson } from '../core/loose-json.ts';
import type { Content, Part } from '../core/message.ts';
import type { GenerationConfig, JsonSchema, ModelRequest, ToolDeclaration } from '../core/model.ts';
import type { Shed } from '../core/outcome.ts';
import { type Reply, replyOf } from '../core/reply.ts';
import type { Schema } from '../core/schema.ts';
import type { FillTemplate } from '../core/template.ts';
import { type Conversation, conversationFor, type HistoryWindow, itemOf, said } from '../turn/model-history.ts';
import type { Place } from '../turn/place.ts';
import { withoutParts, withoutTurns } from '../turn/shedding.ts';
import { newId } from '../turn/turn.ts';

/** What an agent's requests are made from. It is worked out once, when the agent is built. */
export interface RequestSettings {
  /** The model's name. */
  model: string;
  instruction?: FillTemplate;
  tools: readonly ToolDeclaration[];
  /** The tools that may be called now, if that depends on the turn. */
  offer?: (place: Place) => readonly ToolDeclaration[];
  /** For `decide`, whose model has to call a tool. */
  mustCallTool?: boolean;
  schema?: Schema;
  jsonSchema?: JsonSchema;
  config?: GenerationConfig;
  /** The config for the rounds after the first, if it differs. */
  laterConfig?: GenerationConfig;
  window: HistoryWindow;
  /** Gives the filter through which one reply may stream. Nothing if the reply has to be checked whole. */
  filter(place: Place): TextFilter | 'unchecked' | undefined;
}

/** What a chart knows of the request that it is about to make. */
export interface RequestInput {
  /** An answer that failed its schema, and what was wrong with it. */
  repair?: readonly Content[];
  /** How many rounds of tools the agent has had. */
  rounds?: number;
  /** Present while the agent asks again without part of the history. */
  shedding?: object;
}

/** The conversation of the agent at `place`, without what its model's provider is known to refuse. */
export function conversationAt(place: Place, { model, window }: RequestSettings): Conversation {
  const { turn, branch, name } = place;
  const whole = conversationFor(name, turn.history, branch, window);
  if (!turn.memory.shed.length && !turn.progress.shed) return whole;
  const sheds = shedsOf(place, model);
  const conversation = withoutTurns(whole, sheds);
  const { contents, current } = conversation;
  // A file that the user sends again gets another chance.
  const ownSheds = sheds.filter((shed) => turn.progress.shed?.includes(shed));
  const earlier = withoutParts(contents.slice(0, current), sheds);
  return { ...conversation, contents: earlier.concat(withoutParts(contents.slice(current), ownSheds)) };
}

function shedsOf({ turn, knownSheds }: Place, model: string): Shed[] {
  return [...turn.memory.shed, ...(turn.progress.shed ?? []).slice(0, knownSheds)].filter(
    (shed) => shed.model === model,
  );
}

const SHORT_ITEM = 40;
const GO_AHEAD = said('Go ahead.');

/** The request of the agent at `place`, with the changes that its callbacks have made so far. */
export function requestFor(place: Place, settings: RequestSettings, input: RequestInput): ModelRequest {
  const { turn, branch, name, path } = place;
  const { repair, rounds, shedding } = input;
  const edits = turn.progress.edits?.[path];
  if (!shedding && !edits?.contents) place.knownSheds = turn.progress.shed?.length ?? 0;
  const { contents } = conversationAt(place, settings);
  if (!contents.length)
    throw new AgentError('invalid_input', `"${name}" has no message. Give it one: input: { message }.`);
  if (repair) contents.push(...repair);
  const request: ModelRequest = { agent: name, contents, tools: settings.offer?.(place) ?? settings.tools };
  if (settings.instruction) {
    request.instruction = settings.instruction(branch.state, turn.progress.userText, turn.deps);
    const item = itemOf(branch)?.parts[0]?.text ?? '';
    // A fan-out's item that the instruction holds already is not paid for twice.
    if (item.length > SHORT_ITEM && request.instruction.includes(item)) contents[0] = GO_AHEAD;
  }
  if (settings.mustCallTool) request.mustCallTool = true;
  if (settings.jsonSchema) request.outputSchema = settings.jsonSchema;
  if (settings.config) request.config = (rounds && settings.laterConfig) || settings.config;
  if (!edits) return request;
  const kept = Object.entries({ ...request, ...edits }).filter(([, value]) => value !== null);
  const edited = edits.contents ? withoutParts(edits.contents.slice(), shedsOf(place, settings.model)) : contents;
  return { agent: name, tools: [], ...Object.fromEntries(kept), contents: edited };
}

/** A config without its forced tool choice, or nothing if it has none. A model that must call a tool can never answer. */
export function withoutForcedChoice(config: GenerationConfig | undefined): GenerationConfig | undefined {
  const { functionCallingConfig, ...toolConfig } = config?.toolConfig ?? {};
  return functionCallingConfig?.mode?.toUpperCase() === 'ANY' ? frozen({ ...config, toolConfig }) : undefined;
}

/** How all that a model gives is checked and copied. */
export const REPLY = { what: 'The reply', code: 'limit_exceeded', convert: true, maxSize: MAX.messageSize } as const;

/** Takes a reply from any source: gives each call an id and arguments, freezes it, and checks it against the schema. */
export function acceptReply(
  parts: readonly Part[],
  { schema, mustCallTool }: Pick<RequestSettings, 'schema' | 'mustCallTool'>,
): Reply {
  const ids: string[] = [];
  const complete = parts.map((part) => {
    const call = part.functionCall;
    if (!call) return part;
    const id = call.id && !ids.includes(call.id) ? call.id : newId('call');
    if (ids.push(id) > MAX.callsPerBatch) {
      throw new AgentError('limit_exceeded', `A reply holds more than ${MAX.callsPerBatch} tool calls. None was run.`);
    }
    const read = call.invalidArgs === undefined ? undefined : looseJson(call.invalidArgs);
    if (isRecord(read)) return { ...part, functionCall: { ...call, id, args: read, invalidArgs: undefined } };
    return id === call.id && call.args ? part : { ...part, functionCall: { ...call, id, args: call.args ?? {} } };
  });
  const reply = replyOf(frozenJson(complete, REPLY), schema);
  if (mustCallTool && !ids.length) reply.problem = 'It calls no tool';
  return reply;
}
