import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { linkDependencies } from '../git/link-dependencies.ts';
import { trackFileReads } from './sandbox/access-times.ts';
import { buildSandboxCommand, probeSandbox } from './sandbox/bubblewrap.ts';
import { readUnexecutedLines } from './sandbox/coverage.ts';
import { findDependencyDirectories, mountDependencies } from './sandbox/dependencies.ts';
import { describeFailure } from './sandbox/describe-failure.ts';
import { readDotenvFiles, writeDotenvFiles } from './sandbox/dotenv-files.ts';
import { buildReplayVariables } from './sandbox/environment.ts';
import type { Mount } from './sandbox/mounts.ts';
import { type PreparedArm, prepareArm } from './sandbox/prepare-arm.ts';
import { startProxyServer, writeRelay } from './sandbox/proxy-relay.ts';
import { buildPythonVariables } from './sandbox/python-environment.ts';
import { type ProcessFailure, runProcess, TERMINATION_SIGNALS } from './sandbox/run-process.ts';
import { runSetup } from './sandbox/run-setup.ts';
import { installRuntimeHooks } from './sandbox/runtime-hooks.ts';
import { getSetupCacheDirectory, saveSetupCache, touchSetupCache } from './sandbox/setup-cache.ts';
import type { AppRunOptions, AppRunResult } from './types.ts';

export { hasLockfileChange } from './sandbox/lockfiles.ts';

interface Dependencies {
  /** The `node_modules` and Python environments, from the repository's root. */
  directories: string[];
  mounts: Mount[];
  variables?: NodeJS.ProcessEnv;
}

/** A Unix socket's path is limited to 107 bytes. */
const MAX_TEMP_PATH_BYTES = 60;

function useCheckoutDependencies(arm: PreparedArm, configDirectory: string, tempDirectory: string): Dependencies {
  const { exported, checkoutDependencies: directories } = arm;
  if (arm.systemMounts) return { directories, mounts: mountDependencies(exported, exported.root, directories) };
  return { directories, mounts: [], variables: linkDependencies(exported, configDirectory, tempDirectory) };
}

/** Installs the arm's own dependencies, or takes them from the cache. Returns a description if that fails. */
async function installDependencies(arm: PreparedArm, { app, redact }: AppRunOptions): Promise<Dependencies | string> {
  if (!app.setup)
    return "a lockfile differs from the checkout's, and `app.setup` is not set. Set it to the command that installs the dependencies";
  const { exported } = arm;
  // Without the sandbox, installed scripts name the export's temporary path, and cannot be reused.
  const cacheDirectory = arm.systemMounts && getSetupCacheDirectory(exported, app.setup, arm.cwd);
  if (cacheDirectory && touchSetupCache(cacheDirectory)) {
    const directories = findDependencyDirectories(cacheDirectory, exported.paths);
    return { directories, mounts: mountDependencies(exported, cacheDirectory, directories) };
  }
  const failure = await runSetup(arm, app.setup, app.timeout);
  if (failure) return describeFailure('app.setup', failure, redact);
  const directories = findDependencyDirectories(exported.tree, exported.paths);
  if (cacheDirectory) saveSetupCache(exported, directories, cacheDirectory);
  return { directories, mounts: [] };
}

/** Starts the relay in the sandbox. Of the runtime directory, the app can write only to `coverage`. */
function runInSandbox(
  { runtimeDirectory, cwd, settings }: PreparedArm,
  mounts: Mount[],
  relayArguments: string[],
  timeoutSeconds: number,
): Promise<ProcessFailure | undefined> {
  const coverageDirectory = join(runtimeDirectory, 'coverage');
  const runtimeMounts: Mount[] = [
    { type: 'ro-bind', source: runtimeDirectory, destination: runtimeDirectory },
    { type: 'bind', source: coverageDirectory, destination: coverageDirectory },
  ];
  const command = buildSandboxCommand(relayArguments, cwd, [...mounts, ...runtimeMounts], false);
  const env = { PATH: settings.PATH, LD_LIBRARY_PATH: settings.LD_LIBRARY_PATH };
  return runProcess(command, { cwd: '/', env, timeoutSeconds });
}

