import { posix } from 'node:path';
import type { FileSource } from '../git/file-source.ts';
import type { Evaluator } from '../static-eval/evaluator.ts';
import type { Definitions } from '../static-eval/identifiers.ts';
import { MAX_PROMPT_LENGTH, runWithinLimits } from '../template/limits.ts';
import { MarkTable } from '../template/nodes.ts';
import { getErrorMessage, UserError } from '../util/errors.ts';
import { isDeeperThan, isObject, type Json, MAX_JSON_DEPTH, parseJson } from '../util/json.ts';
import { truncateText } from '../util/text.ts';
import { parseYaml, splitFrontMatter } from '../util/yaml.ts';

export interface FileReference {
  file: string;
  key?: string;
  /** Returns the reference's `file:line`. This parses the config again, so call it only to report an error. */
  getLocation(): string;
}

export const CODE_FILE = /\.(py|[cm]?[jt]sx?)$/;
export const DATA_FILE = /\.(json|ya?ml|toml)$/i;

export function isReference(value: unknown): value is string {
  return typeof value === 'string' && value.startsWith('file://');
}

/** Parses `file://path#key`. The path is relative to the directory of `parentFile`. */
export function parseReference(text: string, parentFile: string, getLocation: () => string): FileReference {
  const [path = '', ...key] = text.slice('file://'.length).trim().split('#');
  const name = path.replaceAll('\\', '/');
  return {
    file: posix.isAbsolute(name) ? name : posix.join(posix.dirname(parentFile), name),
    key: key.join('#') || undefined,
    getLocation,
  };
}

/** Returns the files that the references in `value` name. */
export function listReferencedFiles(value: Json, parentFile: string): string[] {
  if (isReference(value)) return [parseReference(value, parentFile, () => parentFile).file];
  const children = typeof value === 'object' && value !== null ? Object.values(value) : [];
  return children.flatMap((child) => listReferencedFiles(child, parentFile));
}

export function normalizeLineEnds(text: string): string {
  return text.replace(/\r\n?/g, '\n');
}

/** Returns the value at the dotted path `key`. A key that itself contains dots takes precedence over a path. */
function getValueAtKey(value: Json | undefined, key: string): Json | undefined {
  const segments = key.replace(/\[(\d+)\]/g, '.$1').split('.');
  if (isObject(value) && Object.hasOwn(value, key)) return value[key];
  const [first = '', ...rest] = segments[0] ? segments : segments.slice(1);
  const entries = typeof value === 'object' && value !== null ? Object.entries(value) : [];
  const child = entries.find(([name]) => name === first)?.[1];
  return rest.length > 0 && child !== undefined ? getValueAtKey(child, rest.join('.')) : child;
}

function createMissingKeyError(reference: FileReference, names: string[]): UserError {
  const { file, key } = reference;
  const availableKeys = names.length > 0 ? ` Top-level keys: ${truncateText(names.join(', '), 300)}.` : '';
  const problem = key
    ? `${file} has no "${key}"`
    : `${file} is source code, so the reference must name a constant or a function`;
  return new UserError(
    reference.getLocation(),
    problem,
    `Write an existing name after the path, as in file://PATH#NAME.${availableKeys}`,
  );
}

/** Resolves `file://` references, and reads each file once. */
export class ReferenceResolver {
  private readonly files: Pick<FileSource, 'read'> & Partial<Pick<FileSource, 'locate'>>;
  /** The unmodified text of every file that was read, by path. */
  readonly sources = new Map<string, string>();
  readonly marks = new MarkTable();
  private readonly texts = new Map<string, string | undefined>();
  private readonly documents = new Map<string, Json>();
  private readonly evaluators = new Map<boolean, Evaluator>();

  constructor(files: Pick<FileSource, 'read'> & Partial<Pick<FileSource, 'locate'>>) {
    this.files = files;
  }

  /** Returns the text of `file` with `\n` line ends, or undefined if it does not exist. */
  readonly read = (file: string): string | undefined => {
    if (!this.texts.has(file)) {
      const text = this.files.read(file);
      if (text !== undefined && text.length > MAX_PROMPT_LENGTH) {
        throw new UserError(
          file,
          `the file has over ${MAX_PROMPT_LENGTH / 1e6} million characters (${text.length})`,
          'Split it into smaller files.',
        );
      }
      if (text !== undefined) this.sources.set(file, text);
      this.texts.set(file, text && normalizeLineEnds(text));
    }
    return this.texts.get(file);
  };

  readText(reference: FileReference): string {
    const { file } = reference;
    const text = this.read(file);
    if (text !== undefined) return text;
    // Throws a more specific error if `file` is in a submodule that is not checked out.
    this.files.locate?.(file);
    throw new UserError(
      reference.getLocation(),
      `${file} does not exist`,
      'Correct the path, which is relative to the directory of the config.',
    );
  }

