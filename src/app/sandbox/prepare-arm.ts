import { mkdirSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { exportFiles, type FileExport, replaceExportedFile } from '../../git/export-files.ts';
import type { AppRunOptions } from '../types.ts';
import { filterUntrackedPaths, findDependencyDirectories, isPythonEnvironment } from './dependencies.ts';
import { createVariableFilter, type VariableFilter, type Variables } from './environment.ts';
import { type Mount, mountToolchains } from './mounts.ts';

/** One arm's export, and what `app.setup` and `app.run` share. */
export interface PreparedArm {
  exported: FileExport;
  /** The repository's root as the app sees it: the checkout's path in the sandbox, and the export's without it. */
  appRoot: string;
  /** The config's directory below `appRoot`. */
  cwd: string;
  home: string;
  /** Holds the hooks, the relay and the proxy's socket. It has the same path in the sandbox. */
  runtimeDirectory: string;
  /** The checkout's `node_modules` and Python environments, from its root. */
  checkoutDependencies: string[];
  filterVariables: VariableFilter;
  /** The user's environment variables, without secrets. */
  settings: Variables;
  /** The system, the toolchains and the export. Undefined without the sandbox. */
  systemMounts?: Mount[];
}

export async function prepareArm(options: AppRunOptions, tempDirectory: string): Promise<PreparedArm> {
  const { files, configDirectory, app, env } = options;
  const exported = exportFiles(files.root, files.commit, tempDirectory);
  for (const [path, text] of options.replacedTexts ?? []) replaceExportedFile(exported, path, text);
  const { root, tree, paths } = exported;
  const [runtimeDirectory, appTempDirectory] = ['runtime', 'tmp'].map((name) => {
    mkdirSync(join(tempDirectory, name));
    return realpathSync.native(join(tempDirectory, name));
  }) as [string, string];
  const filterVariables = await createVariableFilter();
  const home = env.HOME || homedir();
  const appRoot = app.sandbox ? root : tree;
  const checkoutDependencies = filterUntrackedPaths(root, findDependencyDirectories(root, paths));
  const arm = {
    exported,
    appRoot,
    cwd: join(appRoot, configDirectory),
    home,
    runtimeDirectory,
    checkoutDependencies,
    filterVariables,
  };
  // Windows has `Path`, which a plain object does not match to `PATH`.
  const { Path: _, ...settings }: Variables = { ...filterVariables(env), HOME: home, PATH: env.PATH ?? '' };
  if (!app.sandbox) return { ...arm, settings: { ...settings, TMPDIR: appTempDirectory, TEMP: appTempDirectory } };
  const pythonEnvironments = [...checkoutDependencies.map((path) => join(root, path)), env.VIRTUAL_ENV ?? []].flat();
  const systemMounts: Mount[] = [
    // On disk, because an installer's cache may not fit in memory.
    { type: 'bind', source: appTempDirectory, destination: '/tmp' },
    ...(home === '/' ? [] : [{ type: 'tmpfs', destination: home } as const]),
    ...mountToolchains(root, env, pythonEnvironments.filter(isPythonEnvironment)),
    { type: 'bind', source: tree, destination: root },
  ];
  return { ...arm, settings: { ...settings, UV_CACHE_DIR: '/tmp/.uv' }, systemMounts };
}