async function runArm(options: AppRunOptions, tempDirectory: string): Promise<AppRunResult> {
  const { app, configDirectory, handleRequest, needsSetup, providers = [], redact } = options;
  const arm = await prepareArm(options, tempDirectory);
  const { exported, runtimeDirectory, systemMounts } = arm;
  const socketPath = join(runtimeDirectory, 'proxy.sock');
  using proxy = await startProxyServer(handleRequest, systemMounts && socketPath);

  // Every file is written before the arm's code first runs, which could replace a path by a symlink.
  const dotenvFiles = readDotenvFiles(exported, arm.filterVariables);
  const allSettings = Object.assign({}, ...dotenvFiles.settingsByPath.values(), arm.settings);
  const overrides = buildReplayVariables(proxy.origin, allSettings, providers);
  writeDotenvFiles(exported.tree, dotenvFiles, overrides);
  const paths = [...new Set([...exported.paths, ...dotenvFiles.settingsByPath.keys()])];
  const dependencies = needsSetup
    ? await installDependencies({ ...arm, exported: { ...exported, paths } }, options)
    : useCheckoutDependencies(arm, configDirectory, tempDirectory);
  if (typeof dependencies === 'string') return { failure: dependencies, unexecutedLines: {} };

  const python = buildPythonVariables(arm, options, dependencies.directories);
  const PYTHONPATH = [dependencies.variables?.PYTHONPATH, python.PYTHONPATH].filter(Boolean).join(delimiter);
  const baseEnv = { ...dotenvFiles.exampleSecrets, ...arm.settings, ...python, PYTHONPATH };
  const hooks = installRuntimeHooks(runtimeDirectory, arm.appRoot, app.run, baseEnv);
  const env = { ...dependencies.variables, ...baseEnv, ...overrides, ...hooks.variables };
  const listReadFiles = trackFileReads(exported.tree, exported.paths);
  const failure = systemMounts
    ? await runInSandbox(
        arm,
        [...systemMounts, ...dependencies.mounts],
        writeRelay(runtimeDirectory, socketPath, hooks.command, env),
        app.timeout,
      )
    : await runProcess(hooks.command, { cwd: arm.cwd, env, timeoutSeconds: app.timeout });
  return {
    ...(failure && { failure: await describeFailure('app.run', failure, redact) }),
    readFiles: listReadFiles(),
    unexecutedLines: readUnexecutedLines(join(runtimeDirectory, 'coverage'), exported.paths),
  };
}

function removeDirectory(directory: string): void {
  try {
    rmSync(directory, { recursive: true, force: true });
  } catch {
    // The app left a directory without write permission, as Go's module cache is.
    spawnSync('chmod', ['-R', 'u+rwX', directory]);
    rmSync(directory, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** Runs `app.run` on a fresh export of one arm. Throws a `UserError` if the sandbox is required and unavailable. */
export async function runApp(options: AppRunOptions): Promise<AppRunResult> {
  if (options.app.sandbox) probeSandbox(options.env);
  const isTempPathTooLong = options.app.sandbox && Buffer.byteLength(tmpdir()) > MAX_TEMP_PATH_BYTES;
  const tempDirectory = mkdtempSync(join(isTempPathTooLong ? '/tmp' : tmpdir(), 'replaygate-app-'));
  const handleSignal = (signal: NodeJS.Signals): void => {
    removeDirectory(tempDirectory);
    process.kill(process.pid, signal);
  };
  for (const signal of TERMINATION_SIGNALS) process.once(signal, handleSignal);
  try {
    return await runArm(options, tempDirectory);
  } finally {
    for (const signal of TERMINATION_SIGNALS) process.off(signal, handleSignal);
    removeDirectory(tempDirectory);
  }
}
