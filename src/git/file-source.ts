import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, posix, relative, sep } from 'node:path';
import { checkFileSize, type DirectoryReader, MAX_FILE_BYTES } from '../trace/suite-reader.ts';
import { ignoreUserError, UserError } from '../util/errors.ts';
import { getOrCompute } from '../util/get-or-compute.ts';
import { decodeText } from '../util/text.ts';
import type { SourceText } from '../util/validate.ts';
import {
  CommitTree,
  createOutsideError,
  type GitLocation,
  isCheckedOut,
  listTree,
  normalizeRepositoryPath,
  requireSubmoduleCommit,
  SUBMODULE_FIX,
  SUBMODULE_MODE,
  type TreeEntry,
} from './commit-tree.ts';
import { findConvertedPaths, resolveLfsPointer } from './filters.ts';
import { resolveCommit, runGitBinary, tryRunGit } from './run-git.ts';

/** The files of a working tree or a commit. Paths are relative to `root` and use `/`. No path may leave `root`. */
export interface FileSource extends DirectoryReader {
  /** The checkout's absolute directory. */
  root: string;
  /** The commit, unless this is the working tree. */
  commit?: string;
  /** Returns the text of a config or prompt file, or undefined if it does not exist. */
  read(path: string): string | undefined;
  /** Prepares to `read` all of `paths` with one git process. It reports no error: `read` does. */
  preload(paths: string[]): void;
  /** Resolves the symlinks and submodules in `path`. Throws if it is in a submodule that is not checked out. */
  locate(path: string): GitLocation;
}

function createSubmoduleError(path: string, submodulePath: string): UserError {
  return new UserError(path, `the submodule ${submodulePath} is not checked out`, SUBMODULE_FIX);
}

/** Returns the commit that the index of `root` records for the submodule at `path`, if there is one. */
function getSubmoduleCommit(root: string, path: string): string | undefined {
  const entry = tryRunGit(root, ['--literal-pathspecs', 'ls-files', '-z', '--stage', '--', path]);
  return entry?.startsWith(SUBMODULE_MODE) && entry.endsWith(`\t${path}\0`) ? entry.split(' ')[1] : undefined;
}

/** `git checkout` leaves a submodule at its previous commit, where the branch's edit to `location` is not visible. */
function requireCurrentSubmodule({ root, path }: GitLocation, displayPath: string): void {
  const recordedCommit = getSubmoduleCommit(dirname(root), basename(root));
  if (!recordedCommit || tryRunGit(root, ['diff', '--quiet', recordedCommit, 'HEAD', '--', path]) !== undefined) return;
  throw new UserError(
    displayPath,
    `the submodule is at commit ${resolveCommit(root, 'HEAD')?.slice(0, 7)}, but the repository records ${recordedCommit.slice(0, 7)}`,
    'Run `git submodule update` to use the recorded commit, or `git add` the submodule to use the other one.',
  );
}

