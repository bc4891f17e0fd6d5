import { join } from 'node:path';
import type { AppOptions } from '../gate/options.ts';
import { EMPTY_DETAILS, type GateResult, runGate } from '../gate/run-gate.ts';
import { openRevision } from '../git/file-source.ts';
import { createEmptyReport, finalizeReport } from '../report/finalize-report.ts';
import { catchUserError, UserError } from '../util/errors.ts';
import { readBaseConfig } from './base-config.ts';
import type { CommitPair } from './commits.ts';
import type { ActionInputs } from './inputs.ts';
import { deriveSigningKey } from './signing-key.ts';

export interface GateTarget {
  baseName: string;
  resolveCommits(): CommitPair;
  /** The candidate comes from a fork, so its author may have no write permission. */
  fork?: boolean;
  /** Returns how a fork's app is run or supplied. It is called only for a fork, and if base's config has an app. */
  getAppOptions?(pair: CommitPair): Promise<AppOptions>;
  /** Fills `directory` with the samples of earlier runs. */
  restoreCache?(directory: string): Promise<void>;
}

async function buildAppOptions(inputs: ActionInputs, target: GateTarget, pair: CommitPair): Promise<AppOptions> {
  const hasApp = target.fork && readBaseConfig(inputs, pair.base)?.settings.app;
  return {
    ...(hasApp && (await target.getAppOptions?.(pair))),
    // A PR can write cache entries that its later runs read. Without a secret to authenticate them, base is not cached.
    get cacheSecret() {
      return deriveSigningKey(inputs, pair.base)?.toString('hex') ?? '';
    },
  };
}

/** Runs the gate on `target`. It reads commits, never the working tree, so no file on the runner can reach a prompt. */
export async function gateCommits(
  inputs: ActionInputs,
  outputDirectory: string,
  target: GateTarget,
): Promise<GateResult> {
  const { root, config, shard, merge } = inputs;
  const { baseName, fork } = target;
  const resolved = await catchUserError(async () => {
    const pair = target.resolveCommits();
    return { pair, app: await buildAppOptions(inputs, target, pair) };
  });
  if (resolved instanceof UserError) {
    const emptyReport = createEmptyReport({ config, base: { name: baseName }, candidate: {} });
    return {
      report: finalizeReport({ ...emptyReport, problems: [resolved.message] }),
      getDetails: () => EMPTY_DETAILS,
    };
  }
  const { pair, app } = resolved;
  const revisions = {
    config,
    baseName,
    fork,
    base: openRevision(root, pair.base),
    candidate: openRevision(root, pair.candidate, { isFork: fork }),
  };
  const cacheDir = join(outputDirectory, 'samples');
  let cacheRestore: Promise<void> | undefined;
  const beforeSampling = async (): Promise<void> => {
    cacheRestore ??= target.restoreCache?.(cacheDir);
    await cacheRestore;
  };
  return runGate({ ...inputs.models, ...revisions, app, cacheDir, shard, merge, beforeSampling });
}
