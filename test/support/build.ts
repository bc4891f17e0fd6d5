import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildBundle } from '../../scripts/bundle.ts';

/** Tests run a fresh bundle of the source, outside the checkout, where no node_modules can help it. */
export default async function setup() {
  const dir = mkdtempSync(join(tmpdir(), 'replaygate-test-'));
  writeFileSync(join(dir, 'package.json'), '{"type":"module"}');
  await buildBundle(join(dir, 'dist'), { minify: false });
  process.env.REPLAYGATE_TEST_DIR = dir;
  return () => rmSync(dir, { recursive: true, force: true });
}
