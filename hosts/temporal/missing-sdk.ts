import { AgentError, messageOf } from '../../core/error.ts';

/** For the `catch` of an import of Temporal's SDK. */
export function missingSdk(cause: unknown): never {
  const problem = `agentchart/temporal could not load Temporal's SDK (${messageOf(cause)})`;
  const packages = ['activity', 'client', 'worker', 'workflow'].map((name) => `@temporalio/${name}`).join(' ');
  throw new AgentError('missing_dependency', `${problem}. Run: npm install ${packages}`, { cause });
}
