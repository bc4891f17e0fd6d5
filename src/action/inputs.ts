import { realpathSync } from 'node:fs';
import { posix } from 'node:path';
import { getInput } from '@actions/core';
import { CHECK_NAME } from '../commands/init/workflow.ts';
import { endpointFields } from '../config/endpoint.ts';
import { CONFIG_NAME } from '../config/find-config.ts';
import type { GateOptions, ModelOptions } from '../gate/options.ts';
import { buildGitConfigEnv, runGit } from '../git/run-git.ts';
import { createProgressReporter } from '../report/progress.ts';
import { catchUserError, getErrorMessage, UserError } from '../util/errors.ts';
import { parsePositiveInteger, parseShard } from '../util/option-parsers.ts';
import { computeHash } from '../util/text.ts';
import { logInfo } from './log.ts';

/** The step's inputs from the workflow, and the checkout's root. */
export interface ActionInputs extends Pick<GateOptions, 'config' | 'shard' | 'merge'> {
  root: string;
  token: string;
  checkName: string;
  /** Distinguishes this config's comment, cache and artifact from another config's. */
  id: string;
  models: ModelOptions;
}

function parseInput<T>(name: string, parse: (value: string) => T): T | undefined {
  const value = getInput(name);
  try {
    return value ? parse(value) : undefined;
  } catch (error) {
    throw new UserError(`input ${name}`, `"${value}" is not valid`, getErrorMessage(error));
  }
}

function parseUrl(value: string): string {
  if (!endpointFields['base-url'].safeParse(value).success) throw new Error('Give an http or https URL.');
  return value.replace(/\/+$/, '');
}

function parseBoolean(value: string): boolean {
  if (!/^(true|false)$/i.test(value)) throw new Error('Give true or false.');
  return value.toLowerCase() === 'true';
}

/** Returns the root of the checkout in the workspace, and marks it as a safe directory for this process. */
function openCheckout(): string {
  const workspace = process.env.GITHUB_WORKSPACE ?? process.cwd();
  // In a `container:` job, the workspace belongs to the runner's user, and git refuses another user's repository.
  Object.assign(process.env, buildGitConfigEnv([['safe.directory', realpathSync(workspace).replaceAll('\\', '/')]]));
  const root = catchUserError(() => runGit(workspace, ['rev-parse', '--show-toplevel']));
  if (!(root instanceof UserError)) return root;
  const fix = 'Run actions/checkout first, without `path`. In a container, install git 2.38 or later before it.';
  throw new UserError(workspace, `git cannot open a checkout here (${root.problem})`, fix);
}

export function readInputs(): ActionInputs {
  const root = openCheckout();
  // Normalized without resolving symlinks: a PR's symlink must not select which config is read on base.
  const config = posix.normalize((getInput('config') || CONFIG_NAME).replaceAll('\\', '/'));
  const shard = parseInput('shard', parseShard);
  const merge = parseInput('merge', parseBoolean);
  if (shard && merge)
    throw new UserError(
      'input merge',
      '`merge` cannot be combined with `shard`',
      'Set `merge: true` in a separate job.',
    );
  return {
    root,
    token: getInput('github-token'),
    checkName: getInput('check-name') || CHECK_NAME,
    config,
    id: computeHash(config).slice(0, 8),
    shard,
    merge,
    models: {
      env: process.env,
      onProgress: createProgressReporter(logInfo, false),
      concurrency: parseInput('concurrency', parsePositiveInteger),
      judge: getInput('judge') || undefined,
      baseUrl: parseInput('base-url', parseUrl),
      allowedUrls: parseInput('allowed-urls', (urls) =>
        urls
          .split(/[\s,]+/)
          .filter(Boolean)
          .map(parseUrl),
      ),
    },
  };
}