export function openWorkingTree(root: string): FileSource {
  /** Returns `path` with its symlinks resolved, or undefined if it does not exist. */
  const resolvePath = (path: string): string | undefined => {
    const absolutePath = join(root, normalizeRepositoryPath(path));
    if (!existsSync(absolutePath)) return undefined;
    return normalizeRepositoryPath(relative(root, realpathSync.native(absolutePath)).replaceAll(sep, '/'), path);
  };
  const findOwner = (realPath: string): GitLocation => {
    let directory = realPath;
    while (directory !== '.' && !isCheckedOut(join(root, directory))) directory = posix.dirname(directory);
    return { root: directory === '.' ? root : join(root, directory), path: posix.relative(directory, realPath) || '.' };
  };
  const readText = (realPath: string, path: string): string | undefined => {
    const stats = statSync(join(root, realPath));
    if (!stats.isFile()) return undefined;
    checkFileSize(path, stats.size);
    return decodeText(resolveLfsPointer(dirname(join(root, realPath)), path, readFileSync(join(root, realPath))), path);
  };
  /** Git never ignores a tracked file. */
  const trackedPaths = new Set<string>();
  return {
    root,
    preload(paths) {
      const newPaths = paths.filter((path) => !trackedPaths.has(path) && !path.includes('\0'));
      if (newPaths.length === 0) return;
      const output = ignoreUserError(() =>
        tryRunGit(root, ['--literal-pathspecs', 'ls-files', '-z', '--', ...newPaths]),
      );
      for (const path of output?.split('\0') ?? []) trackedPaths.add(path);
    },
    locate(path) {
      let existingPath = normalizeRepositoryPath(path);
      while (!existsSync(join(root, existingPath))) existingPath = posix.dirname(existingPath);
      const realPath = resolvePath(existingPath) ?? existingPath;
      const isEmpty = statSync(join(root, realPath)).isDirectory() && readdirSync(join(root, realPath)).length === 0;
      if (isEmpty && getSubmoduleCommit(dirname(join(root, realPath)), basename(realPath)))
        throw createSubmoduleError(path, realPath);
      return findOwner(posix.join(realPath, posix.relative(existingPath, path)));
    },
    read(path) {
      const realPath = resolvePath(path);
      if (realPath === undefined) return undefined;
      const owner = findOwner(realPath);
      const isInSubmodule = owner.root !== root;
      const isIgnored = (cwd: string, file: string): boolean =>
        tryRunGit(cwd, ['check-ignore', '--', file]) !== undefined;
      // Ignored files often contain credentials, and a PR cannot show an edit to one.
      if (
        (!trackedPaths.has(realPath) && isIgnored(root, realPath)) ||
        (isInSubmodule && isIgnored(owner.root, owner.path))
      ) {
        throw new UserError(path, 'git ignores this file, so it is not part of any pull request', 'Commit it.');
      }
      if (isInSubmodule) requireCurrentSubmodule(owner, path);
      return readText(realPath, path);
    },
    list(directory) {
      const realPath = resolvePath(directory);
      if (realPath === undefined) return [];
      return readdirSync(join(root, realPath), { recursive: true, encoding: 'utf8' }).map((path) =>
        path.replaceAll(sep, '/'),
      );
    },
    *readAll(paths) {
      for (const file of paths) {
        const realPath = resolvePath(file);
        const text = realPath && readText(realPath, file);
        if (text !== undefined) yield { file, text };
      }
    },
  };
}

/** Files for each git process: amortizes its startup without loading a large suite into memory at once. */
const BATCH_FILE_COUNT = 500;
/** The largest file, plus the header line that git prints before it. */
const MAX_BATCH_BYTES = MAX_FILE_BYTES + 2 ** 16;

/** Preloading stops at a longer file, which its reader may refuse. */
const MAX_PRELOADED_LENGTH = 2 ** 20;

const toPathPrefix = (directory: string): string => posix.join(directory, '/').replace(/^\.\/$/, '');

export interface RevisionOptions {
  /** The commit is a fork's. A smudge filter may decrypt secrets, so files that need one are refused. */
  isFork?: boolean;
  /** Whether a missing submodule commit is fetched. Default: true. */
  canFetch?: boolean;
}

