import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

/** The main paths of the built CLI and Action. `npm run test:e2e` runs the rest of test/e2e. */
export const CORE_E2E_TESTS = [
  'test/e2e/check.test.ts',
  'test/e2e/import.test.ts',
  'test/e2e/action/pull-request.test.ts',
];

export default defineConfig({
  test: {
    include: ['test/!(e2e)/**/*.test.ts', ...CORE_E2E_TESTS],
    // The default leaves one core idle, and most tests wait for a child process.
    maxWorkers: availableParallelism() + 1,
    globalSetup: 'test/support/build.ts',
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
