import { posix } from 'node:path';
import { UserError } from '../util/errors.ts';
import type { SourceText } from '../util/validate.ts';
import type { Acceptance, Label, TraceReferences } from './annotations.ts';
import { decodeTrace, type SharedFileReader } from './codec.ts';
import {
  acceptanceFileSchema,
  decodeSuiteFile,
  labelFileSchema,
  promptFileSchema,
  referencesFileSchema,
  toolsFileSchema,
} from './schema.ts';
import type { Trace } from './types.ts';

export interface Suite {
  traces: Trace[];
  /** Oldest first. */
  acceptances: Acceptance[];
  /** By trace id. */
  references: Map<string, TraceReferences>;
  /** By trace id. */
  labels: Map<string, Label>;
}

/** The subdirectories of a suite. Traces are at its top level. */
export type SuiteFileKind = 'trace' | 'shared' | 'accepted' | 'references' | 'labels';

export function getSuitePath(kind: SuiteFileKind, name: string): string {
  return kind === 'trace' ? `${name}.json` : `${kind}/${name}.json`;
}

/** Returns the kind and name of the suite file at `path`, or undefined for any other file, such as a README. */
export function parseSuitePath(path: string): { kind: SuiteFileKind; name: string } | undefined {
  const match = /^(?:(shared|accepted|references|labels)\/)?([^./][^/]*)\.json$/.exec(path);
  return match ? { kind: (match[1] ?? 'trace') as SuiteFileKind, name: match[2] as string } : undefined;
}

export const MAX_FILE_BYTES = 64 * 2 ** 20;

export function checkFileSize(path: string, byteCount: number): void {
  if (byteCount > MAX_FILE_BYTES)
    throw new UserError(path, `the file is over ${MAX_FILE_BYTES / 2 ** 20} MB`, 'Split or remove it.');
}

/** Reads the directories of a working tree or a commit. */
export interface DirectoryReader {
  /** Returns every file under `directory`, relative to it. */
  list(directory: string): string[];
  /** Reads files that `list` returned. */
  readAll(paths: string[]): Iterable<SourceText>;
}

/** A subset of a suite's files. `paths` are relative to `dir`, which is a path in `files`. */
export interface SuiteLayer {
  files: DirectoryReader;
  directory: string;
  paths: string[];
}

export function openSuiteLayer(files: DirectoryReader, directory: string): SuiteLayer {
  const paths = files.list(directory);
  // A commit lists a symlinked subdirectory as one entry.
  const linkedPaths = ['shared', 'accepted', 'references', 'labels']
    .filter((name) => paths.includes(name) && !paths.some((path) => path.startsWith(`${name}/`)))
    .flatMap((name) => files.list(posix.join(directory, name)).map((path) => `${name}/${path}`));
  return { files, directory, paths: [...paths, ...linkedPaths].filter(parseSuitePath) };
}

function* readSources(layers: SuiteLayer[], kind: SuiteFileKind): Generator<SourceText & { name: string }> {
  for (const { files, directory, paths } of layers) {
    const matchingPaths = paths
      .filter((path) => parseSuitePath(path)?.kind === kind)
      .map((path) => posix.join(directory, path));
    for (const source of files.readAll(matchingPaths)) yield { ...source, name: posix.basename(source.file, '.json') };
  }
}

function createCachedReader<T>(
  sources: Map<string, SourceText>,
  decode: (source: SourceText) => T,
): (path: string) => T | undefined {
  const cache = new Map<string, T>();
  return (path) => {
    const source = sources.get(path);
    if (source && !cache.has(path)) cache.set(path, decode(source));
    return cache.get(path);
  };
}

/** Reads `layers` as one suite. No path may occur in two layers. */
export function readSuite(...layers: SuiteLayer[]): Suite {
  const sources = new Map(
    Array.from(readSources(layers, 'shared'), (source) => [getSuitePath('shared', source.name), source]),
  );
  const shared: SharedFileReader = {
    readPrompt: createCachedReader(sources, (source) => decodeSuiteFile(promptFileSchema, source).lines.join('\n')),
    readTools: createCachedReader(sources, (source) => decodeSuiteFile(toolsFileSchema, source).tools),
  };
  const decodeFiles = <T>(kind: SuiteFileKind, decode: (source: SourceText & { name: string }) => T): T[] =>
    Array.from(readSources(layers, kind), decode);
  return {
    traces: decodeFiles('trace', (source) => decodeTrace(source.name, source, shared)).sort((a, b) =>
      a.id < b.id ? -1 : 1,
    ),
    acceptances: decodeFiles('accepted', (source) => decodeSuiteFile(acceptanceFileSchema, source)).sort((a, b) =>
      a.at < b.at ? -1 : 1,
    ),
    references: new Map(
      decodeFiles('references', (source) => [source.name, decodeSuiteFile(referencesFileSchema, source)]),
    ),
    labels: new Map(decodeFiles('labels', (source) => [source.name, decodeSuiteFile(labelFileSchema, source)])),
  };
}
