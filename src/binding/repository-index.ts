import { lstatSync } from 'node:fs';
import { join, posix } from 'node:path';
import { CODE_FILE, DATA_FILE, hasMarks, ReferenceResolver } from '../config/file-references.ts';
import { type FileSource, overlayFiles } from '../git/file-source.ts';
import { listGitPaths } from '../git/run-git.ts';
import { ignoreUserError } from '../util/errors.ts';
import type { Json } from '../util/json.ts';

const SEARCHED_PATH =
  /\.(md|mdx|markdown|txt|text|rst|adoc|xml|csv|tsv|sql|j2|jinja2?|njk|hbs|handlebars|mustache|tmpl|tpl|template|prompty?|json|ya?ml|toml|py|[cm]?[jt]sx?)$/i;
const EXCLUDED_PATH =
  /(^|\/)(node_modules|dist|build|vendor|\.?venv|baseline-traces|\.github\/workflows)\/|(lock\.(json|yaml)|\.min\.js|\.d\.ts)$/;
/** Paths that tend to have copies of a prompt that the agent does not load. */
const AUXILIARY_PATH =
  /(^|[/._-])(tests?|specs?|fixtures?|snapshots?|docs?|readme|changelog|archive|old|backup|evals?)([/._-]|$)/i;
const MAX_INDEXED_FILE_BYTES = 2 ** 20;
const MAX_KEYS = 2000;

/** A file, or a key in it, that a `file://` reference can point to. */
export interface ReferenceTarget {
  file: string;
  key?: string;
}

export function isAuxiliaryFile({ file }: ReferenceTarget): boolean {
  return AUXILIARY_PATH.test(file);
}

export function formatReference({ file, key }: ReferenceTarget, config: string): string {
  return `file://${posix.relative(`/${posix.dirname(config)}`, `/${file}`)}${key ? `#${key}` : ''}`;
}

/** The repository's text files that could hold an agent's config. */
export class RepositoryIndex {
  readonly files: FileSource;
  readonly texts: Map<string, string>;
  private readonly resolvers = new Map<string, ReferenceResolver>();

  private constructor(files: FileSource, texts: Map<string, string>) {
    this.files = files;
    this.texts = texts;
  }

  /** Reads the searchable files. `excludedPaths` are the trace files and directories, which contain the prompt too. */
  static async open(
    files: FileSource,
    excludedPaths: string[],
    shouldInclude = (_path: string, _bytes: number) => true,
  ): Promise<RepositoryIndex> {
    const texts = new Map<string, string>();
    for (const path of listGitPaths(files.root, ['ls-files', '-z', '--cached', '--others', '--exclude-standard'])) {
      if (
        !SEARCHED_PATH.test(path) ||
        EXCLUDED_PATH.test(path) ||
        excludedPaths.some((input) => `${path}/`.startsWith(`${input}/`))
      )
        continue;
      const stats = lstatSync(join(files.root, path), { throwIfNoEntry: false });
      const [source] =
        (stats?.isFile() &&
          stats.size <= MAX_INDEXED_FILE_BYTES &&
          shouldInclude(path, stats.size) &&
          ignoreUserError(() => [...files.readAll([path])])) ||
        [];
      if (source) texts.set(path, source.text);
    }
    return new RepositoryIndex(overlayFiles(files, texts), texts);
  }

  /** Returns the resolver for `file`. Each file has its own, so that one file cannot exhaust the others' limits. */
  getResolver(file: string): ReferenceResolver {
    const references = this.resolvers.get(file) ?? new ReferenceResolver(this.files);
    this.resolvers.set(file, references);
    return references;
  }

  /** Returns up to `limit` files with the highest positive weight. */
  rankFiles(computeWeight: (text: string) => number, limit: number): string[] {
    return Array.from(this.texts, ([file, text]) => ({
      file,
      weight: computeWeight(text) / (isAuxiliaryFile({ file }) ? 4 : 1),
    }))
      .filter(({ weight }) => weight > 0)
      .sort((a, b) => b.weight - a.weight)
      .slice(0, limit)
      .map(({ file }) => file);
  }

  /** Returns the value of `file` and of each key in it. `isFixed` is false if code computes part of the value. */
  async listEntries(file: string): Promise<(ReferenceTarget & { value: Json; isFixed: boolean })[]> {
    const references = this.getResolver(file);
    const keys =
      CODE_FILE.test(file) || DATA_FILE.test(file) ? await ignoreUserError(() => references.listKeys(file)) : [];
    const entries = [];
    for (const key of [...(CODE_FILE.test(file) ? [] : [undefined]), ...(keys ?? []).slice(0, MAX_KEYS)]) {
      const value = await ignoreUserError(() => references.readValue({ file, key, getLocation: () => file }));
      if (value !== undefined) entries.push({ file, key, value, isFixed: !hasMarks(value) });
    }
    return entries;
  }
}
