import {
  existsSync,
  globSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readlinkSync,
  realpathSync,
  symlinkSync,
} from 'node:fs';
import { basename, join, posix, relative, resolve } from 'node:path';
import { canCreatePath, copyBuildOutput, type FileExport } from '../../git/export-files.ts';
import { listGitPaths } from '../../git/run-git.ts';
import { isInside, type Mount } from './mounts.ts';

/** Tools write these below `node_modules`. Each run gets empty ones, since they hold the checkout's compiled code. */
const CACHE_DIRECTORIES = ['.cache', '.vite', '.vite-temp', '.vitest-cache'];

/** Returns `.` and every directory that contains one of `paths`, at any depth. */
export function listDirectories(paths: string[]): string[] {
  const directories = new Set(['.']);
  for (const path of paths) {
    for (let parent = posix.dirname(path); !directories.has(parent); parent = posix.dirname(parent))
      directories.add(parent);
  }
  return [...directories];
}

/** Returns the paths of the entries in `directories` of `root`, other than those directories and `paths`. */
export function listExtraEntries(root: string, paths: string[]): string[] {
  const directories = listDirectories(paths);
  const knownPaths = new Set([...paths, ...directories]);
  return directories
    .filter((directory) => lstatSync(join(root, directory), { throwIfNoEntry: false })?.isDirectory())
    .flatMap((directory) => readdirSync(join(root, directory)).map((name) => posix.join(directory, name)))
    .filter((path) => !knownPaths.has(path));
}

/** Returns those of `paths` that have no tracked file. A tracked one is a PR's, and must not reach base's arm. */
export function filterUntrackedPaths(root: string, paths: string[]): string[] {
  if (paths.length === 0) return [];
  const trackedFiles = listGitPaths(root, ['--literal-pathspecs', 'ls-files', '-z', '--', ...paths]);
  return paths.filter((path) => !trackedFiles.some((file) => file === path || file.startsWith(`${path}/`)));
}

export function isPythonEnvironment(directory: string): boolean {
  return existsSync(join(directory, 'pyvenv.cfg')) || existsSync(join(directory, 'conda-meta'));
}

/** Returns the `node_modules` and Python environments in `root`, beside the exported `paths`. */
export function findDependencyDirectories(root: string, paths: string[]): string[] {
  return listExtraEntries(root, paths).filter((path) =>
    basename(path) === 'node_modules' ? existsSync(join(root, path)) : isPythonEnvironment(join(root, path)),
  );
}

/** Returns the absolute targets of the packages in `nodeModules` that are symlinks. */
function listLinkTargets(nodeModules: string): string[] {
  return globSync(['*', '@*/*'], { cwd: nodeModules, withFileTypes: true })
    .filter((entry) => entry.isSymbolicLink())
    .map(({ parentPath, name }) => resolve(parentPath, readlinkSync(join(parentPath, name))));
}

function mountCacheDirectories(source: string, destination: string): Mount[] {
  return CACHE_DIRECTORIES.flatMap((name): Mount[] => {
    // A mount point cannot be created below a read-only mount.
    try {
      mkdirSync(join(source, name), { recursive: true });
    } catch {
      return [];
    }
    return lstatSync(join(source, name)).isDirectory() ? [{ type: 'tmpfs', destination: join(destination, name) }] : [];
  });
}

/**
 * Returns the mounts that put `directories` of `sourceRoot` at the same paths in the export. Workspace symlinks and
 * editable installs name the checkout's path, so in the sandbox they lead to the export.
 */
export function mountDependencies(exported: FileExport, sourceRoot: string, directories: string[]): Mount[] {
  const { root, tree } = exported;
  const isCheckout = sourceRoot === root;
  const workspaces: string[] = [];
  const mounts = directories
    .filter((path) => canCreatePath(tree, path))
    .flatMap((path): Mount[] => {
      const source = realpathSync.native(join(sourceRoot, path));
      // The scripts and relative symlinks in a symlinked directory depend on its real path.
      const isLinked = isCheckout && source !== join(root, path);
      if (isLinked) symlinkSync(source, join(tree, path));
      else mkdirSync(join(tree, path));
      const destination = isLinked ? source : join(root, path);
      const mount: Mount = { type: 'ro-bind', source, destination };
      if (basename(path) !== 'node_modules') return [mount];
      const targets = isCheckout ? listLinkTargets(source) : [];
      workspaces.push(...targets.filter((target) => isInside(root, target)).map((target) => relative(root, target)));
      const stores = targets
        .filter((target) => !isInside(root, target) && !isInside(source, target))
        .flatMap((target) => /^.*?\/node_modules(?=\/)/.exec(target) ?? []);
      return [
        mount,
        ...[...new Set(stores)].map((store): Mount => ({ type: 'ro-bind-try', source: store, destination: store })),
        ...mountCacheDirectories(source, destination),
      ];
    });
  if (isCheckout) copyBuildOutput(exported, workspaces);
  return mounts;
}
