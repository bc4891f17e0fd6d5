import type { Report, ReportDetails } from '../report/types.ts';
import { UserError } from '../util/errors.ts';
import { analyzeEdits } from './analyze-edits.ts';
import { buildDetails, buildErrorReport, buildReport, type StageResults } from './build-report.ts';
import type { GateOptions } from './options.ts';

export interface GateResult {
  report: Report;
  /** Returns the data that the HTML page needs in addition to `report`. */
  getDetails(): ReportDetails;
}

export const EMPTY_DETAILS: ReportDetails = { traces: [], decisions: new Map(), edits: [] };

/** Compares the candidate with base. An error in the config, the suite or a provider gives an undecided report. */
export async function runGate(options: GateOptions): Promise<GateResult> {
  const startMs = performance.now();
  const getSeconds = (): number => Math.round(performance.now() - startMs) / 1000;
  try {
    const results = await runStages(options);
    const report = buildReport(options, results, getSeconds());
    return { report, getDetails: () => buildDetails(results, report.changes) ?? EMPTY_DETAILS };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { report: buildErrorReport(options, error, getSeconds()), getDetails: () => EMPTY_DETAILS };
  }
}

/** Runs the gate's stages in order, and stops as soon as there is nothing to replay. */
async function runStages(options: GateOptions): Promise<StageResults> {
  const { candidate, cacheDir, shard } = options;
  const loaded = await analyzeEdits(options);
  const { configs, suiteHandle, app } = loaded;
  if (configs.changedAgents.length === 0) return loaded;

  const stages = await import('./replay-stages.ts');
  const suite = suiteHandle.readSuite();
  const affected = stages.findAffectedCases(configs, suite, options.only);
  const cases = affected.cases;
  if (cases.length === 0) return { ...loaded, suite, affected };

  await options.beforeSampling?.();
  if (options.merge && cacheDir) stages.requireShards(cases, cacheDir);
  await using session = stages.openReplaySession(options, configs.base.settings, cases.length);
  if (shard && cacheDir) {
    const summary = await stages.screenShard(cases, session, shard, cacheDir);
    return { ...loaded, suite, affected, summary, spent: session.sampler.getSpending() };
  }

  const replay = await stages.replayCases(cases, session);
  const summary = stages.summarizeReplay(replay, [...session.problems.values()], configs, options);
  // The last three stages spend only what is left of the budget, and their provider errors do not affect the verdict.
  const measured =
    summary.modelCause && (await stages.measureImpact(replay, summary.changes, configs.base.settings, session));
  const fixes = await stages.findFixes(replay, suite.labels, session);
  const causes = await stages.attributeChanges(summary.changes, replay, configs, candidate, session, app);
  const coverage = stages.findUnguardedEdits(options, suite, { ...loaded, affected });
  return {
    ...loaded,
    suite,
    affected,
    summary,
    ...measured,
    fixes,
    causes,
    coverage,
    spent: session.sampler.getSpending(),
  };
}
