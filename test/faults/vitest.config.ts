import { defineConfig } from 'vitest/config';
import shared from '../../vitest.config.ts';

export default defineConfig({
  test: {
    ...shared.test,
    include: ['test/faults/*.faults.ts'],
    // Most runs wait for a provider or for a process slot. The fixture has its own timeout for a hung process.
    maxWorkers: 2,
    maxConcurrency: 24,
    testTimeout: 1_200_000,
  },
});
