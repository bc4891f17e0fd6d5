import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/clients/*.clients.ts'],
    globalSetup: ['test/clients/install.ts', 'test/support/build.ts'],
    testTimeout: 300_000,
  },
});
