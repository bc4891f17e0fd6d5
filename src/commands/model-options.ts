import { join, resolve } from 'node:path';
import type { ModelOptions } from '../gate/options.ts';

/** `ModelOptions` in which an absent `cacheDir` selects the default directory. */
export interface CommandModelOptions extends ModelOptions {
  shouldUseCache: boolean;
}

/** Returns `options` with an absolute `cacheDir`, by default in `stateDirectory`, or with none if caching is off. */
export function resolveModelOptions(
  { shouldUseCache, cacheDir, ...options }: CommandModelOptions,
  stateDirectory: string,
): ModelOptions {
  return { ...options, cacheDir: shouldUseCache ? resolve(cacheDir ?? join(stateDirectory, 'cache')) : undefined };
}
