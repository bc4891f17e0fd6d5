import { existsSync, lstatSync, lutimesSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** Before any modification time, so that a file system mounted with `relatime` records the next read. */
const INITIAL_ACCESS_SECONDS = 1;

function resetAccessTime(file: string): void {
  const stats = lstatSync(file, { throwIfNoEntry: false });
  if (stats) lutimesSync(file, INITIAL_ACCESS_SECONDS, stats.mtime);
}

/** A file that the app deleted or made inaccessible counts as read. */
function wasRead(file: string): boolean {
  try {
    return lstatSync(file).atimeMs > INITIAL_ACCESS_SECONDS * 1000;
  } catch {
    return true;
  }
}

/**
 * Returns a function that lists those of `paths` in `tree` that were read since this call, or undefined if the file
 * system does not record access times.
 */
export function trackFileReads(tree: string, paths: string[]): () => string[] | undefined {
  const sentinel = `${tree}.sentinel`;
  writeFileSync(sentinel, 'sentinel');
  resetAccessTime(sentinel);
  readFileSync(sentinel);
  if (!wasRead(sentinel)) return () => undefined;
  // `app.setup` may have replaced a directory by a symlink that leaves `tree`.
  for (const [directory, files] of Map.groupBy(
    paths.map((path) => join(tree, path)),
    dirname,
  ))
    if (existsSync(directory) && realpathSync.native(directory) === directory) files.forEach(resetAccessTime);
  return () => paths.filter((path) => wasRead(join(tree, path)));
}
