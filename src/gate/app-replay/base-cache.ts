import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { zstdCompressSync, zstdDecompressSync } from 'node:zlib';
import { runGit } from '../../git/run-git.ts';
import { SampleCache } from '../../model/sample-cache.ts';
import { stringifyJson, tryParseJson } from '../../util/json.ts';
import type { GateOptions } from '../options.ts';
import type { AppRun } from './candidate-capture.ts';

export interface BaseRunCache {
  get(): AppRun | undefined;
  put(run: AppRun): void;
}

/** Returns this clone's random secret. It is in the git directory, to which no commit can write. */
function readCloneSecret(root: string): string | undefined {
  const file = resolve(root, runGit(root, ['rev-parse', '--git-common-dir']), 'replaygate-cache-secret');
  try {
    if (!existsSync(file)) writeFileSync(file, randomBytes(32).toString('hex'), { flag: 'wx', mode: 0o600 });
    return readFileSync(file, 'utf8');
  } catch {
    // The git directory is read-only, so nothing is cached.
    return undefined;
  }
}

/** Opens the entry `key` in the sample cache. An entry without a MAC from the secret is ignored, so a PR cannot plant one. */
export async function openBaseRunCache(options: GateOptions, key: string): Promise<BaseRunCache | undefined> {
  const { cacheDir, base, app } = options;
  const secret = cacheDir && base.commit && (app?.cacheSecret ?? readCloneSecret(base.root));
  if (!secret) return undefined;
  await options.beforeSampling?.();
  const cache = new SampleCache<string>(cacheDir, options.offline ?? false);
  return {
    get() {
      const entry = cache.get(key, secret);
      if (!entry) return undefined;
      return tryParseJson(zstdDecompressSync(Buffer.from(entry, 'base64')).toString()) as unknown as AppRun;
    },
    // Every request repeats its prompt and tools, so compression shrinks a capture by orders of magnitude.
    put(run) {
      cache.put(key, secret, zstdCompressSync(stringifyJson(run)).toString('base64'));
      cache.flush();
    },
  };
}
