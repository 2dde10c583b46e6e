import { temporalWorkflow } from 'agentchart/temporal/workflow';
import supportDesk from '../support-desk.ts';

/** The support desk, unchanged. Each session is one execution of this workflow. */
export const desk = temporalWorkflow(supportDesk);
