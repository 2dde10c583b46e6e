export { type Script, type ScriptedModel, scriptedModel } from './scripted-model.ts';
export { storeContract } from './store-contract.ts';
