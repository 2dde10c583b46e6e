import { missing } from '../../core/error.ts';

const PACKAGES = ['activity', 'client', 'worker', 'workflow'].map((name) => `@temporalio/${name}`);

export const missingSdk: (cause: unknown) => never = missing(PACKAGES.join(' '), 'agentchart/temporal');
