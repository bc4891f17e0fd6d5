import { join } from 'node:path';
import { context } from '@actions/github';
import { openRevision } from '../../git/file-source.ts';
import { formatSampleBase } from '../../report/sample-base.ts';
import { type CommitPair, createTestMerge, fetchCommit, getBranchHead } from '../commits.ts';
import { type GateTarget, gateCommits } from '../gate-commits.ts';
import { createOutputDirectory, restoreSamples } from '../github/sample-cache.ts';
import type { ActionInputs } from '../inputs.ts';
import { logInfo, tryWithWarning, writeAnnotation } from '../log.ts';
import { publishResult } from '../publish.ts';

const getBranchName = (ref: string): string => ref.replace(/^refs\/heads\//, '');

function fetchCommitPair(inputs: ActionInputs, pair: CommitPair): CommitPair {
  for (const commit of [pair.base, pair.candidate]) fetchCommit(inputs, commit);
  return pair;
}

async function gateAndPublish(inputs: ActionInputs, target: GateTarget): Promise<number> {
  const outputDirectory = createOutputDirectory(inputs);
  return publishResult(
    inputs,
    outputDirectory,
    await gateCommits(inputs, outputDirectory, {
      ...target,
      restoreCache: (directory) => restoreSamples(inputs, directory),
    }),
  );
}

/** Adds the pushed commit's samples to the default branch's cache entry, which every PR can restore. */
async function sampleBase(
  inputs: ActionInputs,
  cacheDir: string,
  restoreCache: (directory: string) => Promise<void>,
): Promise<void> {
  if (inputs.shard || !(await import('@actions/cache')).isFeatureAvailable()) return;
  const { runSampleBase } = await import('../../commands/sample-base/run-sample-base.ts');
  await restoreCache(cacheDir);
  const files = openRevision(inputs.root, context.sha);
  const result = await runSampleBase({ ...inputs.models, config: inputs.config, files, cacheDir });
  logInfo(formatSampleBase(result));
  for (const problem of result.problems) writeAnnotation('warning', problem);
}

export function handleMergeGroup(inputs: ActionInputs): Promise<number> {
  const group: { base_sha: string; base_ref: string; head_sha: string } = context.payload.merge_group;
  const resolveCommits = (): CommitPair => fetchCommitPair(inputs, { base: group.base_sha, candidate: group.head_sha });
  return gateAndPublish(inputs, { baseName: getBranchName(group.base_ref), resolveCommits });
}

export async function handlePush(inputs: ActionInputs): Promise<number> {
  const defaultBranch: string = context.payload.repository?.default_branch;
  // This check also counts for the branch's PR, so it covers the whole branch and not only the latest push.
  if (context.ref !== `refs/heads/${defaultBranch}`)
    return gateAndPublish(inputs, {
      baseName: defaultBranch,
      resolveCommits: () => createTestMerge(inputs, getBranchHead(inputs, defaultBranch), context.sha),
    });
  // For a repository's first push, `before` is all zeros.
  const base: string = /^0+$/.test(context.payload.before) ? context.sha : context.payload.before;
  const outputDirectory = createOutputDirectory(inputs);
  let restoration: Promise<void> | undefined;
  const restoreCache = (directory: string): Promise<void> => (restoration ??= restoreSamples(inputs, directory));
  const result = await gateCommits(inputs, outputDirectory, {
    baseName: base.slice(0, 7),
    resolveCommits: () => fetchCommitPair(inputs, { base, candidate: context.sha }),
    restoreCache,
  });
  const exitCode = await publishResult(inputs, outputDirectory, result);
  await tryWithWarning('sample base for later PRs', () =>
    sampleBase(inputs, join(outputDirectory, 'samples'), restoreCache),
  );
  return exitCode;
}
