import { defineConfig } from 'vitest/config';
import shared from '../../vitest.config.ts';

export default defineConfig({
  test: { ...shared.test, include: ['test/package/*.package.ts'], testTimeout: 300_000, hookTimeout: 900_000 },
});
