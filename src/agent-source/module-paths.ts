import { posix } from 'node:path';
import { isObject, tryParseJson } from '../util/json.ts';

const JAVASCRIPT_SUFFIXES = ['.ts', '.tsx', '.js', '.jsx', '.mts', '.mjs', '.cts', '.cjs'].flatMap((extension) => [
  extension,
  `/index${extension}`,
]);

export const getBaseName = (file: string): string => file.slice(file.lastIndexOf('/') + 1);

function groupFiles(files: Set<string>, getKey: (file: string) => string): Map<string, string[]> {
  const groups = new Map<string, string[]>();
  for (const file of files) if (!groups.get(getKey(file))?.push(file)) groups.set(getKey(file), [file]);
  return groups;
}

function countCommonPrefix(a: string, b: string): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/** Resolves import specifiers and path literals against the list of a revision's files. */
export class ModulePaths {
  private readonly files: Set<string>;
  private readonly readTexts: (files: string[]) => Map<string, string>;
  private readonly filesByBaseName: Map<string, string[]>;
  private filesByDirectory?: Map<string, string[]>;
  private packageDirectories?: Map<string, string>;

  constructor(files: Set<string>, readTexts: (files: string[]) => Map<string, string>) {
    this.files = files;
    this.readTexts = readTexts;
    this.filesByBaseName = groupFiles(files, getBaseName);
  }

  /** The files whose path ends in `suffix`, nearest to `origin` first. */
  findBySuffix(suffix: string, origin: string): string[] {
    return (this.filesByBaseName.get(getBaseName(suffix)) ?? [])
      .filter((file) => `/${file}`.endsWith(`/${suffix}`))
      .sort((a, b) => countCommonPrefix(b, origin) - countCommonPrefix(a, origin) || a.length - b.length);
  }

  /** The files directly in the directory `path`, which is relative to `origin`'s directory or to one above it. */
  listDirectory(path: string, origin: string): string[] {
    this.filesByDirectory ??= groupFiles(this.files, (file) => file.slice(0, file.lastIndexOf('/') + 1));
    for (let root = posix.dirname(origin); ; root = posix.dirname(root)) {
      const files = this.filesByDirectory.get(posix.join(root, path, '/'));
      if (files || root === '.') return files ?? [];
    }
  }

  resolveModule(specifier: string, importer: string): string | undefined {
    return importer.endsWith('.py')
      ? this.resolvePython(specifier, importer)
      : this.resolveJavaScript(specifier, importer);
  }

  /** The workspace package whose directory contains `file`. */
  getPackageName(file: string): string | undefined {
    return [...this.getPackageDirectories()].findLast(([, directory]) => file.startsWith(`${directory}/`))?.[0];
  }

  private getPackageDirectories(): Map<string, string> {
    const manifests = (this.filesByBaseName.get('package.json') ?? []).filter((file) => file.includes('/'));
    this.packageDirectories ??= new Map(
      [...this.readTexts(manifests)].flatMap(([file, text]): [string, string][] => {
        const manifest = tryParseJson(text);
        return isObject(manifest) && typeof manifest.name === 'string' ? [[manifest.name, posix.dirname(file)]] : [];
      }),
    );
    return this.packageDirectories;
  }

  /** Any directory that is not itself a package may be on `sys.path`, and so may the importer's own. */
  private resolvePython(specifier: string, importer: string): string | undefined {
    const name = specifier.replace(/^\.+/, '');
    const level = specifier.length - name.length;
    const stem = posix.join(level > 0 ? `${importer}${'/..'.repeat(level)}` : '', name.replaceAll('.', '/'));
    const paths = [`${stem}.py`, posix.join(stem, '__init__.py')];
    if (level > 0) return paths.find((path) => this.files.has(path));
    const isImportRoot = (root: string): boolean => !this.files.has(`${root}__init__.py`);
    const siblings = paths.map((path) => posix.join(importer, '..', path)).filter((path) => this.files.has(path));
    const rooted = paths.flatMap((path) =>
      this.findBySuffix(path, importer).filter((file) => isImportRoot(file.slice(0, -path.length))),
    );
    return [...rooted, ...siblings].find((file) => file !== importer);
  }

  /** A path alias such as `@/lib/prompts` is resolved by its suffix, without reading the bundler's config. */
  private resolveJavaScript(specifier: string, importer: string): string | undefined {
    const expand = (stem: string): string[] => [
      stem,
      ...JAVASCRIPT_SUFFIXES.map((suffix) => posix.normalize(stem.replace(/\.[cm]?jsx?$/, '') + suffix)),
    ];
    const findFile = (stems: string[]): string | undefined =>
      stems.flatMap(expand).find((file) => this.files.has(file));
    const path = specifier.replace(/\?.*/, '');
    if (path.startsWith('.')) return findFile([posix.join(importer, '..', path)]);
    for (const [name, directory] of this.getPackageDirectories()) {
      if (!`${path}/`.startsWith(`${name}/`)) continue;
      return findFile(['src', 'lib', '.'].map((root) => posix.join(directory, root, path.slice(name.length))));
    }
    if (!/^[@~#$]|\//.test(path)) return undefined;
    const stems = [
      path.replace(/^[@~#$]\/?/, ''),
      ...(/^[@~#$]\w+\/.+\//.test(path) ? [path.replace(/^[^/]+\//, '')] : []),
    ];
    return stems.flatMap(expand).flatMap((suffix) => this.findBySuffix(suffix, importer))[0];
  }
}
