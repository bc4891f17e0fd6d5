import { existsSync } from 'node:fs';
import { isAbsolute, join, posix } from 'node:path';
import { UserError } from '../util/errors.ts';
import { isShallowRepository, listGitPaths, resolveCommit, runGit, tryRunGitBinary } from './run-git.ts';

export const SYMLINK_MODE = '120000';
export const SUBMODULE_MODE = '160000';
/** Linux's limit on the symlinks in one path. */
const MAX_SYMLINKS = 40;

export interface TreeEntry {
  mode: string;
  oid: string;
  path: string;
}

/** A path with its symlinks resolved, in the repository or submodule that stores it. */
export interface GitLocation {
  /** The absolute directory of that repository or submodule. */
  root: string;
  /** Its commit; undefined for the working tree. */
  commit?: string;
  /** Relative to `root`. */
  path: string;
}

export function createOutsideError(path: string): UserError {
  return new UserError(path, "this path leads outside the repository's files", 'Keep the file in the repository.');
}

/** Returns `path` normalized. Throws if it leaves the repository or enters `.git`. */
export function normalizeRepositoryPath(path: string, displayPath = path): string {
  const normalizedPath = posix.normalize(path);
  if (isAbsolute(normalizedPath) || /^\.\.(\/|$)|(^|\/)\.git(\/|$)|[\n\0]/i.test(normalizedPath))
    throw createOutsideError(displayPath);
  return normalizedPath;
}

export function listTree(root: string, args: string[]): TreeEntry[] {
  return listGitPaths(root, ['--literal-pathspecs', 'ls-tree', '-z', ...args]).map((line) => {
    const tabIndex = line.indexOf('\t');
    const oid = line.slice(line.lastIndexOf(' ', tabIndex) + 1, tabIndex);
    return { mode: line.slice(0, SYMLINK_MODE.length), oid, path: line.slice(tabIndex + 1) };
  });
}

export function isCheckedOut(directory: string): boolean {
  return existsSync(join(directory, '.git'));
}

export const SUBMODULE_FIX =
  'Run `git submodule update --init --recursive`. In a workflow, set `submodules: recursive` on actions/checkout.';

/** A shallow submodule has only the commit that is checked out, so `commit` is fetched from its origin if absent. */
export function requireSubmoduleCommit(directory: string, commit: string, displayPath: string, canFetch = true): void {
  if (resolveCommit(directory, commit)) return;
  if (canFetch) {
    const depth = isShallowRepository(directory) ? ['--depth=1'] : [];
    const args = ['fetch', '--quiet', '--no-tags', '--no-recurse-submodules', ...depth, 'origin', commit];
    if (tryRunGitBinary(directory, args, { env: { GIT_TERMINAL_PROMPT: '0' } })) return;
  }
  throw new UserError(
    displayPath,
    `submodule commit ${commit.slice(0, 7)} is not available`,
    "Push that commit to the submodule's origin, or fetch it into the submodule.",
  );
}

/** Resolves symlinks and submodules in one commit, reading one directory at a time. */
export class CommitTree {
  private readonly root: string;
  private readonly commit: string;
  private readonly directories = new Map<string, Map<string, TreeEntry>>();

  constructor(root: string, commit: string) {
    this.root = root;
    this.commit = commit;
  }

  /**
   * `path` is the resolved path from the root; components that do not exist are kept. `submodule` is the first
   * submodule on it, where resolution stops. `symlinks` are the ones that were followed.
   */
  resolvePath(requestedPath: string): { path: string; submodule?: TreeEntry; symlinks: string[] } {
    const symlinks: string[] = [];
    let remaining = normalizeRepositoryPath(requestedPath).split('/');
    let [directory, tree] = ['.', this.commit];
    while (remaining.length > 0) {
      const [name = '', ...rest] = remaining;
      const entry = this.getEntries(tree).get(name);
      const path = posix.join(directory, name);
      if (entry?.mode === SYMLINK_MODE && symlinks.push(path) <= MAX_SYMLINKS) {
        const target = runGit(this.root, ['cat-file', 'blob', entry.oid]);
        if (isAbsolute(target)) throw createOutsideError(requestedPath);
        remaining = normalizeRepositoryPath(posix.join(directory, target, ...rest), requestedPath).split('/');
        [directory, tree] = ['.', this.commit];
      } else if (entry?.mode === '040000') {
        [directory, tree, remaining] = [path, entry.oid, rest];
      } else {
        const submodule = entry?.mode === SUBMODULE_MODE ? { ...entry, path } : undefined;
        return { path: posix.join(path, ...rest), submodule, symlinks };
      }
    }
    return { path: directory, symlinks };
  }

  private getEntries(tree: string): Map<string, TreeEntry> {
    const entries =
      this.directories.get(tree) ?? new Map(listTree(this.root, [tree]).map((entry) => [entry.path, entry]));
    this.directories.set(tree, entries);
    return entries;
  }
}
