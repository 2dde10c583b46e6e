import { temporalWorkflow } from 'agentchart/temporal/workflow';
import { flow } from './flow.ts';

export const booker = temporalWorkflow(flow);
