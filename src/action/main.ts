import { getState, saveState, setOutput } from '@actions/core';
import { context } from '@actions/github';
import { escapeMarkdownInline } from '../report/markdown/elements.ts';
import { VERDICT_ICONS } from '../report/messages.ts';
import { EXIT_CODES } from '../report/types.ts';
import { UserError } from '../util/errors.ts';
import { runWithExitCodeGuard } from '../util/exit-code.ts';
import { saveSamples } from './github/sample-cache.ts';
import { type ActionInputs, readInputs } from './inputs.ts';
import { describeError, tryWithWarning, writeAnnotation, writeSummary } from './log.ts';

/** Returns the exit code. Each handler is loaded lazily, which keeps an unaffected PR fast. */
async function handleEvent(inputs: ActionInputs): Promise<number> {
  switch (context.eventName) {
    case 'pull_request':
      return (await import('./events/pull-request.ts')).handlePullRequest(inputs);
    case 'issue_comment':
      return (await import('./events/issue-comment.ts')).handleIssueComment(inputs);
    case 'merge_group':
      return (await import('./events/branch.ts')).handleMergeGroup(inputs);
    case 'push':
      return (await import('./events/branch.ts')).handlePush(inputs);
    case 'schedule':
    case 'workflow_dispatch':
      return (await import('./events/schedule.ts')).handleSchedule(inputs);
    default:
      throw new UserError(
        `on: ${context.eventName}`,
        'replaygate does not run on this event',
        'Use pull_request, merge_group, issue_comment, push, schedule or workflow_dispatch.',
      );
  }
}

async function runMainStep(): Promise<void> {
  saveState('started', true);
  // If the process ends before there is a verdict, the result is `undecided`.
  process.exitCode = EXIT_CODES.undecided;
  try {
    process.exitCode = await handleEvent(readInputs());
  } catch (error) {
    setOutput('verdict', 'undecided');
    writeAnnotation('error', `Could not decide. ${describeError(error)}`);
    await writeSummary(
      `### ${VERDICT_ICONS.undecided} Could not decide\n\n${escapeMarkdownInline(describeError(error), 1000)}`,
    );
  }
}

/** Runs at the end of the job, also after a failure or a cancellation. */
async function runPostStep(): Promise<void> {
  await tryWithWarning('save samples', saveSamples);
  const pendingTarget = getState('pending');
  if (!pendingTarget) return;
  await tryWithWarning('finish the commit status', async () => {
    const [{ createGitHubClient }, { setStatus }] = await Promise.all([
      import('./github/client.ts'),
      import('./github/commit-status.ts'),
    ]);
    const inputs = readInputs();
    await setStatus(createGitHubClient(inputs), inputs, JSON.parse(pendingTarget), 'undecided');
  });
}

async function runStep(): Promise<void> {
  await (getState('started') ? runPostStep() : runMainStep());
  // The toolkit's clients leave sockets open, which would delay the exit by a minute or two.
  process.stdout.write('', () => process.exit());
}

runWithExitCodeGuard(runStep);