  /** Returns the referenced value. Strings from source code may contain marks. */
  async readValue(reference: FileReference): Promise<Json> {
    const { file, key } = reference;
    const text = this.readText(reference);
    if (CODE_FILE.test(file)) return this.evaluateConstant(reference, text);
    if (!DATA_FILE.test(file) && !key) return text;
    const document = this.documents.get(file) ?? (await parseDocument(text, file));
    this.documents.set(file, document);
    const value = key ? getValueAtKey(document, key) : document;
    if (value === undefined) throw createMissingKeyError(reference, isObject(document) ? Object.keys(document) : []);
    return value;
  }

  /** Returns `value` with its references resolved. `getLocation` returns the `file:line` of a path into `value`. */
  async resolve(
    value: Json,
    parentFile: string,
    getLocation: (path: string[]) => string,
    path: string[] = [],
  ): Promise<Json> {
    if (isReference(value)) {
      const reference = parseReference(value, parentFile, () => getLocation(path));
      const resolved = await this.readValue(reference);
      if (!hasMarks(resolved)) return typeof resolved === 'string' ? resolved.trim() : resolved;
      throw new UserError(
        reference.getLocation(),
        `"${reference.key}" in ${reference.file} is computed when the code runs, and no code is run here`,
        'Reference a literal, write the value here, or print it with `command:`.',
      );
    }
    if (typeof value !== 'object' || value === null) return value;
    const entries: [string, Json][] = [];
    for (const [key, child] of Object.entries(value)) {
      entries.push([key, await this.resolve(child, parentFile, getLocation, [...path, key])]);
    }
    return Array.isArray(value) ? entries.map(([, child]) => child) : Object.fromEntries(entries);
  }

  /** Returns the keys that a reference into `file` can have, outermost first. */
  async listKeys(file: string): Promise<string[]> {
    const reference = { file, getLocation: () => file };
    if (!CODE_FILE.test(file)) return DATA_FILE.test(file) ? listKeyPaths(await this.readValue(reference)) : [];
    const { listConstantKeys } = await import('../static-eval/constants.ts');
    const evaluator = await this.getEvaluator(file);
    return runWithinLimits(file, () => listConstantKeys(evaluator, file, this.readText(reference)));
  }

  /** Returns a memoized getter for the definitions in the code evaluated so far. */
  async createDefinitionsGetter(): Promise<() => Definitions> {
    const scopes = [...this.evaluators.values()].flatMap(({ scopes }) => [...scopes]);
    const definitionsModule = scopes.length > 0 ? await import('../static-eval/definitions.ts') : undefined;
    let definitions: Definitions | undefined;
    return () => (definitions ??= definitionsModule?.hashDefinitions(scopes) ?? new Map());
  }

  private async getEvaluator(file: string): Promise<Evaluator> {
    const isPython = file.endsWith('.py');
    const { createEvaluator } = await import('../static-eval/constants.ts');
    const evaluator = this.evaluators.get(isPython) ?? (await createEvaluator(isPython, this.read, this.marks));
    this.evaluators.set(isPython, evaluator);
    return evaluator;
  }

  private async evaluateConstant(reference: FileReference, text: string): Promise<Json> {
    const { file, key } = reference;
    const { readConstant } = await import('../static-eval/constants.ts');
    const evaluator = await this.getEvaluator(file);
    return runWithinLimits(file, () => {
      const value = key === undefined ? undefined : readConstant(evaluator, file, text, key);
      if (value === undefined)
        throw createMissingKeyError(reference, [...evaluator.loadModule(file, text).entries.keys()]);
      return value;
    });
  }
}

function listKeyPaths(value: Json): string[] {
  const entries = typeof value === 'object' && value !== null ? Object.entries(value) : [];
  return [
    ...entries.map(([key]) => key),
    ...entries.flatMap(([key, child]) => listKeyPaths(child).map((rest) => `${key}.${rest}`)),
  ];
}

export function hasMarks(value: Json): boolean {
  if (typeof value === 'string') return MarkTable.containsMark(value);
  return typeof value === 'object' && value !== null && Object.values(value).some(hasMarks);
}

async function parseDocument(text: string, file: string): Promise<Json> {
  if (/\.json$/i.test(file)) return parseJson(text, file);
  if (/\.ya?ml$/i.test(file)) return parseYaml(text, file);
  if (!/\.toml$/i.test(file)) return splitFrontMatter(text, file).parseHeader();
  const { parse, TomlError } = await import('smol-toml');
  try {
    const document = parse(text, { integersAsBigInt: 'asNeeded', maxDepth: 100 }) as Json;
    // `maxDepth` does not count dotted keys.
    if (isDeeperThan(document, MAX_JSON_DEPTH)) throw new Error(`TOML is nested more than ${MAX_JSON_DEPTH} deep`);
    return document;
  } catch (error) {
    const line = error instanceof TomlError ? error.line : 1;
    throw new UserError(
      `${file}:${line}`,
      String(getErrorMessage(error).split('\n')[0]),
      'Fix the syntax on this line.',
    );
  }
}
