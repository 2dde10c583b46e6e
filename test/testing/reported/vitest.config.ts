import { defineConfig } from 'vitest/config';
import { coverageReporter } from '../../../testing/index.ts';
import { alias } from '../../../vitest.config.ts';

// The run that coverage.test.ts starts.
export default defineConfig({
  resolve: { alias },
  test: {
    include: ['test/testing/reported/*.case.ts'],
    setupFiles: ['testing/vitest.ts'],
    reporters: ['default', coverageReporter()],
  },
});
