import { join, posix } from 'node:path';
import { isCheckedOut, listTree, SUBMODULE_MODE } from '../git/commit-tree.ts';
import { listGitPaths, resolveCommit, tryRunGitBinary } from '../git/run-git.ts';
import { type FileFilter, isProjectDocument } from './file-filter.ts';
import type { SourceArm } from './types.ts';

export interface MovedSubmodule {
  path: string;
  /** The absolute directory of its checkout. */
  directory: string;
  baseCommit: string;
  candidateCommit: string;
}

/** Returns the submodules among `changedFiles` that base and the candidate have at different commits. */
export function listMovedSubmodules(base: SourceArm, candidate: SourceArm, changedFiles: string[]): MovedSubmodule[] {
  const { root } = base.files;
  if (base.files.read('.gitmodules') === undefined) return [];
  const readCommits = (commit = 'HEAD'): Map<string, string> =>
    new Map(
      listTree(root, ['-r', commit]).flatMap(({ mode, oid, path }) => (mode === SUBMODULE_MODE ? [[path, oid]] : [])),
    );
  const candidateCommits = readCommits(candidate.files.commit);
  return [...readCommits(base.files.commit)].flatMap(([path, baseCommit]) => {
    const directory = join(root, path);
    const isWorkingTree = !candidate.files.commit && isCheckedOut(directory);
    const candidateCommit = isWorkingTree ? resolveCommit(directory, 'HEAD') : candidateCommits.get(path);
    const isMoved = changedFiles.includes(path) && candidateCommit !== undefined && candidateCommit !== baseCommit;
    return isMoved ? { path, directory, baseCommit, candidateCommit } : [];
  });
}

function hasBothCommits({ directory, baseCommit, candidateCommit }: MovedSubmodule): boolean {
  return isCheckedOut(directory) && [baseCommit, candidateCommit].every((commit) => resolveCommit(directory, commit));
}

/** Whether the submodule changes a file other than documents, tests and the prompt or data files that the config reads. */
export function hasUnreplayedFile(submodule: MovedSubmodule, { project }: SourceArm, filter: FileFilter): boolean {
  if (!hasBothCommits(submodule)) return true;
  const { path, directory, baseCommit, candidateCommit } = submodule;
  return listGitPaths(directory, ['diff', '-z', '--name-only', baseCommit, candidateCommit])
    .map((file) => posix.join(path, file))
    .some((file) => filter.isEligible(file) && !isProjectDocument(file) && !project.sources.has(file));
}

/** Whether the submodule's checkout contains one of `searchTerms`, or one of `sourceTexts` names its directory. */
export function isUsedByAgent(
  { path, directory }: MovedSubmodule,
  searchTerms: string[],
  sourceTexts: string[],
): boolean {
  const namePattern = new RegExp(
    `\\b${posix
      .basename(path)
      .split(/[-_]/)
      .map((word) => RegExp.escape(word))
      .join('[-_]')}\\b`,
  );
  if (sourceTexts.some((text) => namePattern.test(text))) return true;
  if (!isCheckedOut(directory) || searchTerms.length === 0) return false;
  return tryRunGitBinary(directory, ['grep', '-qF', '-f', '-'], { input: searchTerms.join('\n') }) !== undefined;
}
