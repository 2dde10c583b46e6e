import { temporalWorkflow } from 'agentchart/temporal/workflow';
import * as flows from './flows.ts';

export const guardrail = temporalWorkflow(flows.guardrail);
export const finishAfterTool = temporalWorkflow(flows.finishAfterTool);
export const endFromTool = temporalWorkflow(flows.endFromTool);
export const desk = temporalWorkflow(flows.desk);
export const order = temporalWorkflow(flows.order);
export const medley = temporalWorkflow(flows.medley);
export const twins = temporalWorkflow(flows.twins);
export const napper = temporalWorkflow(flows.napper);
export const remote = temporalWorkflow(flows.remote);
export const hoarder = temporalWorkflow(flows.hoarder);
export const shop = temporalWorkflow(flows.shop);
export const puppet = temporalWorkflow(flows.puppet);
export const frugal = temporalWorkflow(flows.puppet, { limits: { modelCalls: 1 } });
export const restless = temporalWorkflow(flows.puppet, { idleMs: 1 });
export const restlessDesk = temporalWorkflow(flows.desk, { idleMs: 1 });
