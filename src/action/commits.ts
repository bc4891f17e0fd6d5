import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { context } from '@actions/github';
import { CommitTree } from '../git/commit-tree.ts';
import { buildGitConfigEnv, isShallowRepository, runGit, tryRunGit } from '../git/run-git.ts';
import { catchUserError, ignoreUserError, UserError } from '../util/errors.ts';
import type { ActionInputs } from './inputs.ts';

// This module reads and writes only git objects. It checks nothing out, so a PR's files are never executed.

/** The commits to compare. */
export interface CommitPair {
  base: string;
  candidate: string;
}

/** The checkout, and the token for its `origin`. */
type GitRemote = Pick<ActionInputs, 'root' | 'token'>;

export interface GitHubUser {
  login: string;
  id: number;
}

export const ACTIONS_BOT: GitHubUser = { login: 'github-actions[bot]', id: 41898282 };

/** Runs a git subcommand against `origin`. `token` is passed in the environment, never in a file or an argument. */
function runRemoteCommand({ root, token }: GitRemote, subcommand: string, flags: string[], refs: string[]): string {
  const key = `http.${new URL(context.serverUrl).origin}/.extraheader`;
  // The empty value clears a header left by actions/checkout: GitHub rejects two.
  const values = token ? ['', `AUTHORIZATION: basic ${btoa(`x-access-token:${token}`)}`] : [];
  const env = { GIT_TERMINAL_PROMPT: '0', ...buildGitConfigEnv(values.map((value) => [key, value])) };
  const output = catchUserError(() => runGit(root, [subcommand, ...flags, '--', 'origin', ...refs], { env }));
  if (!(output instanceof UserError)) return output;
  const permission = subcommand === 'push' ? 'write' : 'read';
  throw new UserError(
    output.location,
    output.problem,
    `Check that the job has \`contents: ${permission}\`, and try again.`,
  );
}

const FETCH_FLAGS = ['--quiet', '--no-tags', '--no-recurse-submodules', '--no-auto-gc'];

/** Fetches `commit` if it is absent, and returns its parents, which a shallow clone hides from `HEAD^1`. */
export function fetchCommit(repository: GitRemote, commit: string): string[] {
  const catFileArgs = ['cat-file', 'commit', '--end-of-options', commit];
  let text = tryRunGit(repository.root, catFileArgs);
  if (text === undefined) {
    runRemoteCommand(
      repository,
      'fetch',
      isShallowRepository(repository.root) ? [...FETCH_FLAGS, '--depth=1'] : FETCH_FLAGS,
      [commit],
    );
    text = runGit(repository.root, catFileArgs);
  }
  const [header = ''] = text.split('\n\n', 1);
  return header.match(/(?<=^parent )\w+$/gm) ?? [];
}

export function getBranchHead(repository: GitRemote, branch: string): string {
  const ref = `refs/heads/${branch}`;
  const lines = runRemoteCommand(repository, 'ls-remote', [], [ref]).split('\n');
  const [branchHead] = lines.map((line) => line.split('\t')).find(([, name]) => name === ref) ?? [];
  if (!branchHead)
    throw new UserError(branch, 'the branch does not exist on origin', 'Restore it, or change the pull request.');
  return branchHead;
}

function commitTree(
  { root }: GitRemote,
  tree: string,
  parents: string[],
  message: string,
  author = ACTIONS_BOT,
): string {
  const formatEmail = ({ id, login }: GitHubUser): string =>
    `${id}+${login}@users.noreply.${new URL(context.serverUrl).hostname}`;
  const env = {
    GIT_AUTHOR_NAME: author.login,
    GIT_AUTHOR_EMAIL: formatEmail(author),
    GIT_COMMITTER_NAME: ACTIONS_BOT.login,
    GIT_COMMITTER_EMAIL: formatEmail(ACTIONS_BOT),
  };
  return runGit(root, ['commit-tree', tree, ...parents.flatMap((parent) => ['-p', parent])], { env, input: message });
}

/**
 * Returns GitHub's test merge and its first parent, or undefined unless it merges `head`. The event's own `base.sha`
 * can be out of date.
 */
export function fetchTestMerge(
  repository: GitRemote,
  merge: string | null | undefined,
  head: string,
): CommitPair | undefined {
  if (!merge) return undefined;
  // GitHub deletes a test merge once it has created a newer one, so the fetch may fail.
  return ignoreUserError(() => {
    const [base, mergedHead] = fetchCommit(repository, merge);
    if (!base || mergedHead !== head) return undefined;
    fetchCommit(repository, base);
    return { base, candidate: merge };
  });
}

/**
 * Merges `head` into `base`. Comparing with the branch point instead would let a PR select old traces, rules and
 * endpoints by branching from an old commit.
 */
export function createTestMerge(repository: GitRemote, base: string, head: string): CommitPair {
  if (isShallowRepository(repository.root))
    runRemoteCommand(repository, 'fetch', [...FETCH_FLAGS, '--unshallow'], [base, head]);
  for (const commit of [base, head]) fetchCommit(repository, commit);
  const tree = tryRunGit(repository.root, ['merge-tree', '--write-tree', base, head]);
  if (!tree) {
    const fix = 'Resolve the conflicts. If there are none, the runner needs git 2.38 or later.';
    throw new UserError(head.slice(0, 7), 'this commit does not merge into the base branch', fix);
  }
  return { base, candidate: commitTree(repository, tree, [base, head], 'Test merge') };
}

/** Merges `head` into the tip of `baseBranch`. GitHub's `merge` is reused only if it is of exactly those two commits. */
export function mergeIntoBranch(
  repository: GitRemote,
  baseBranch: string,
  head: string,
  merge?: string | null,
): CommitPair {
  const branchHead = getBranchHead(repository, baseBranch);
  const existingMerge = fetchTestMerge(repository, merge, head);
  return existingMerge?.base === branchHead ? existingMerge : createTestMerge(repository, branchHead, head);
}

/** Returns a new commit on top of `parent` that writes `files`. */
export function commitFiles(
  repository: GitRemote,
  parent: string,
  files: Map<string, string>,
  message: string,
  author: GitHubUser,
): string {
  using scratch = mkdtempDisposableSync(join(tmpdir(), 'replaygate-'));
  const env = { GIT_INDEX_FILE: join(scratch.path, 'index') };
  runGit(repository.root, ['read-tree', parent], { env });
  const tree = new CommitTree(repository.root, parent);
  for (const [file, input] of files) {
    const { path, submodule } = tree.resolvePath(file);
    if (submodule) {
      const fix = 'Run `replaygate check` and `replaygate accept` on the branch, and commit in the submodule.';
      throw new UserError(file, `the Action cannot commit to the submodule ${submodule.path}`, fix);
    }
    const blob = runGit(repository.root, ['hash-object', '-w', '--stdin'], { input });
    runGit(repository.root, ['update-index', '--add', '--cacheinfo', '100644', blob, path], { env });
  }
  return commitTree(repository, runGit(repository.root, ['write-tree'], { env }), [parent], message, author);
}

/**
 * Pushes `commit` to `branch`. Fails unless the branch is still at `parent`, even after a force push to an ancestor.
 */
export function pushCommit(repository: GitRemote, commit: string, branch: string, parent: string): void {
  const ref = `refs/heads/${branch}`;
  runRemoteCommand(
    repository,
    'push',
    ['--quiet', '--no-verify', `--force-with-lease=${ref}:${parent}`],
    [`${commit}:${ref}`],
  );
}
