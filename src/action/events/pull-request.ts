import { setOutput } from '@actions/core';
import { context } from '@actions/github';
import type { AppOptions } from '../../gate/options.ts';
import { VERDICT_ICONS } from '../../report/messages.ts';
import { EXIT_CODES, type Report, type Verdict } from '../../report/types.ts';
import { type CommitPair, fetchTestMerge, mergeIntoBranch } from '../commits.ts';
import { gateCommits } from '../gate-commits.ts';
import { createGitHubClient } from '../github/client.ts';
import { readCommandVerdict, refreshStatus } from '../github/commit-status.ts';
import type { PullRequest } from '../github/pull-request.ts';
import { createOutputDirectory, restoreSamples } from '../github/sample-cache.ts';
import type { ActionInputs } from '../inputs.ts';
import { logInfo, tryWithWarning, writeAnnotation, writeSummary } from '../log.ts';
import { needsComment, publishResult } from '../publish.ts';
import { deriveSigningKey } from '../signing-key.ts';

export function isFork({ head, base }: PullRequest): boolean {
  return head.repo?.full_name !== base.repo?.full_name;
}

/** Returns whether the PR is from a fork or Dependabot, whose runs get no secrets. */
export function isUntrustedAuthor(pullRequest: PullRequest): boolean {
  return isFork(pullRequest) || pullRequest.user?.login === 'dependabot[bot]';
}

function addMissingSecretsProblem(report: Report, pullRequest: PullRequest): Report {
  const problem =
    `GitHub gives no secrets to a run for ${isFork(pullRequest) ? 'a fork' : 'Dependabot'}, so the model could not be called. ` +
    `A maintainer can test this commit by commenting \`/replaygate run ${pullRequest.head.sha}\`.`;
  return { ...report, problems: [problem, ...report.problems] };
}

async function publishCommandVerdict(verdict: Verdict): Promise<number> {
  const outcome = EXIT_CODES[verdict] === 0 ? 'no regression' : 'a regression';
  const text = `A maintainer's \`/replaygate run\` tested this commit and found ${outcome}`;
  setOutput('verdict', verdict);
  await writeSummary(`### ${VERDICT_ICONS[verdict]} ${text}\n\nThe comment on the pull request has the report.`);
  if (EXIT_CODES[verdict] === 0) logInfo(text);
  else writeAnnotation('error', text);
  return EXIT_CODES[verdict];
}

/**
 * After the base branch of a PR is changed, GitHub keeps giving the merge into the previous one. So the event's merge is
 * used without asking for the branch's tip only if its first parent is the event's own base commit.
 */
function resolveCommitPair(inputs: ActionInputs, { base, head }: PullRequest): CommitPair {
  const pair = context.payload.changes?.base ? undefined : fetchTestMerge(inputs, context.sha, head.sha);
  return pair?.base === base.sha ? pair : mergeIntoBranch(inputs, base.ref, head.sha, context.sha);
}

/** Lets a fork's app run, and uploads its requests, unless the repository gives its secrets to forks' jobs. */
function buildForkAppOptions(inputs: ActionInputs, pullRequest: PullRequest, baseCommit: string): AppOptions {
  return {
    canRunFork: !deriveSigningKey(inputs, baseCommit) && !inputs.models.env.AWS_SESSION_TOKEN,
    async onCandidateCapture(capture) {
      const { uploadForkCapture } = await import('../fork-capture.ts');
      if (!inputs.shard) await uploadForkCapture(inputs, pullRequest, baseCommit, capture);
    },
  };
}

export async function handlePullRequest(inputs: ActionInputs): Promise<number> {
  const pullRequest = context.payload.pull_request as unknown as PullRequest;
  const target = { number: pullRequest.number, head: pullRequest.head.sha, baseName: pullRequest.base.ref };
  const [client, outputDirectory, isUntrusted] = [
    createGitHubClient(inputs),
    createOutputDirectory(inputs),
    isUntrustedAuthor(pullRequest),
  ];
  let needsModel = false;
  const { report, getDetails } = await gateCommits(inputs, outputDirectory, {
    baseName: target.baseName,
    resolveCommits: () => resolveCommitPair(inputs, pullRequest),
    fork: isFork(pullRequest),
    getAppOptions: async ({ base }) => buildForkAppOptions(inputs, pullRequest, base),
    async restoreCache(directory) {
      needsModel = true;
      // Without an API key, genuine samples cannot be distinguished from ones forged by an earlier commit of the fork.
      if (!isUntrusted) await restoreSamples(inputs, directory);
    },
  });

  const isUntested = isUntrusted && report.verdict === 'undecided' && !report.shard?.complete;
  const commandVerdict =
    isUntested &&
    (await tryWithWarning('read the statuses', () => readCommandVerdict(client, inputs, target), 'statuses: read'));
  if (commandVerdict) return publishCommandVerdict(commandVerdict);
  const finalReport =
    isUntested && needsModel && report.problems.length > 0 ? addMissingSecretsProblem(report, pullRequest) : report;
  const exitCode = await publishResult(
    inputs,
    outputDirectory,
    { report: finalReport, getDetails },
    { ...target, client, canPush: !isFork(pullRequest) },
  );
  if (needsComment(report) && !isUntrusted && !inputs.shard)
    await tryWithWarning(
      'update the commit status',
      () => refreshStatus(client, inputs, target, report.verdict),
      'statuses: write',
    );
  return exitCode;
}