/** Returns the files of `commit` as a checkout would write them. It reads git's objects, not the working tree. */
export function openRevision(root: string, commit: string, options: RevisionOptions = {}): FileSource {
  /** Object ids of the listed files. Given a path instead, git searches the whole directory for each file. */
  const oidsByPath = new Map<string, string>();
  const tree = new CommitTree(root, commit);
  const submodules = new Map<string, FileSource>();
  const preloadedTexts = new Map<string, string>();
  /** By directory. If git lists a file in one, no symlink or submodule leads to it. */
  const listings = new Map<string, TreeEntry[]>();

  /** `submodule` is undefined outside a submodule, and its `files` are undefined if it is not checked out. */
  function resolvePath(requestedPath: string): { path: string; submodule?: { path: string; files?: FileSource } } {
    if (listings.get(requestedPath)?.length) return { path: requestedPath };
    const { path, submodule } = tree.resolvePath(requestedPath);
    if (!submodule) return { path };
    const directory = join(root, submodule.path);
    if (!submodules.has(directory) && isCheckedOut(directory)) {
      requireSubmoduleCommit(directory, submodule.oid, submodule.path, options.canFetch);
      submodules.set(directory, openRevision(directory, submodule.oid, options));
    }
    return {
      path: posix.relative(submodule.path, path) || '.',
      submodule: { path: submodule.path, files: submodules.get(directory) },
    };
  }
  function applyFilters(file: string, oid: string): Buffer {
    if (!options.isFork) return runGitBinary(root, ['cat-file', '--filters', `--path=${file}`, oid]);
    const problem = "the file needs a git filter, which is not applied to a fork's commit";
    throw new UserError(file, problem, 'Once you have read the change, push it to a branch of this repository.');
  }
  /** Yields the texts of `paths` up to `MAX_BATCH_BYTES`. Returns the number of paths consumed, at least one. */
  function* readBatch(paths: string[]): Generator<SourceText, number> {
    const normalPaths = paths.map((path) => normalizeRepositoryPath(path));
    const input = normalPaths.map((path) => `${oidsByPath.get(path) ?? `${commit}:${path}`}\n`).join('');
    const output = runGitBinary(root, ['cat-file', '--batch', '--follow-symlinks'], {
      input,
      maxOutputBytes: MAX_BATCH_BYTES,
    });
    const convertedPaths = findConvertedPaths(root, normalPaths);
    let offset = 0;
    for (const [index, file] of paths.entries()) {
      const end = output.indexOf('\n', offset);
      if (end < 0 && index > 0) return index;
      const [, oid = '', type, size] = /^(?:(\w+) )?(\w+) (\d+)$/.exec(output.toString('utf8', offset, end)) ?? [];
      offset = end + 1;
      if (type === 'symlink') throw createOutsideError(file);
      checkFileSize(file, Number(size ?? 0));
      if (offset + Number(size ?? 0) > output.length && index > 0) return index;
      if (type === 'blob') {
        const blob = output.subarray(offset, offset + Number(size));
        const isConverted = convertedPaths.has(posix.normalize(file));
        yield {
          file,
          text: decodeText(isConverted ? applyFilters(file, oid) : resolveLfsPointer(root, file, blob), file),
        };
      } else if (existsSync(join(root, '.gitmodules'))) {
        const { path, submodule } = resolvePath(file);
        const text = submodule?.files?.read(path);
        if (text !== undefined) yield { file, text };
      }
      if (size !== undefined) offset += Number(size) + 1;
    }
    return paths.length;
  }
  function* readAll(paths: string[]): Generator<SourceText> {
    for (let start = 0; start < paths.length;) start += yield* readBatch(paths.slice(start, start + BATCH_FILE_COUNT));
  }
  function listDirectory(directory: string, requestedDirectory: string): string[] {
    const [prefix, requestedPrefix] = [toPathPrefix(directory), toPathPrefix(requestedDirectory)];
    const entries = getOrCompute(listings, prefix.slice(0, -1) || '.', () =>
      listTree(root, ['-r', commit, '--', prefix || '.']).filter(({ path }) => path.startsWith(prefix)),
    );
    return entries.map(({ mode, oid, path }) => {
      const name = path.slice(prefix.length);
      // Symlinks and submodules have other modes, and are read by path.
      if (mode.startsWith('100')) oidsByPath.set(requestedPrefix + name, oid);
      return name;
    });
  }
  return {
    root,
    commit,
    read: (path) => preloadedTexts.get(path) ?? [...readAll([path])][0]?.text,
    preload(paths) {
      ignoreUserError(() => {
        for (const { file, text } of readAll([...new Set(paths)].filter((path) => !preloadedTexts.has(path)))) {
          if (text.length > MAX_PRELOADED_LENGTH) return;
          preloadedTexts.set(file, text);
        }
      });
    },
    locate(requestedPath) {
      const { path, submodule } = resolvePath(requestedPath);
      if (submodule && !submodule.files) throw createSubmoduleError(requestedPath, submodule.path);
      return submodule?.files?.locate(path) ?? { root, commit, path };
    },
    list(directory) {
      const names = listDirectory(normalizeRepositoryPath(directory), directory);
      if (names.length > 0) return names;
      const { path, submodule } = resolvePath(directory);
      if (submodule) return submodule.files?.list(path) ?? [];
      return path === posix.normalize(directory) ? [] : listDirectory(path, directory);
    },
    readAll,
  };
}

/** Returns `files` with the paths in `texts` replaced, or removed if their text is undefined. */
export function overlayFiles(files: FileSource, texts: Map<string, string | undefined>): FileSource {
  return { ...files, read: (path) => (texts.has(path) ? texts.get(path) : files.read(path)) };
}
