import { missing } from '../../core/error.ts';

/** The optional peer. It is awaited here because a span has to start synchronously. */
export const api: typeof import('@opentelemetry/api') = await import('@opentelemetry/api').catch(
  missing('@opentelemetry/api', 'agentchart/otel'),
);
