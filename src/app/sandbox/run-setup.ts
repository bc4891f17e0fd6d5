import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { buildSandboxCommand } from './bubblewrap.ts';
import type { Mount } from './mounts.ts';
import type { PreparedArm } from './prepare-arm.ts';
import { type ProcessFailure, runProcess } from './run-process.ts';

const PNPM_STORE = '/tmp/.pnpm';
/** Registry settings, from the home directory. */
const REGISTRY_FILES = ['.npmrc', '.config/pip/pip.conf', '.config/uv/uv.toml', '/etc/pip.conf', '/etc/uv/uv.toml'];
const REGISTRY_LINE = /^\s*(\[|(@[\w-]+:)?(registry|cafile|(extra-)?index-url|trusted-host|url|default)\s*=)/;

/** Returns mounts of the user's registry settings, reduced to the lines that name a registry without a credential. */
function mountRegistryFiles({ home, runtimeDirectory, filterVariables }: PreparedArm): Mount[] {
  return REGISTRY_FILES.flatMap((path, index): Mount[] => {
    const [source, destination] = [
      join(runtimeDirectory, `registry-${index}`),
      path.startsWith('/') ? path : join(home, path),
    ];
    if (!existsSync(destination)) return [];
    const lines = readFileSync(destination, 'utf8').split('\n');
    writeFileSync(
      source,
      lines.filter((line) => REGISTRY_LINE.test(line) && filterVariables({ line }).line === line).join('\n'),
    );
    return [{ type: 'ro-bind', source, destination }];
  });
}

/** Runs `command` in the export, with the network and no secret. pip installs into a new `.venv` there. */
export function runSetup(
  arm: PreparedArm,
  command: string,
  timeoutSeconds: number,
): Promise<ProcessFailure | undefined> {
  const { cwd, settings, systemMounts } = arm;
  const isWindows = process.platform === 'win32';
  const needsEnvironment = /\bpip3? (install|sync)\b/.test(command) && !/venv\b/.test(command);
  const script = needsEnvironment ? `${isWindows ? 'python' : 'python3'} -m venv .venv && ${command}` : command;
  const env = {
    ...settings,
    VIRTUAL_ENV: undefined,
    UV_PROJECT_ENVIRONMENT: undefined,
    // The dependencies are mounted read-only afterwards, so no run could cache their bytecode.
    UV_COMPILE_BYTECODE: '1',
    // pnpm would otherwise create its store in the export, which is another mount than the home directory.
    ...(systemMounts &&
      script.includes('pnpm') && { npm_config_store_dir: PNPM_STORE, pnpm_config_store_dir: PNPM_STORE }),
    POETRY_VIRTUALENVS_IN_PROJECT: 'true',
    PIPENV_VENV_IN_PROJECT: '1',
    PATH: [join(cwd, '.venv', isWindows ? 'Scripts' : 'bin'), settings.PATH].join(delimiter),
  };
  if (!systemMounts) return runProcess(script, { cwd, env, timeoutSeconds });
  const argv = buildSandboxCommand(['/bin/sh', '-c', script], cwd, [...systemMounts, ...mountRegistryFiles(arm)], true);
  // The export's `.venv` is first on `PATH`, and its host path is the checkout's, so bubblewrap is found without it.
  const [program = '', ...args] = argv;
  return runProcess([program, '--setenv', 'PATH', env.PATH, ...args], {
    cwd: '/',
    env: { ...env, PATH: settings.PATH },
    timeoutSeconds,
  });
}
