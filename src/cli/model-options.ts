import type { CommandModelOptions } from '../commands/model-options.ts';
import { createProgressReporter } from '../report/progress.ts';
import type { JsonFlag } from './output.ts';

/** The flags of every command that calls models. */
export interface ModelFlags extends JsonFlag {
  config?: string;
  concurrency?: number;
  cache: boolean;
  cacheDir?: string;
  offline?: boolean;
  baseUrl?: string;
  allowUrl?: string[];
  judge?: string;
}

export function buildModelOptions(flags: ModelFlags): CommandModelOptions {
  const { concurrency, offline, baseUrl, allowUrl, judge, cache, cacheDir } = flags;
  return {
    env: process.env,
    concurrency,
    offline,
    baseUrl,
    judge,
    allowedUrls: allowUrl,
    shouldUseCache: cache,
    cacheDir,
    onProgress: createProgressReporter((text) => process.stderr.write(text), process.stderr.isTTY === true),
  };
}
