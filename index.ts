export type { Retry } from './actors/model-attempt.ts';
export { blockWords } from './callbacks/block-words.ts';
export { type Cache, type CacheOptions, type CacheStore, cache } from './callbacks/cache.ts';
export { canned } from './callbacks/canned.ts';
export { type Fallback, fallback } from './callbacks/fallback.ts';
export { forgetResults } from './callbacks/forget-results.ts';
export type { Callback, CallbackContext, Callbacks } from './callbacks/hooks.ts';
export { redact } from './callbacks/redact.ts';
export {
  type AnyToolCall,
  type Facts,
  finishWhen,
  type Rule,
  type RuleOptions,
  rule,
  tokenBudget,
} from './callbacks/rule.ts';
export { AgentError, type ErrorCode } from './core/error.ts';
export type { StreamEvent, TurnEvent } from './core/event.ts';
export type { FileRef, FileStore, Files, LoadedFile } from './core/files.ts';
export type { Limits } from './core/limits.ts';
export type { Content, Message, Part, UserMessage } from './core/message.ts';
export type { GenerationConfig, Model, ModelCall, ModelRequest, ModelResponse, Price, Source } from './core/model.ts';
export type { ModelConfig } from './core/model-config.ts';
export type { Answer, Outcome, Pending, Result, Scope, Shed, Usage } from './core/outcome.ts';
export type { ReplyInput } from './core/reply.ts';
export type { State } from './core/state.ts';
export type { Deps, Register, Task } from './core/task.ts';
export type { AnswerRecord, CallRecord, TurnRecord } from './core/turn-record.ts';
export { agent } from './machines/agent/agent.ts';
export type { AgentOptions } from './machines/agent/options.ts';
export { ask } from './machines/ask.ts';
export type { StepInput } from './machines/children.ts';
export { decide } from './machines/decide.ts';
export { fanOut } from './machines/fan-out.ts';
export { loop } from './machines/loop.ts';
export { parallel } from './machines/parallel.ts';
export { router } from './machines/router.ts';
export { sequence } from './machines/sequence.ts';
export { step } from './machines/step.ts';
export type { Flow } from './machines/types.ts';
export { withCallbacks } from './machines/with-callbacks.ts';
export { type StateFrom, type Typed, withState } from './machines/with-state.ts';
export { type GeminiOptions, gemini } from './models/gemini/index.ts';
export type { PendingFilter, Woken } from './runner/inbox.ts';
export type { Observer, Watch } from './runner/observer.ts';
export { type ResultOf, type RunOptions, run, type StreamOf, stream } from './runner/run.ts';
export { type Answers, createRunner, type Runner, type RunnerOptions, type TurnOptions } from './runner/runner.ts';
export type { Session, SessionInfo } from './runner/sessions.ts';
export type {
  Change,
  Claim,
  ListedWait,
  SessionHead,
  SessionQuery,
  Store,
  StoredSession,
  StoredWait,
  WaitQuery,
} from './sessions/store.ts';
export { memoryStore } from './sessions/stores/memory.ts';
export { agentTool } from './tools/agent-tool.ts';
export { type StepContext, type Tool, type ToolContext, type ToolOptions, tool } from './tools/tool.ts';
export type { FlowInput } from './turn/start.ts';
