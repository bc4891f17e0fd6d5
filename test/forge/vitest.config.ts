import { defineConfig } from 'vitest/config';
import shared from '../../vitest.config.ts';

export default defineConfig({ test: { ...shared.test, include: ['test/forge/*.forge.ts'], testTimeout: 300_000 } });
