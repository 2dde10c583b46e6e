// What the tests use, compiled beside the SDK as one set of modules.
export { Client, Connection } from '@temporalio/client';
export { bundleWorkflowCode, DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
export { AgentError, createRunner } from 'agentchart';
export { temporalPlugin, temporalRunner } from 'agentchart/temporal';
export { scriptedModel } from 'agentchart/testing';
export * from './flows.ts';
