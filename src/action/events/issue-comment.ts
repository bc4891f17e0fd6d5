import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, posix } from 'node:path';
import { saveState } from '@actions/core';
import { context } from '@actions/github';
import type { GateResult } from '../../gate/run-gate.ts';
import { gatherShards } from '../../gate/shards.ts';
import { escapeMarkdownInline } from '../../report/markdown/elements.ts';
import type { Report } from '../../report/types.ts';
import { catchUserError, UserError } from '../../util/errors.ts';
import { type CommitPair, commitFiles, fetchCommit, getBranchHead, mergeIntoBranch, pushCommit } from '../commits.ts';
import { gateCommits } from '../gate-commits.ts';
import { downloadArtifact } from '../github/artifact.ts';
import { createGitHubClient, type GitHubClient, NO_RETRIES } from '../github/client.ts';
import { listReportComments, type ReportComment } from '../github/comments.ts';
import { rerunFailedCheck, setPendingStatus, setStatus } from '../github/commit-status.ts';
import { createOutputDirectory, restoreSamples } from '../github/sample-cache.ts';
import type { ActionInputs } from '../inputs.ts';
import { describePermissionError, logInfo, tryWithWarning, writeAnnotation } from '../log.ts';
import { getSignatureScope, publishResult } from '../publish.ts';
import { verifyReport } from '../signed-report.ts';
import { deriveSigningKey } from '../signing-key.ts';
import {
  buildAcceptanceFiles,
  type CommentCommand,
  createRefusalError,
  type PreviousReport,
} from './accept-command.ts';
import { isFork, isUntrustedAuthor } from './pull-request.ts';

type PullRequestDetails = Awaited<ReturnType<GitHubClient['pulls']['get']>>['data'];

/** The commit to set the status on, and the commits to compare for it. */
interface CheckPlan {
  head: string;
  previousHead?: string;
  resolveCommits(): CommitPair;
}

