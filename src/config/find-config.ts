import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import { tryRunGit } from '../git/run-git.ts';
import { UserError } from '../util/errors.ts';

export const CONFIG_NAME = 'replaygate.yml';

/** The config file does not exist, or the working directory is not in a git repository. */
export class NoConfigError extends UserError {
  constructor(
    location: string,
    problem = 'there is no such config',
    fix = 'Create it with `replaygate init -- COMMAND` or `replaygate init TRACES`, or name one with --config.',
  ) {
    super(location, problem, fix);
  }
}

export interface ConfigLocation {
  /** The checkout's root directory. */
  root: string;
  /** The config's path relative to `root`. The file may not exist. */
  path: string;
}

/**
 * Returns the config that `configFlag` names, else the nearest one in `cwd` or an ancestor, else the default path in
 * `cwd`.
 */
export function findConfig(cwd: string, configFlag?: string): ConfigLocation {
  const topLevel = tryRunGit(cwd, ['rev-parse', '--show-toplevel']);
  if (topLevel === undefined) {
    throw new NoConfigError(
      cwd,
      'this directory is not in a git repository',
      "Run replaygate in your agent's repository.",
    );
  }
  const root = realpathSync.native(topLevel);
  const workingDirectory = realpathSync.native(cwd);
  const toConfigLocation = (file: string): ConfigLocation => ({
    root,
    path: relative(root, file).replaceAll(sep, '/'),
  });
  if (configFlag) {
    const file = resolve(workingDirectory, configFlag);
    return toConfigLocation(
      existsSync(dirname(file)) ? join(realpathSync.native(dirname(file)), basename(file)) : file,
    );
  }
  for (let directory = workingDirectory; ; directory = dirname(directory)) {
    if (existsSync(join(directory, CONFIG_NAME))) return toConfigLocation(join(directory, CONFIG_NAME));
    if (directory === root || directory === dirname(directory))
      return toConfigLocation(join(workingDirectory, CONFIG_NAME));
  }
}
