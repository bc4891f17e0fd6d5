import {
  cpSync,
  existsSync,
  globSync,
  lstatSync,
  mkdirSync,
  mkdtempDisposableSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { FileExport } from '../../git/export-files.ts';
import { runGit } from '../../git/run-git.ts';
import { computeHash } from '../../util/text.ts';
import { listDirectories, listExtraEntries } from './dependencies.ts';
import { hasLockfileChange } from './lockfiles.ts';
import { listCopiedProjects } from './python-environment.ts';

const MANIFEST =
  /(^|\/)(package\.json|pnpm-workspace\.yaml|\.npmrc|pyproject\.toml|uv\.toml|setup\.(py|cfg)|\.python-version)$|\.(patch|sh)$/;
/** What installers leave beside the source, and no run needs. */
const INSTALLER_OUTPUT = /(\.egg-info|(^|\/)(__pycache__|uv\.lock|package-lock\.json|pnpm-lock\.yaml))$/;
const MAX_ENTRY_COUNT = 4;

/** Returns the directory that holds, or will hold, the dependencies that `command` installs in `exported`. */
export function getSetupCacheDirectory({ root, tree, paths }: FileExport, command: string, cwd: string): string {
  const inputs = paths
    .filter((path) => (MANIFEST.test(path) || hasLockfileChange([path])) && lstatSync(join(tree, path)).isFile())
    .sort()
    .flatMap((path) => [path, readFileSync(join(tree, path), 'latin1')]);
  const key = computeHash(root, cwd, command, process.version, ...inputs);
  return resolve(root, runGit(root, ['rev-parse', '--git-path', `replaygate/dependencies/${key}`]));
}

/** Whether `directory` is cached. It then counts as the most recently used. */
export function touchSetupCache(directory: string): boolean {
  if (!existsSync(directory)) return false;
  utimesSync(directory, new Date(), new Date());
  return true;
}

/** A build, or a copy of the project in `site-packages`, depends on source files that the cache key does not cover. */
function dependsOnSource({ tree, paths }: FileExport, directories: string[]): boolean {
  return (
    listExtraEntries(tree, paths).some((path) => !directories.includes(path) && !INSTALLER_OUTPUT.test(path)) ||
    directories.some((path) => listCopiedProjects(join(tree, path)).length > 0)
  );
}

/** Copies the dependency `directories` of `exported` to `cacheDirectory`, if they depend on the lockfiles alone. */
export function saveSetupCache(exported: FileExport, directories: string[], cacheDirectory: string): void {
  const { tree, paths } = exported;
  const isRealDirectory = (path: string): boolean =>
    lstatSync(join(tree, path), { throwIfNoEntry: false })?.isDirectory() ?? false;
  if (![...listDirectories(paths), ...directories].every(isRealDirectory)) return;
  if (directories.length === 0 || dependsOnSource(exported, directories)) return;
  const parent = dirname(cacheDirectory);
  mkdirSync(parent, { recursive: true });
  using staging = mkdtempDisposableSync(join(parent, '.staging-'));
  for (const path of directories)
    cpSync(join(tree, path), join(staging.path, 'entry', path), {
      recursive: true,
      verbatimSymlinks: true,
      preserveTimestamps: true,
    });
  if (!existsSync(cacheDirectory)) renameSync(join(staging.path, 'entry'), cacheDirectory);
  const entries = globSync('*', { cwd: parent }).map((name) => join(parent, name));
  entries.sort((first, second) => statSync(second).mtimeMs - statSync(first).mtimeMs);
  for (const entry of entries.slice(MAX_ENTRY_COUNT)) rmSync(entry, { recursive: true, force: true });
}
