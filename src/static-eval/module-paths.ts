import { posix } from 'node:path';

/** Returns the candidate files for `module`. An absolute import may be rooted in any ancestor directory. */
export function listPythonModulePaths(importer: string, module: string): string[] {
  const name = module.replace(/^\.+/, '');
  const dotCount = module.length - name.length;
  const segments = importer.split('/').slice(0, -1);
  const roots = [...segments.keys(), segments.length].map((levelCount) =>
    segments.slice(0, segments.length - levelCount).join('/'),
  );
  return (dotCount > 0 ? roots.slice(dotCount - 1, dotCount) : roots)
    .map((root) => posix.join(root, name.replaceAll('.', '/')))
    .flatMap((stem) => [`${stem}.py`, `${stem}/__init__.py`]);
}

/** Returns the candidate files for `module`. By convention, `@/` and `~/` are aliases of an ancestor directory. */
export function listJavaScriptModulePaths(importer: string, module: string): string[] {
  const segments = importer.split('/');
  const aliased = /^[@~]\//.test(module)
    ? segments.map((_, index) => posix.join(...segments.slice(0, index), module.slice(2)))
    : [];
  return (module.startsWith('.') ? [posix.join(posix.dirname(importer), module)] : aliased.reverse())
    .filter((path) => !path.startsWith('..'))
    .map((path) => path.replace(/\.[cm]?[jt]sx?$/, ''))
    .flatMap((stem) => ['.ts', '.js', '.tsx', '.mts', '.mjs', '/index.ts', '/index.js'].map((suffix) => stem + suffix));
}
