import { chmodSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build, type Plugin } from 'rolldown';
import { formatLicenses } from './licenses.ts';

const entries = { cli: 'src/cli/main.ts', action: 'src/action/main.ts', demo: 'examples/demo.ts' };

/** Each group's modules share one chunk with all that they import statically. */
const CHUNK_GROUPS = [
  // What an unaffected PR loads. Opening a file costs as much as parsing several kilobytes.
  { name: 'gate', test: /src[\\/](gate[\\/]run-gate|report[\\/](terminal|progress))\.ts$/ },
  // It requires `./undici.js`, so it must be in `chunks/` too.
  { name: 'lazy-undici', test: /^\0undici$/ },
];

/** Puts the HTML page's compiled script and styles in the bundle as text, in place of the code that compiles them. */
const pageAssets: Plugin = {
  name: 'page-assets',
  load: {
    filter: { id: /report[\\/]html[\\/]assets\.ts$/ },
    handler: async () => ({
      code: JSON.stringify({ ...(await import('../src/report/html/assets.ts')) }),
      moduleType: 'json',
    }),
  },
};

/** Zod's messages in forty languages are larger than the rest of it. */
const englishOnly: Plugin = {
  name: 'english-only',
  load: {
    filter: { id: /zod[\\/]v4[\\/]locales[\\/]index\.js$/ },
    handler: () => "export { default as en } from './en.js';",
  },
};

/** The Actions toolkit imports undici at startup, but uses it only behind a proxy and to download an artifact. */
const lazyUndici: Plugin = {
  name: 'lazy-undici',
  buildStart() {
    this.emitFile({ type: 'chunk', id: 'undici', fileName: 'chunks/undici.js', preserveSignature: 'strict' });
  },
  resolveId: {
    filter: { id: /^(undici|\.\/undici\.js)$/ },
    handler(id, importer = '') {
      if (importer === '\0undici') return { id, external: true };
      return /@actions[\\/]/.test(importer) ? '\0undici' : null;
    },
  },
  load: {
    filter: { id: /^\0undici$/ },
    handler: () => `
      export function ProxyAgent(options) { return new (require('./undici.js').ProxyAgent)(options); }
      export function fetch(url, options) { return require('./undici.js').fetch(url, options); }`,
  },
};

/** Bundles the CLI, the Action and the demo. They share chunks, and what a run doesn't need is never loaded. */
export async function buildBundle(outputDirectory: string, { minify = true } = {}): Promise<void> {
  rmSync(outputDirectory, { recursive: true, force: true });
  const { output } = await build({
    input: entries,
    platform: 'node',
    // Otherwise chunks require their entry script, which would run again if Node loaded it by another path.
    preserveEntrySignatures: 'strict',
    resolve: { mainFields: ['module', 'main'] },
    // The Action's runtime.
    transform: { target: 'node24' },
    // A lazy import of a module in the startup chunk is harmless.
    checks: { ineffectiveDynamicImport: false },
    plugins: [pageAssets, englishOnly, lazyUndici],
    output: {
      dir: outputDirectory,
      // An ES import of one of Node's modules evaluates all its lazy exports: `node:http` then loads `fetch`.
      format: 'cjs',
      strict: true,
      // One non-ASCII character would make V8 keep and parse a whole file as UTF-16.
      charset: 'ascii',
      dynamicImportInCjs: false,
      chunkFileNames: 'chunks/[name]-[hash].js',
      codeSplitting: { groups: CHUNK_GROUPS },
      minify,
    },
  });
  chmodSync(join(outputDirectory, 'cli.js'), 0o755);
  const modulePaths = output.flatMap((file) => (file.type === 'chunk' ? file.moduleIds : []));
  writeFileSync(join(outputDirectory, 'package.json'), '{ "type": "commonjs" }\n');
  writeFileSync(join(outputDirectory, 'licenses.txt'), formatLicenses(modulePaths));
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await buildBundle('dist');
