import { spawnSync } from 'node:child_process';
import { UserError } from '../../util/errors.ts';
import type { Mount } from './mounts.ts';

/** Without `--cap-drop`, root keeps its capabilities in the sandbox and can remount a read-only mount. */
const ISOLATION_ARGUMENTS = ['--unshare-all', '--die-with-parent', '--new-session', '--cap-drop', 'ALL'];
const KERNEL_MOUNT_ARGUMENTS = ['--proc', '/proc', '--dev', '/dev'];
const NO_SANDBOX_FIX = "pass --no-sandbox. The app's tools will then run for real, with your files and network.";

/** Lets bubblewrap alone create user namespaces, which Ubuntu 24.04 and later deny to programs without a profile. */
export const APPARMOR_COMMAND =
  "echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' | sudo apparmor_parser --replace";

/** Throws a `UserError` with the remedy unless bubblewrap can create a sandbox here. */
export function probeSandbox(env: NodeJS.ProcessEnv, platform: NodeJS.Platform = process.platform): void {
  const createError = (problem: string, fix: string): UserError => new UserError('app.sandbox', problem, fix);
  if (platform !== 'linux')
    throw createError('the sandbox needs Linux', `To run the app without it, ${NO_SANDBOX_FIX}`);
  const args = [...ISOLATION_ARGUMENTS, '--ro-bind', '/', '/', ...KERNEL_MOUNT_ARGUMENTS, '/bin/sh', '-c', ':'];
  const { error, status, stderr } = spawnSync('bwrap', args, { env: { PATH: env.PATH }, encoding: 'utf8' });
  if (error) {
    throw createError(
      'bubblewrap is not installed',
      `Install it, for example with \`sudo apt-get install bubblewrap\`. Or ${NO_SANDBOX_FIX}`,
    );
  }
  if (status === 0) return;
  throw createError(
    `bubblewrap cannot create a sandbox (${stderr.trim()})`,
    `On Ubuntu, AppArmor denies it by default: run \`${APPARMOR_COMMAND}\`. A container must allow user namespaces, as \`docker run --privileged\` does. Or ${NO_SANDBOX_FIX}`,
  );
}

/** Returns the command line that runs `argv` in `cwd`, in a root that has only `mounts`. */
export function buildSandboxCommand(argv: string[], cwd: string, mounts: Mount[], hasNetwork: boolean): string[] {
  // A mount hides the earlier ones below it, so parents come first.
  const sortedMounts = mounts.toSorted((first, second) => first.destination.length - second.destination.length);
  return [
    'bwrap',
    ...ISOLATION_ARGUMENTS,
    ...(hasNetwork ? ['--share-net'] : []),
    ...KERNEL_MOUNT_ARGUMENTS,
    ...sortedMounts.flatMap(({ type, source, destination }) => [`--${type}`, ...(source ? [source] : []), destination]),
    ...['--chdir', cwd, '--', ...argv],
  ];
}
