import { existsSync } from 'node:fs';
import { type ConfigLocation, findConfig } from '../../config/find-config.ts';
import type { GateOptions } from '../../gate/options.ts';
import { EMPTY_DETAILS, type GateResult, runGate } from '../../gate/run-gate.ts';
import { openRevision, openWorkingTree } from '../../git/file-source.ts';
import { resolveCommit } from '../../git/run-git.ts';
import { createEmptyReport, finalizeReport } from '../../report/finalize-report.ts';
import { ensureStateDirectory } from '../../trace/suite-writer.ts';
import { getErrorMessage, UserError } from '../../util/errors.ts';
import { matchesIdPrefix } from '../accept/select-changes.ts';
import { type CommandModelOptions, resolveModelOptions } from '../model-options.ts';
import { getConfigDirectory, type WorkspaceOptions } from '../workspace.ts';
import { findBase } from './find-base.ts';
import { getLastReportPath, readReport, saveLastReport } from './last-report.ts';

export interface CheckOptions extends WorkspaceOptions, Pick<GateOptions, 'shard' | 'app'> {
  models: CommandModelOptions;
  /** The git ref to compare with. Defaults to the main branch. */
  base?: string;
  /** Ids of traces, of decisions, or of changes in the last report. */
  only?: string[];
  /** The cache directories of the shards to merge. */
  shardDirectories?: string[];
}

interface ResolvedCheck {
  location: ConfigLocation;
  gateOptions: GateOptions;
  isDefaultBase: boolean;
}

export interface CheckResult extends GateResult {
  /** Failures that do not affect the verdict. */
  warnings: string[];
}

/** Replaces each id that names a change in the last report with the ids of that change's decisions. */
function expandChangeIds(ids: string[], location: ConfigLocation): string[] {
  const reportPath = getLastReportPath(location);
  const changes = existsSync(reportPath) ? readReport(reportPath).changes : [];
  return ids.flatMap((id) => {
    const decisions = changes.find((change) => matchesIdPrefix(change.id, id))?.decisions ?? [];
    return decisions.length > 0 ? decisions.flatMap((decision) => decision.ids) : id;
  });
}

/** Locates the config and the base commit, and copies the samples in `shardDirectories` into the cache. */
export async function resolveCheck(options: CheckOptions): Promise<ResolvedCheck> {
  const { shard, shardDirectories, only } = options;
  const location = findConfig(process.cwd(), options.config);
  const { root, path } = location;
  const base = findBase(root, options.base);
  // The PR may have deleted the config's directory.
  const configDirectory = getConfigDirectory(location);
  const models = resolveModelOptions(
    options.models,
    ensureStateDirectory(existsSync(configDirectory) ? configDirectory : root),
  );
  if ((shard || shardDirectories) && !models.cacheDir) {
    throw new UserError(
      '--no-cache',
      'shards pass their samples to `merge` through the cache',
      'To start without cached samples, give an empty --cache-dir.',
    );
  }
  if (shardDirectories && models.cacheDir)
    (await import('../../gate/shards.ts')).gatherShards(shardDirectories, models.cacheDir);
  const gateOptions = {
    ...models,
    config: path,
    base: openRevision(root, base.commit),
    baseName: base.name,
    candidate: openWorkingTree(root),
    shard,
    app: options.app,
    merge: shardDirectories !== undefined,
    only: only && expandChangeIds(only, location),
  };
  return { location, gateOptions, isDefaultBase: !options.base };
}

/** Returns the undecided result of a check whose `options` failed to resolve with `error`. */
export function createUndecidedResult({ config = '', base = 'base' }: CheckOptions, error: UserError): CheckResult {
  const emptyReport = createEmptyReport({ config, base: { name: base }, candidate: {} });
  const report = finalizeReport({ ...emptyReport, problems: [error.message] });
  return { report, getDetails: () => EMPTY_DETAILS, warnings: [] };
}

/** Runs the gate on the working tree, and saves the report for `accept`. */
export async function runCheck({ location, gateOptions, isDefaultBase }: ResolvedCheck): Promise<CheckResult> {
  const result = await runGate(gateOptions);
  const { report } = result;
  if (
    isDefaultBase &&
    report.verdict === 'unaffected' &&
    gateOptions.base.commit === resolveCommit(location.root, 'HEAD')
  ) {
    report.notes.push(
      `Only uncommitted edits differ from ${gateOptions.baseName}. To test a commit on it, give \`--base HEAD~1\`.`,
    );
  }
  const warnings: string[] = [];
  try {
    // A partial run keeps the last full report, whose change ids `--only` and `accept` refer to.
    if (!gateOptions.only && !gateOptions.shard) saveLastReport(report, location);
  } catch (error) {
    warnings.push(`The report could not be kept for \`replaygate accept\`: ${getErrorMessage(error)}`);
  }
  return { ...result, warnings };
}
