import { defineConfig } from 'vitest/config';
import sharedConfig, { CORE_E2E_TESTS } from '../../vitest.config.ts';

export default defineConfig({
  test: { ...sharedConfig.test, include: ['test/e2e/**/*.test.ts'], exclude: CORE_E2E_TESTS },
});
