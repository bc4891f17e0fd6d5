import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

// This module runs at build time: scripts/bundle.ts replaces it with the values that it exports.

async function compileAsset(entry: string): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(new URL(entry, import.meta.url))],
    bundle: true,
    minify: true,
    write: false,
    target: ['chrome123', 'firefox120', 'safari17.5'],
    plugins: [
      {
        // The script shares text helpers with the CLI, and calls none of those that need Node.
        name: 'unused-node-modules',
        setup: (bundler) => bundler.onResolve({ filter: /^node:/ }, () => ({ external: true, sideEffects: false })),
      },
    ],
  });
  return outputFiles.map(({ text }) => text).join('');
}

export const [script, styles] = await Promise.all([compileAsset('browser/main.ts'), compileAsset('styles/page.css')]);
export const coverageStyles = await compileAsset('../prompt-coverage/page.css');
