import { spawnSync } from 'node:child_process';
import { UserError } from '../util/errors.ts';

interface GitOptions {
  input?: string;
  env?: NodeJS.ProcessEnv;
  /** Stops git once its output exceeds this size, and returns the output so far. */
  maxOutputBytes?: number;
}

function spawnGit(cwd: string, args: string[], { input, env, maxOutputBytes }: GitOptions) {
  const maxBuffer = maxOutputBytes ?? 2 ** 30;
  const result = spawnSync('git', args, { cwd, input, env: env && { ...process.env, ...env }, maxBuffer });
  if (maxOutputBytes && result.stdout?.length > maxOutputBytes) return { ...result, status: 0 };
  // EPIPE: git exited before it read `input`, and its exit status has the result.
  if (result.error && (result.error as NodeJS.ErrnoException).code !== 'EPIPE')
    throw new UserError('git', `could not run (${result.error.message})`, 'Check that git is on the PATH.');
  return result;
}

/** Returns the variables that add `entries` to git's configuration, after those that `process.env` already adds. */
export function buildGitConfigEnv(entries: [key: string, value: string][]): NodeJS.ProcessEnv {
  const existingCount = Number(process.env.GIT_CONFIG_COUNT ?? 0);
  const env: NodeJS.ProcessEnv = { GIT_CONFIG_COUNT: String(existingCount + entries.length) };
  for (const [index, [key, value]] of entries.entries()) {
    env[`GIT_CONFIG_KEY_${existingCount + index}`] = key;
    env[`GIT_CONFIG_VALUE_${existingCount + index}`] = value;
  }
  return env;
}

export function runGitBinary(cwd: string, args: string[], options: GitOptions = {}): Buffer {
  const { status, stdout, stderr } = spawnGit(cwd, args, options);
  if (status !== 0)
    throw new UserError(`git ${args[0]}`, stderr.toString().trim(), 'Check the repository with `git status`.');
  return stdout;
}

export function runGit(cwd: string, args: string[], options?: GitOptions): string {
  return runGitBinary(cwd, args, options).toString().trimEnd();
}

/** Returns undefined if git exits with an error. */
export function tryRunGitBinary(cwd: string, args: string[], options: GitOptions = {}): Buffer | undefined {
  const { status, stdout } = spawnGit(cwd, args, options);
  return status === 0 ? stdout : undefined;
}

export function tryRunGit(cwd: string, args: string[]): string | undefined {
  return tryRunGitBinary(cwd, args)?.toString().trimEnd();
}

/** Returns the paths printed by a git command whose `args` include `-z`. */
export function listGitPaths(cwd: string, args: string[]): string[] {
  return runGitBinary(cwd, args).toString().split('\0').filter(Boolean);
}

export function isShallowRepository(root: string): boolean {
  return tryRunGit(root, ['rev-parse', '--is-shallow-repository']) === 'true';
}

export function resolveCommit(root: string, ref: string): string | undefined {
  return tryRunGit(root, ['rev-parse', '--verify', '--quiet', '--end-of-options', `${ref}^{commit}`]);
}
