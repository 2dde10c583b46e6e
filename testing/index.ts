export { type Coverage, type CoveredTransition, coverage } from './coverage.ts';
export { type CoverageReporter, coverageReporter } from './coverage-reporter.ts';
export { type RecordOptions, recordModel } from './recording/record.ts';
export { type ReplayedModel, replayModel } from './recording/replay.ts';
export {
  type Script,
  type ScriptedModel,
  type ScriptedReply,
  type ScriptOptions,
  scriptedModel,
} from './scripted-model.ts';
export type { ModelFailure, ModelReply } from './scripted-reply.ts';
export {
  type AskedAction,
  type AskedEffect,
  type Doings,
  type GivenOptions,
  given,
  type Stepper,
  type Which,
} from './stepper/index.ts';
export { type StoreCase, storeContract } from './store-contract.ts';
export type { ToolUse, Trail } from './trail.ts';
export * from './verify/index.ts';
