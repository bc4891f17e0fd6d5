import { context } from '@actions/github';
import { EXIT_CODES, type Verdict } from '../../report/types.ts';
import { truncateText } from '../../util/text.ts';
import type { ActionInputs } from '../inputs.ts';
import { logInfo } from '../log.ts';
import { type GitHubClient, getRunUrl } from './client.ts';
import { listReportComments } from './comments.ts';

// A command's job belongs to the default branch, so it can't be a pull request's check. It sets a commit status of the
// same name instead. Where a commit has both the job's check and the status, both must pass, so they are kept in sync.

/** A commit of a pull request, and the branch that it was compared with. */
export interface StatusTarget {
  number: number;
  head: string;
  baseName: string;
}

const STATES = { pass: 'success', unaffected: 'success', regression: 'failure', undecided: 'error' } as const;

const isVerdict = (label: string): label is Verdict => Object.hasOwn(EXIT_CODES, label);

/** Returns the subject of a description, which is `VERDICT: SUBJECT` within GitHub's 140 characters. */
function formatSubject({ config }: Pick<ActionInputs, 'config'>, { baseName }: StatusTarget): string {
  return `${truncateText(config, 70)} against ${truncateText(baseName, 45)}`;
}

async function postStatus(
  client: GitHubClient,
  inputs: ActionInputs,
  target: StatusTarget,
  state: (typeof STATES)[Verdict] | 'pending',
  label: string,
) {
  const description = `${label}: ${formatSubject(inputs, target)}`;
  const status = { sha: target.head, context: inputs.checkName, state, description, target_url: getRunUrl() };
  await client.repos.createCommitStatus({ ...context.repo, ...status });
}

export function setPendingStatus(client: GitHubClient, inputs: ActionInputs, target: StatusTarget): Promise<void> {
  return postStatus(client, inputs, target, 'pending', 'running');
}

/** Sets the commit status, and returns whether it passes. If several configs share the check, all of them must pass. */
export async function setStatus(
  client: GitHubClient,
  inputs: ActionInputs,
  target: StatusTarget,
  verdict: Verdict,
): Promise<boolean> {
  const { others } = await listReportComments(client, inputs, target.number);
  const verdicts = [verdict, ...others.filter(({ sharesCheck }) => sharesCheck).map((other) => other.verdict)];
  const failingVerdict = verdicts.filter(isVerdict).find((candidate) => EXIT_CODES[candidate] > 0);
  await postStatus(client, inputs, target, STATES[failingVerdict ?? verdict], verdict);
  return failingVerdict === undefined;
}

/** Returns the descriptions of the required check's statuses, newest first. */
async function listStatusDescriptions(
  client: GitHubClient,
  { checkName }: Pick<ActionInputs, 'checkName'>,
  { head }: StatusTarget,
): Promise<string[]> {
  const statuses = await client.paginate(client.repos.listCommitStatusesForRef, {
    ...context.repo,
    ref: head,
    per_page: 100,
  });
  const checkStatuses = statuses.filter((status) => status.context === checkName).sort((a, b) => b.id - a.id);
  return checkStatuses.map(({ description }) => description ?? '');
}

/** Updates the status left by an earlier command, if any, which would otherwise keep overriding this job's result. */
export async function refreshStatus(
  client: GitHubClient,
  inputs: ActionInputs,
  target: StatusTarget,
  verdict: Verdict,
): Promise<void> {
  if ((await listStatusDescriptions(client, inputs, target)).length > 0)
    await setStatus(client, inputs, target, verdict);
}

/** Returns the verdict of a maintainer's command for exactly this commit. A fork's token cannot write a status. */
export async function readCommandVerdict(
  client: GitHubClient,
  inputs: ActionInputs,
  target: StatusTarget,
): Promise<Verdict | undefined> {
  const suffix = `: ${formatSubject(inputs, target)}`;
  const label = (await listStatusDescriptions(client, inputs, target))
    .find((text) => text.endsWith(suffix))
    ?.slice(0, -suffix.length);
  return label && isVerdict(label) && label !== 'undecided' ? label : undefined;
}

/** Re-runs the commit's failed job. The re-run has no secrets either, but adopts the verdict in the commit status. */
export async function rerunFailedCheck(
  client: GitHubClient,
  { checkName }: Pick<ActionInputs, 'checkName'>,
  { head }: StatusTarget,
): Promise<void> {
  const filter = { ...context.repo, head_sha: head, event: 'pull_request', per_page: 100 };
  const seenWorkflowIds = new Set<number>();
  for (const run of await client.paginate(client.actions.listWorkflowRunsForRepo, filter)) {
    // Runs come newest first, and only each workflow's newest counts.
    if (seenWorkflowIds.has(run.workflow_id)) continue;
    seenWorkflowIds.add(run.workflow_id);
    if (run.status !== 'completed' || run.conclusion === 'success') continue;
    const jobs = await client.paginate(client.actions.listJobsForWorkflowRun, { ...context.repo, run_id: run.id });
    const failedJob = jobs.find(({ name, conclusion }) => name === checkName && conclusion !== 'success');
    if (!failedJob) continue;
    await client.actions.reRunJobForWorkflowRun({ ...context.repo, job_id: failedJob.id });
    logInfo(`Started the job ${checkName} again.`);
  }
}
