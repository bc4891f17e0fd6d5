import { posix } from 'node:path';
import { getOrCompute } from '../util/get-or-compute.ts';
import { omitGuardReferences } from './guards.ts';
import { getBaseName, ModulePaths } from './module-paths.ts';
import {
  type Definition,
  getShortName,
  getTokenTexts,
  type ParsedModule,
  type Reference,
} from './syntax/definition.ts';
import { getLanguage, type ModuleParser } from './syntax/parse.ts';

/** One revision's files, as the graph needs them. */
export interface SourceTree {
  files: Set<string>;
  /** The text of each source file that is searched. */
  sourceTexts: Map<string, string>;
  /** The files of `sourceTexts` that match. */
  searchTexts(pattern: RegExp): string[];
  readTexts(files: string[]): Map<string, string>;
  isEligible(file: string): boolean;
}

const getStem = (file: string): string => getBaseName(file).replace(/\.[^.]*$/, '');
const DECLARED_NAME =
  /^(?:[a-z]+ )*(?:func|fn|fun|def|class|struct|enum|record|object|module|const|var|val|static) +(\w{3,})|^\t?([A-Za-z]\w{2,}) += /gm;

/** Caches each pattern's result, since both arms search the unchanged files alike. */
export function createTextSearch(texts: Map<string, string>): (pattern: RegExp) => string[] {
  const results = new Map<string, string[]>();
  const files = [...texts.keys()];
  const values = [...texts.values()];
  return (pattern) =>
    getOrCompute(results, pattern.source, () => files.filter((_, index) => pattern.test(values[index] ?? '')));
}

/** The references between one revision's definitions. A file is parsed only when a query reaches it. */
export class ReferenceGraph {
  readonly tree: SourceTree;
  private readonly parser: ModuleParser;
  private readonly paths: ModulePaths;
  private readonly modules = new Map<string, ParsedModule | undefined>();
  private readonly dependencies = new Map<Definition, Set<Definition>>();
  private readonly importers = new Map<string, string[]>();

  constructor(tree: SourceTree, parser: ModuleParser) {
    this.tree = tree;
    this.parser = parser;
    this.paths = new ModulePaths(tree.files, tree.readTexts);
  }

  getModule(file: string | undefined): ParsedModule | undefined {
    if (file === undefined || !this.tree.files.has(file) || !this.tree.isEligible(file)) return undefined;
    return getOrCompute(this.modules, file, () => {
      const text = this.tree.sourceTexts.get(file) ?? this.tree.readTexts([file]).get(file);
      return text === undefined ? undefined : this.parser.parseModule(file, text);
    });
  }

  getDefinitions(file: string | undefined): Definition[] {
    return [...(this.getModule(file)?.definitions.values() ?? [])];
  }

  /** The source files that contain any of `terms`. */
  searchFiles(terms: string[]): string[] {
    return terms.length > 0
      ? this.tree.searchTexts(new RegExp([...new Set(terms)].map((term) => RegExp.escape(term)).join('|')))
      : [];
  }

  getMethods({ file, name, kind }: Definition): Definition[] {
    return kind === 'class' ? this.getDefinitions(file).filter((each) => each.name.startsWith(`${name}.`)) : [];
  }

  /** The imports that a reference in `file` passes through, followed by the definitions that it ends at. */
  resolveReference(
    file: string,
    { module, path }: Omit<Reference, 'offset'>,
    visited = new Set<string>(),
  ): Definition[] {
    const key = [file, module, path[0]].join('\0');
    if (visited.has(key)) return [];
    visited.add(key);
    const [name, ...members] = path;
    if (module !== undefined) {
      const target = this.paths.resolveModule(module, file);
      if (name === undefined) return this.getDefinitions(target);
      const found = target ? this.resolveReference(target, { path }, visited) : [];
      if (found.some(({ kind }) => kind !== 'import')) return found;
      const fallback = file.endsWith('.py')
        ? this.resolveReference(file, { module: module.replace(/\w$/, '$&.') + name, path: members }, visited)
        : name === 'default'
          ? this.resolveReference(file, { module, path: members }, visited)
          : this.getDefinitions(target).filter((each) => each.name === 'default');
      return [...found, ...fallback];
    }
    const parsed = this.getModule(file);
    const definition = parsed?.definitions.get(name ?? '') ?? parsed?.definitions.get('');
    if (!definition)
      return (parsed?.wildcardImports ?? []).flatMap((each) =>
        this.resolveReference(file, { module: each, path }, visited),
      );
    if (!definition.target) return [definition];
    const { exportedName, module: specifier } = definition.target;
    const next = { module: specifier, path: exportedName ? [exportedName, ...members] : members };
    return [definition, ...this.resolveReference(file, next, visited)];
  }

  /** The definitions and data files that `definition` refers to directly. */
  getDependencies(definition: Definition): Set<Definition> {
    return getOrCompute(this.dependencies, definition, () => {
      const { file, name, kind } = definition;
      const references = omitGuardReferences(definition, this.getModule(file)?.text ?? '');
      const owner = kind === 'method' ? [{ path: name.split('.', 1) }] : [];
      const distinct = new Map(
        [...references, ...owner].map((each: Omit<Reference, 'offset'>) => [`${each.module} ${each.path}`, each]),
      );
      return new Set([
        ...[...distinct.values()].flatMap((reference) => this.resolveReference(file, reference)),
        ...this.findDataFiles(definition).flatMap((each) => this.getDefinitions(each)),
        ...(kind === 'file' ? this.findLinkedFiles(definition).flatMap((each) => this.getDefinitions(each)) : []),
      ]);
    });
  }

