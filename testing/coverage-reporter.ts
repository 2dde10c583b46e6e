import { type CoveredTransition, formatCoverage, merged } from './coverage.ts';

/** The key under which the reporter tells Vitest's workers to count, and under which each test carries its count. */
export const COVERAGE = 'agentchartCoverage';

// The little of Vitest that the reporter uses. A config cannot import `agentchart/vitest`, which needs a running test.
interface Vitest {
  provide(key: typeof COVERAGE, value: true): void;
  logger: { log(text: string): void };
}
interface TestModule {
  children: { allTests(): Iterable<{ meta(): object }> };
}

/** For Vitest's `reporters`. */
export interface CoverageReporter {
  onInit(vitest: Vitest): void;
  onTestRunEnd(modules: readonly TestModule[]): void;
}

/** A Vitest reporter that prints the transitions that no test took, over all files that load `agentchart/vitest`. */
export function coverageReporter(): CoverageReporter {
  let logger: Vitest['logger'];
  return {
    onInit(vitest) {
      logger = vitest.logger;
      vitest.provide(COVERAGE, true);
    },
    onTestRunEnd(modules) {
      const transitions = modules
        .flatMap(({ children }) => [...children.allTests()])
        .flatMap((test) => (test.meta() as { [COVERAGE]?: CoveredTransition[] })[COVERAGE] ?? []);
      logger.log(formatCoverage(merged(transitions)));
    },
  };
}
