import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join, posix, resolve } from 'node:path';
import { checkFileSize } from '../trace/suite-reader.ts';
import { UserError } from '../util/errors.ts';
import { runGit, runGitBinary, tryRunGit, tryRunGitBinary } from './run-git.ts';

const LFS_POINTER =
  /^version https:\/\/git-lfs\.github\.com\/spec\/v1\r?\n(?:ext-.*\r?\n)*oid sha256:([0-9a-f]{64})\r?\nsize (\d+)\s*$/;
const MAX_POINTER_BYTES = 1024;
const DEFAULT_SMUDGE_COMMAND = 'git-lfs smudge -- %f';
const CONVERSION_ATTRIBUTE = /\s(filter=(?!lfs\b)|ident\b|working-tree-encoding=)/;

const lfsDirectories = new Map<string, string>();

/** Yields the possible contents of an LFS object, cheapest first. A smudge command may download the object. */
function* readLfsCandidates(root: string, path: string, oid: string, pointer: string): Generator<Buffer | undefined> {
  const directory = lfsDirectories.get(root) ?? resolve(root, runGit(root, ['rev-parse', '--git-common-dir']), 'lfs');
  lfsDirectories.set(root, directory);
  const objectPath = join(directory, 'objects', oid.slice(0, 2), oid.slice(2, 4), oid);
  if (existsSync(objectPath)) yield readFileSync(objectPath);
  const env = { GIT_LFS_SKIP_SMUDGE: '0', GIT_TERMINAL_PROMPT: '0', REPLAYGATE_LFS_PATH: path };
  // The checkout's .gitattributes may not match the commit's, so the command runs as an alias and not as a filter.
  for (const command of new Set([tryRunGit(root, ['config', 'filter.lfs.smudge']), DEFAULT_SMUDGE_COMMAND])) {
    const alias = command && `alias.replaygate-smudge=!${command.replaceAll('%f', () => '"$REPLAYGATE_LFS_PATH"')}`;
    if (alias) yield tryRunGitBinary(root, ['-c', alias, 'replaygate-smudge'], { input: pointer, env });
  }
}

/** Returns the object that `content` points to if it is a Git LFS pointer, otherwise `content`. */
export function resolveLfsPointer(root: string, path: string, content: Buffer): Buffer {
  const [pointer, oid, size] = (content.length <= MAX_POINTER_BYTES && LFS_POINTER.exec(content.toString())) || [];
  if (!pointer || !oid) return content;
  checkFileSize(path, Number(size));
  for (const candidate of readLfsCandidates(root, path, oid, pointer.replaceAll('\r', ''))) {
    if (candidate && createHash('sha256').update(candidate).digest('hex') === oid) return candidate;
  }
  throw new UserError(
    path,
    `the file is a Git LFS pointer, and object ${oid.slice(0, 12)} is not available`,
    'Install git-lfs and run `git lfs fetch --all`. In a workflow, set `lfs: true` on actions/checkout.',
  );
}

/** Returns the subset of `paths` that git converts on checkout by an attribute other than LFS or line endings. */
export function findConvertedPaths(root: string, paths: string[]): Set<string> {
  const directories = new Set(['.']);
  for (const path of paths) {
    for (let parent = posix.dirname(path); !directories.has(parent); parent = posix.dirname(parent)) {
      directories.add(parent);
    }
  }
  // Most repositories have no such attribute, and do not pay for a git process.
  const hasConversion = [...directories]
    .map((directory) => join(root, directory, '.gitattributes'))
    .some((file) => existsSync(file) && CONVERSION_ATTRIBUTE.test(readFileSync(file, 'utf8')));
  const convertedPaths = new Set<string>();
  if (!hasConversion) return convertedPaths;
  const args = ['check-attr', '-z', '--stdin', 'filter', 'ident', 'working-tree-encoding'];
  const output = runGitBinary(root, args, { input: paths.join('\0') }).toString();
  for (const [, path = '', value = ''] of output.matchAll(/([^\0]*)\0[^\0]*\0([^\0]*)\0/g)) {
    if (!['unspecified', 'unset', 'lfs'].includes(value)) convertedPaths.add(path);
  }
  return convertedPaths;
}
