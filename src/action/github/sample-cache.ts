import { randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, rmSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { getState, saveState } from '@actions/core';
import { context } from '@actions/github';
import { runGit } from '../../git/run-git.ts';
import type { ActionInputs } from '../inputs.ts';
import { logInfo, tryWithWarning } from '../log.ts';

/** The cache entry for the post step to save, unless `path` still has only `restoredFileCount` files. */
interface PendingCacheSave {
  path: string;
  key: string;
  restoredFileCount: number;
}

/**
 * Creates an empty directory for this config's samples and reports. It is inside `.git`, where a PR cannot add a file
 * or a symlink. Its workspace-relative path, which is part of a cache entry's version, is the same on every runner.
 */
export function createOutputDirectory({ root, id }: Pick<ActionInputs, 'root' | 'id'>): string {
  const directory = resolve(root, runGit(root, ['rev-parse', '--git-path', `replaygate/${id}`]));
  rmSync(directory, { recursive: true, force: true });
  mkdirSync(resolve(directory, 'samples'), { recursive: true });
  return directory;
}

/** Fills `directory` from the Actions cache, and registers it for the post step to save, even if this step fails. */
export async function restoreSamples(
  { id, shard, merge }: Pick<ActionInputs, 'id' | 'shard' | 'merge'>,
  directory: string,
): Promise<void> {
  const { isFeatureAvailable, restoreCache } = await import('@actions/cache');
  if (!isFeatureAvailable()) return logInfo('The Actions cache is not available, so no samples are kept.');
  const path = relative(process.cwd(), directory).replaceAll('\\', '/');
  const restoreNewest = (prefix: string): Promise<string | undefined> =>
    tryWithWarning('restore samples', () => restoreCache([path], `${prefix}${context.runId}-`, [prefix]));
  const [samplesPrefix, shardsPrefix] = [`replaygate-${id}-samples-`, `replaygate-${id}-shard-`];
  const getShardPrefix = (index: number, shardCount: number): string => `${shardsPrefix}${shardCount}-${index}-`;

  await restoreNewest(samplesPrefix);
  if (shard) await restoreNewest(getShardPrefix(shard.index, shard.of));
  const restoredFileCount = readdirSync(directory).length;
  if (merge) {
    // The newest shard's key contains the shard count.
    const shardCount = Number.parseInt((await restoreNewest(shardsPrefix))?.slice(shardsPrefix.length) ?? '0', 10);
    for (let index = 1; index <= shardCount; index++) await restoreNewest(getShardPrefix(index, shardCount));
  }
  // Entries are immutable, so each run writes a new one.
  const key = `${shard ? getShardPrefix(shard.index, shard.of) : samplesPrefix}${context.runId}-${randomBytes(4).toString('hex')}`;
  saveState('saving', { path, key, restoredFileCount: shard ? 0 : restoredFileCount } satisfies PendingCacheSave);
}

export async function saveSamples(): Promise<void> {
  const state = getState('saving');
  if (!state) return;
  const { path, key, restoredFileCount }: PendingCacheSave = JSON.parse(state);
  if (readdirSync(path).length > restoredFileCount) await (await import('@actions/cache')).saveCache([path], key);
}