/** Returns the command on the first line of a new PR comment, if there is one. */
function parseCommand({ action, issue, comment }: typeof context.payload): CommentCommand | undefined {
  if (action !== 'created' || !issue?.pull_request || !comment) return undefined;
  const [line = ''] = String(comment.body).trimStart().split('\n', 1);
  const [name, subcommand = '', ...args] = line
    .toLowerCase()
    .split(/[\s,`]+/)
    .filter(Boolean);
  return line.startsWith('/') && name === '/replaygate'
    ? { subcommand, args, author: comment.user, createdAt: comment.created_at }
    : undefined;
}

async function requireWritePermission(client: GitHubClient, command: CommentCommand): Promise<void> {
  const { data } = await client.repos.getCollaboratorPermissionLevel({
    ...context.repo,
    username: command.author.login,
  });
  if (data.permission !== 'write' && data.permission !== 'admin')
    throw createRefusalError(command, 'this command requires write permission on the repository', 'Ask a maintainer.');
}

function loadPreviousReport(
  inputs: ActionInputs,
  { number, base }: PullRequestDetails,
  comment?: ReportComment,
): PreviousReport {
  const baseCommit = getBranchHead(inputs, base.ref);
  fetchCommit(inputs, baseCommit);
  const key = deriveSigningKey(inputs, baseCommit);
  const embeddedReport = comment && verifyReport({ scope: getSignatureScope(inputs, number), key }, comment.body);
  const fetchFiles = async (): Promise<string> => {
    const directory = mkdtempSync(join(process.env.RUNNER_TEMP ?? tmpdir(), 'replaygate-'));
    if (embeddedReport?.artifact) await downloadArtifact(inputs, embeddedReport.artifact, directory);
    return directory;
  };
  let files: Promise<string> | undefined;
  return { comment, embeddedReport, isAuthenticated: key !== undefined, downloadFiles: () => (files ??= fetchFiles()) };
}

function mergePullRequest(inputs: ActionInputs, pullRequest: PullRequestDetails, head: string): CommitPair {
  return mergeIntoBranch(inputs, pullRequest.base.ref, head, pullRequest.merge_commit_sha);
}

function gatePullRequest(
  inputs: ActionInputs,
  outputDirectory: string,
  pullRequest: PullRequestDetails,
  previousReport: PreviousReport,
  resolveCommits: () => CommitPair,
): Promise<GateResult> {
  return gateCommits(inputs, outputDirectory, {
    baseName: pullRequest.base.ref,
    resolveCommits,
    fork: isFork(pullRequest),
    async getAppOptions({ base }) {
      const { downloadForkCapture } = await import('../fork-capture.ts');
      return { candidateCapture: await downloadForkCapture(createGitHubClient(inputs), inputs, pullRequest, base) };
    },
    async restoreCache(directory) {
      await restoreSamples(inputs, directory);
      gatherShards([await previousReport.downloadFiles()], directory);
    },
  });
}

/**
 * Plans `/replaygate run`, refusing an untrusted commit that may be newer than the command. It uses the repository's
 * `pushed_at`, because an author can set a commit's dates freely.
 */
function planRun(inputs: ActionInputs, pullRequest: PullRequestDetails, command: CommentCommand): CheckPlan {
  const { sha: head, repo } = pullRequest.head;
  const [requestedCommit] = command.args;
  const fix = `Review the commit, then comment \`/replaygate run ${head}\`.`;
  if (requestedCommit !== undefined && !(requestedCommit.length >= 7 && head.startsWith(requestedCommit)))
    throw createRefusalError(command, `the pull request is not at \`${requestedCommit}\``, fix);
  const isPushedBeforeCommand = Date.parse(repo?.pushed_at ?? '') < Date.parse(command.createdAt);
  if (requestedCommit !== head && isUntrustedAuthor(pullRequest) && !isPushedBeforeCommand)
    throw createRefusalError(command, 'there may have been a push after this command was written', fix);
  return { head, resolveCommits: () => mergePullRequest(inputs, pullRequest, head) };
}

async function planAccept(
  inputs: ActionInputs,
  pullRequest: PullRequestDetails,
  command: CommentCommand,
  previousReport: PreviousReport,
  hasOtherConfigs: boolean,
): Promise<CheckPlan> {
  if (isFork(pullRequest)) {
    const fix = 'Download the full report, run `replaygate accept --report report.json ID` on its branch, and push.';
    throw createRefusalError(command, "this job can't push to a fork", fix);
  }
  const previousHead = getBranchHead(inputs, pullRequest.head.ref);
  const recomputeReport = async (): Promise<Report> =>
    (
      await gatePullRequest(inputs, createOutputDirectory(inputs), pullRequest, previousReport, () =>
        mergePullRequest(inputs, pullRequest, previousHead),
      )
    ).report;
  const files = await buildAcceptanceFiles(command, previousReport, hasOtherConfigs, recomputeReport);
  // The command was for another config, but this one must pass on the new commit too.
  if (files.size === 0)
    return {
      head: previousHead,
      previousHead: pullRequest.head.sha,
      resolveCommits: () => mergePullRequest(inputs, pullRequest, previousHead),
    };

  fetchCommit(inputs, previousHead);
  const { base, candidate } = mergePullRequest(inputs, pullRequest, previousHead);
  // Ids only: a title is a model's text, which in a commit message could mention people or close issues.
  const message = `Accept changed decisions\n\n${[...files.keys()].map((path) => posix.parse(path).name).join('\n')}\n`;
  const commitAcceptances = (parent: string): string => commitFiles(inputs, parent, files, message, command.author);
  const head = commitAcceptances(previousHead);
  pushCommit(inputs, head, pullRequest.head.ref, previousHead);
  logInfo(`Committed ${[...files.keys()].join(', ')} as ${head}.`);
  return {
    head,
    previousHead: pullRequest.head.sha,
    resolveCommits: () => ({ base, candidate: commitAcceptances(candidate) }),
  };
}

async function runGateAndSetStatus(
  client: GitHubClient,
  inputs: ActionInputs,
  pullRequest: PullRequestDetails,
  previousReport: PreviousReport,
  { head, previousHead, resolveCommits }: CheckPlan,
): Promise<void> {
  const target = { number: pullRequest.number, head, baseName: pullRequest.base.ref };
  await setPendingStatus(client, inputs, target).catch((error) => {
    throw new UserError(
      inputs.checkName,
      'the check could not be set',
      describePermissionError(error, 'statuses: write'),
    );
  });
  saveState('pending', target);
  const outputDirectory = createOutputDirectory(inputs);
  const result = await gatePullRequest(inputs, outputDirectory, pullRequest, previousReport, resolveCommits);
  await publishResult(inputs, outputDirectory, result, {
    ...target,
    client,
    previousHead,
    canPush: !isFork(pullRequest),
  });
  const isPassing = await setStatus(client, inputs, target, result.report.verdict);
  saveState('pending', '');
  // The commit created by `accept` has no job to re-run.
  if (!isPassing || previousHead) return;
  await rerunFailedCheck(client, inputs, target).catch((error) => {
    const fix = `Re-run it manually, or close and reopen the pull request. (${describePermissionError(error, 'actions: write')})`;
    throw new UserError(inputs.checkName, 'this commit passes, but its failed job could not be started again', fix);
  });
}

async function executeCommand(client: GitHubClient, inputs: ActionInputs, command: CommentCommand): Promise<void> {
  await requireWritePermission(client, command);
  if (command.subcommand !== 'accept' && command.subcommand !== 'run')
    throw createRefusalError(
      command,
      'there is no such command',
      'Use `/replaygate accept ID...` or `/replaygate run`.',
    );
  const { data: pullRequest } = await client.pulls.get({ ...context.repo, pull_number: context.issue.number });
  if (pullRequest.state === 'closed')
    throw createRefusalError(command, 'this pull request is closed', 'Reopen it first.');
  const { own, others } = await listReportComments(client, inputs, pullRequest.number);
  const previousReport = loadPreviousReport(inputs, pullRequest, own[0]);
  const plan =
    command.subcommand === 'run'
      ? planRun(inputs, pullRequest, command)
      : await planAccept(inputs, pullRequest, command, previousReport, others.length > 0);
  await runGateAndSetStatus(client, inputs, pullRequest, previousReport, plan);
}

/**
 * Runs a `/replaygate` command. Returns 0 for a refusal and for any verdict, because this job's result is shown on the
 * default branch's commit.
 */
export async function handleIssueComment(workflowInputs: ActionInputs): Promise<number> {
  const command = parseCommand(context.payload);
  if (!command) {
    logInfo('This comment is not a command.');
    return 0;
  }
  const inputs = { ...workflowInputs, shard: undefined, merge: false };
  const client = createGitHubClient(inputs);
  const error = await catchUserError(executeCommand(client, inputs, command));
  if (error instanceof UserError) {
    writeAnnotation('warning', error.message);
    const reply = {
      ...context.repo,
      issue_number: context.issue.number,
      body: `⚠️ ${escapeMarkdownInline(error.message, 1000)}`,
    };
    await tryWithWarning(
      'reply',
      () => client.issues.createComment({ ...reply, ...NO_RETRIES }),
      'pull-requests: write',
    );
  }
  return 0;
}
