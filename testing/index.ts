export { type Script, type ScriptedModel, scriptedModel } from './scripted-model.ts';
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
