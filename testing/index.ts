export { type Script, type ScriptedModel, scriptedModel } from './scripted-model.ts';
export { type StoreCase, storeContract } from './store-contract.ts';
