import { AgentError, messageOf } from '../../core/error.ts';

/** The optional peer. It is awaited here because a span has to start synchronously. */
export const api: typeof import('@opentelemetry/api') = await import('@opentelemetry/api').catch((cause: unknown) => {
  const problem = `agentchart/otel could not load OpenTelemetry (${messageOf(cause)})`;
  throw new AgentError('missing_dependency', `${problem}. Run: npm install @opentelemetry/api`, { cause });
});
