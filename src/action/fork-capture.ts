import { lstatSync, mkdtempDisposableSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { context } from '@actions/github';
import { hasLockfileChange } from '../app/sandbox/lockfiles.ts';
import { type CandidateCapture, parseCandidateCapture } from '../gate/app-replay/candidate-capture.ts';
import { listGitPaths } from '../git/run-git.ts';
import { UserError } from '../util/errors.ts';
import { stringifyJson } from '../util/json.ts';
import { fetchCommit } from './commits.ts';
import { type Artifact, downloadArtifact, uploadArtifact } from './github/artifact.ts';
import type { GitHubClient } from './github/client.ts';
import type { PullRequest } from './github/pull-request.ts';
import type { ActionInputs } from './inputs.ts';
import { tryWithWarning } from './log.ts';

// A fork's app runs in the pull request's own job, which has no secrets. The command's job reads what it captured.

const MAX_CAPTURE_BYTES = 256 * 2 ** 20;
const CAPTURE_FILE = 'capture.json';
const REFRESH_FIX = "Update the branch, and comment again once the pull request's own job has finished.";

/** The start of the artifact's name. The rest is the base commit that `head` was merged with, and a random suffix. */
const formatNamePrefix = ({ id }: ActionInputs, head: string): string => `${id}-app-${head}-`;

export async function uploadForkCapture(
  inputs: ActionInputs,
  { head }: PullRequest,
  baseCommit: string,
  capture: CandidateCapture,
): Promise<void> {
  using directory = mkdtempDisposableSync(join(tmpdir(), 'replaygate-'));
  writeFileSync(join(directory.path, CAPTURE_FILE), stringifyJson(capture));
  await uploadArtifact({ id: formatNamePrefix(inputs, head.sha) + baseCommit }, directory.path);
}

/** Returns the newest capture that a `pull_request` run of exactly this commit and repository uploaded. */
async function findCaptureArtifact(
  client: GitHubClient,
  inputs: ActionInputs,
  { head }: PullRequest,
): Promise<(Omit<Artifact, 'url'> & { baseCommit: string }) | undefined> {
  const namePattern = new RegExp(`^replaygate-${formatNamePrefix(inputs, head.sha)}([0-9a-f]{40,64})-`);
  const filter = { ...context.repo, head_sha: head.sha, event: 'pull_request', per_page: 100 };
  for (const run of await client.paginate(client.actions.listWorkflowRunsForRepo, filter)) {
    if (run.head_repository?.full_name !== head.repo?.full_name) continue;
    const query = { ...context.repo, run_id: run.id, per_page: 100 };
    const artifacts = await client.paginate(client.actions.listWorkflowRunArtifacts, query);
    for (const { id, name, expired, size_in_bytes } of artifacts.toSorted((first, second) => second.id - first.id)) {
      const baseCommit = namePattern.exec(name)?.[1];
      if (baseCommit && !expired && size_in_bytes <= MAX_CAPTURE_BYTES) return { id, run: run.id, baseCommit };
    }
  }
  return undefined;
}

/** Throws if base changed a file of the app since `capturedBase`, because that change would be blamed on the PR. */
function requireCurrentBase(inputs: ActionInputs, { run }: CandidateCapture, capturedBase: string, base: string): void {
  fetchCommit(inputs, capturedBase);
  const changedFiles = listGitPaths(inputs.root, [
    'diff',
    '-z',
    '--name-only',
    '--no-renames',
    capturedBase,
    base,
    '--',
  ]);
  const readFiles = run.readFiles && new Set(run.readFiles);
  const file = changedFiles.find((path) => hasLockfileChange([path]) || (readFiles?.has(path) ?? true));
  if (file) throw new UserError(file, "the base branch changed this file after the fork's app was run", REFRESH_FIX);
}

/** Returns the validated capture of the PR's head commit, or undefined if its job uploaded none. */
export async function downloadForkCapture(
  client: GitHubClient,
  inputs: ActionInputs,
  pullRequest: PullRequest,
  baseCommit: string,
): Promise<CandidateCapture | undefined> {
  const findArtifact = () => findCaptureArtifact(client, inputs, pullRequest);
  const artifact = await tryWithWarning("find the fork's captured requests", findArtifact, 'actions: read');
  if (!artifact) return undefined;
  using directory = mkdtempDisposableSync(join(tmpdir(), 'replaygate-'));
  await downloadArtifact(inputs, artifact, directory.path);
  const file = join(directory.path, CAPTURE_FILE);
  const stats = lstatSync(file, { throwIfNoEntry: false });
  if (!stats?.isFile()) return undefined;
  if (stats.size > MAX_CAPTURE_BYTES) {
    const fix = 'Once you have read the change, push it to a branch of this repository.';
    throw new UserError(CAPTURE_FILE, `the fork's captured requests exceed ${MAX_CAPTURE_BYTES / 2 ** 20} MB`, fix);
  }
  const capture = parseCandidateCapture({ file: CAPTURE_FILE, text: readFileSync(file, 'utf8') });
  requireCurrentBase(inputs, capture, artifact.baseCommit, baseCommit);
  return capture;
}
