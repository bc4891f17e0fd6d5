import { resolveCommit, runGit, tryRunGit } from '../../git/run-git.ts';
import { UserError } from '../../util/errors.ts';

const MAIN_BRANCHES = ['origin/HEAD', 'origin/main', 'origin/master', 'main', 'master'];

/** Returns the commit of each of `MAIN_BRANCHES`, or undefined where it does not exist. */
function resolveMainBranches(root: string): (string | undefined)[] {
  const input = MAIN_BRANCHES.map((branch) => `${branch}^{commit}\n`).join('');
  const lines = runGit(root, ['cat-file', '--batch-check=%(objectname)'], { input }).split('\n');
  return lines.map((line) => /^[0-9a-f]+$/.exec(line)?.[0]);
}

function findMergeBase(root: string, tip: string, name: string): string {
  const mergeBase = tryRunGit(root, ['merge-base', tip, 'HEAD']);
  if (mergeBase || tryRunGit(root, ['rev-parse', '--is-shallow-repository']) !== 'true') return mergeBase ?? tip;
  // The commit object names the parents that a shallow clone hides.
  if (tryRunGit(root, ['cat-file', 'commit', 'HEAD'])?.includes(`\nparent ${tip}\n`)) return tip;
  throw new UserError(
    '--base',
    `this shallow clone lacks the merge base of HEAD and ${name}, so later edits on ${name} would count as the PR's`,
    'Run `git fetch --unshallow`, or check out with full history.',
  );
}

/** Returns the merge base of HEAD and `ref`, so that later commits on `ref` are not attributed to this branch. */
export function findBase(root: string, ref?: string): { commit: string; name: string } {
  const tips = ref ? [resolveCommit(root, ref)] : resolveMainBranches(root);
  for (const [index, candidateRef] of (ref ? [ref] : MAIN_BRANCHES).entries()) {
    const tip = tips[index];
    if (!tip) continue;
    const branch =
      candidateRef === 'origin/HEAD'
        ? (tryRunGit(root, ['rev-parse', '--abbrev-ref', candidateRef]) ?? candidateRef)
        : candidateRef;
    const name = branch.replace(/^origin\//, '').replace(/^([0-9a-f]{7})[0-9a-f]{33,}$/, '$1');
    return { commit: findMergeBase(root, tip, name), name };
  }
  throw ref
    ? new UserError('--base', `"${ref}" names no commit here`, 'Fetch it, or name another branch or commit.')
    : new UserError('--base', 'there is no main branch to compare with', 'Name a branch or a commit with --base.');
}
