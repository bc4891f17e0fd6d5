import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/frameworks/*.frameworks.ts'],
    globalSetup: ['test/frameworks/install.ts', 'test/support/build.ts'],
    testTimeout: 1_800_000,
  },
});
