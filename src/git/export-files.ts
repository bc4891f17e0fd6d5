import { copyFileSync, cpSync, existsSync, lstatSync, mkdirSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { isCheckedOut, listTree, requireSubmoduleCommit, SUBMODULE_MODE } from './commit-tree.ts';
import { listGitPaths, runGit, tryRunGit } from './run-git.ts';

/** A copy of a commit's or the working tree's files. */
export interface FileExport {
  /** The checkout's real path. */
  root: string;
  /** Undefined for the working tree. */
  commit?: string;
  /** The directory of the copy. */
  tree: string;
  /** The exported files, from `tree`. */
  paths: string[];
}

const GENERATED_MODULE = /(_version\.py|\.so|\.pyd)$/;
const BUILD_DIRECTORY = /\/(dist|build|lib|out|esm|cjs|generated)\/(.*\/)?$|\.([cm]?js|d\.ts|node|wasm)$/;

/** Writes `commit` and its checked-out submodules to `tree`. Returns the file paths. */
function writeCommit(root: string, commit: string, tree: string, indexFile: string): string[] {
  const env = { GIT_INDEX_FILE: indexFile };
  runGit(root, ['read-tree', commit], { env });
  runGit(root, ['checkout-index', '--all', '--ignore-skip-worktree-bits', `--prefix=${tree}/`], { env });
  return listTree(root, ['-r', commit]).flatMap(({ mode, oid, path }) => {
    if (mode !== SUBMODULE_MODE) return path;
    if (!isCheckedOut(join(root, path))) return [];
    requireSubmoduleCommit(join(root, path), oid, path);
    return writeCommit(join(root, path), oid, join(tree, path), indexFile).map((file) => `${path}/${file}`);
  });
}

/** Copies the files of `root` and its submodules that git does not ignore to `tree`. Returns the file paths. */
function writeWorkingTree(root: string, tree: string): string[] {
  const excludes = ['--exclude-standard', '--exclude=node_modules', '--exclude=.venv', '--exclude=__pycache__'];
  return listGitPaths(root, ['ls-files', '-z', '--deduplicate', '--cached', '--others', ...excludes]).flatMap(
    (path) => {
      const [source, destination] = [join(root, path), join(tree, path)];
      const stats = lstatSync(source, { throwIfNoEntry: false });
      // An untracked repository ends with a slash. It is not part of any commit.
      if (stats?.isDirectory() && !path.endsWith('/') && isCheckedOut(source))
        return writeWorkingTree(source, destination).map((file) => `${path}/${file}`);
      if (!stats?.isFile() && !stats?.isSymbolicLink()) return [];
      mkdirSync(dirname(destination), { recursive: true });
      if (stats.isFile()) copyFileSync(source, destination);
      else cpSync(source, destination, { verbatimSymlinks: true });
      return path;
    },
  );
}

/** Exports `commit`, or the working tree if it is undefined, to a new directory below `tempDirectory`. */
export function exportFiles(checkout: string, commit: string | undefined, tempDirectory: string): FileExport {
  const [root, tree] = [realpathSync.native(checkout), join(realpathSync.native(tempDirectory), 'tree')];
  mkdirSync(tree);
  const paths = commit ? writeCommit(root, commit, tree, join(tempDirectory, 'index')) : writeWorkingTree(root, tree);
  return { root, commit, tree, paths };
}

/** Whether `path` is absent from `tree`, and its parent is a directory there that no symlink leads to. */
export function canCreatePath(tree: string, path: string): boolean {
  const parent = dirname(join(tree, path));
  if (!existsSync(parent) || realpathSync.native(parent) !== parent || !lstatSync(parent).isDirectory()) return false;
  return !lstatSync(join(tree, path), { throwIfNoEntry: false });
}

/** Writes `text` to the export's `path`, unless a symlink or a file is in place of one of its directories. */
export function replaceExportedFile({ tree, paths }: FileExport, path: string, text: string): void {
  let directory = tree;
  for (const name of path.split('/').slice(0, -1)) {
    directory = join(directory, name);
    if (lstatSync(directory, { throwIfNoEntry: false })?.isDirectory() === false) return;
    mkdirSync(directory, { recursive: true });
  }
  const file = join(tree, path);
  const stats = lstatSync(file, { throwIfNoEntry: false });
  if (!stats?.isFile()) rmSync(file, { recursive: true, force: true });
  writeFileSync(file, text);
  if (!paths.includes(path)) paths.push(path);
}

/** Copies generated Python modules, and the build output of each of `workspaces` whose source equals the checkout's. */
export function copyBuildOutput({ root, commit, tree }: FileExport, workspaces: string[]): void {
  const isUnchanged = (path: string): boolean =>
    !commit || tryRunGit(root, ['diff', '--quiet', commit, '--', path]) !== undefined;
  const args = ['ls-files', '-z', '--others', '--ignored', '--exclude-standard', '--directory'];
  for (const path of listGitPaths(root, args)) {
    if (/^(\.|node_modules$)/.test(basename(path)) || !canCreatePath(tree, path)) continue;
    const workspace = BUILD_DIRECTORY.test(path) && workspaces.find((directory) => path.startsWith(`${directory}/`));
    if (GENERATED_MODULE.test(path) || (workspace && isUnchanged(workspace)))
      cpSync(join(root, path), join(tree, path), { recursive: true });
  }
}