  /** The data files that the definition's strings name, or that lie in a directory from which it builds a path. */
  findDataFiles(definition: Definition): string[] {
    const { file, kind } = definition;
    const strings = getTokenTexts(definition, 'string');
    const text = kind === 'file' ? (this.getModule(file)?.text ?? '') : '';
    const literals = kind === 'file' ? text.split(/[\s"'`(),=]+/) : strings;
    const paths = [...new Set(literals.filter((each) => each.length < 300 && /^[\w./\\*{}$ -]+$/.test(each)))].map(
      (each) => each.replaceAll('\\', '/').replace(/^(\.{0,2}\/)+/, ''),
    );
    const isData = (each: string): boolean => !getLanguage(each) && each !== file;
    const named = paths.flatMap((path) => {
      const matches = path.includes('.') ? this.paths.findBySuffix(path, file) : [];
      const inNamedDirectory = matches.filter((each) => paths.includes(getBaseName(posix.dirname(each))));
      return inNamedDirectory.length > 0 ? inNamedDirectory : matches.slice(0, 1);
    });
    const buildsPath = definition.calls.some(({ callee }) => /open|read|glob|load|path|dir|join|resolve/i.test(callee));
    if (named.length > 0 || !(buildsPath || getTokenTexts(definition, 'global').includes('__file__')))
      return named.filter(isData);
    const directories = paths.map((path) => path.replace(/\/?[*{$].*|\/$/, '')).filter((path) => /\w/.test(path));
    return directories.flatMap((directory) => this.paths.listDirectory(directory, file)).filter(isData);
  }

  /** In a language without a parser: the files of its own or a named package that declare a name which it uses. */
  private findLinkedFiles(definition: Definition): string[] {
    const { file } = definition;
    const language = getLanguage(file);
    if (!language) return [];
    const words = new Set(this.getModule(file)?.text.match(/\w+/g));
    return [...this.tree.sourceTexts]
      .filter(([other, text]) => {
        const directory = posix.dirname(other);
        const isVisible =
          directory === posix.dirname(file) || words.has(getBaseName(directory)) || words.has(getStem(other));
        if (other === file || !isVisible || getLanguage(other) !== language) return false;
        return [...text.matchAll(DECLARED_NAME)].some(
          ([, a, b]) => !/^(main|init)$/.test(a ?? '') && words.has(a ?? b ?? ''),
        );
      })
      .map(([other]) => other);
  }

  /** The files that may import `file`, directly or through a module that re-exports from it. */
  private findImporters(file: string): string[] {
    return getOrCompute(this.importers, file, () => {
      const isIndex = /^(index|__init__)$/.test(getStem(file));
      const stem = RegExp.escape(isIndex ? getBaseName(posix.dirname(file)) : getStem(file));
      const packageName = isIndex ? this.paths.getPackageName(file) : undefined;
      const javascript = `[/@#~]${stem}(/index)?(\\.\\w+)?['"]${isIndex ? `|['"]\\.\\.?/?(index[.\\w]*)?['"]` : ''}`;
      const pattern = file.endsWith('.py') ? `\\b${stem}\\b${isIndex ? '|from \\.+ import' : ''}` : javascript;
      return this.tree.searchTexts(new RegExp(packageName ? `${pattern}|${RegExp.escape(packageName)}` : pattern));
    });
  }

  /** The definitions that refer to `definition` directly. */
  findDependents(definition: Definition): Definition[] {
    const { file, kind } = definition;
    const name = getShortName(definition);
    if (kind === 'statement') return [];
    let files: Iterable<string>;
    if (kind !== 'file') files = this.findReferringFiles(file, name);
    else if (!getLanguage(file)) {
      const directory = getBaseName(posix.dirname(file));
      files = this.searchFiles([
        getBaseName(file),
        ...(directory === '.' ? [] : ['"', "'", '/'].map((end) => directory + end)),
      ]);
    } else
      files = this.searchFiles(
        [...(this.getModule(file)?.text ?? '').matchAll(DECLARED_NAME)].map(([, a, b]) => a ?? b ?? ''),
      );
    const refers = (other: Definition): boolean =>
      kind === 'method' ? getTokenTexts(other, 'property').includes(name) : this.getDependencies(other).has(definition);
    return [...files]
      .flatMap((each) => this.getDefinitions(each))
      .filter((other) => other !== definition && other.kind !== 'import' && refers(other));
  }

  private findReferringFiles(origin: string, originalName: string): Set<string> {
    const files = new Set([origin]);
    const exporters = [{ file: origin, name: originalName }];
    const visited = new Set<string>();
    for (const { file, name } of exporters) {
      if (visited.has(`${file}#${name}`)) continue;
      visited.add(`${file}#${name}`);
      for (const importer of this.findImporters(file)) {
        const text = this.tree.sourceTexts.get(importer) ?? '';
        if (name !== 'default' && !text.includes(name) && !/(export|import) \*/.test(text)) continue;
        files.add(importer);
        const module = this.getModule(importer);
        if (module?.wildcardImports.some((each) => this.paths.resolveModule(each, importer) === file))
          exporters.push({ file: importer, name });
        for (const { name: alias, target } of module?.definitions.values() ?? []) {
          const isReexport = /(^|\/)__init__\.py$/.test(importer) || /^export [^;(=]*\bfrom\b|^export \{/m.test(text);
          if (target?.exportedName === name && isReexport) exporters.push({ file: importer, name: alias });
        }
      }
    }
    return files;
  }
}
