import type { Sample } from '../model/types.ts';
import { getOrCompute } from '../util/get-or-compute.ts';
import { createBaselinePlan } from '../verdict/baseline-plan.ts';
import { createSamplingPlan } from '../verdict/plan.ts';
import { screenDecisions } from '../verdict/screen.ts';
import type { CaseVerdict } from '../verdict/types.ts';
import type { ReplayCase } from './build-cases.ts';
import { buildRequest } from './build-request.ts';
import { mergeDefectFindings } from './defect-findings.ts';
import { PlanRunner } from './plan-runner.ts';
import type { CaseResult, CaseSamples, ReplayResult } from './replay-result.ts';
import type { ReplaySession } from './replay-session.ts';
import { findUndeclaredTool, isSharedFailure } from './unreplayable.ts';

const MIN_USAGE_SAMPLE_INTERVAL = 100;
const MAX_USAGE_SAMPLE_COUNT = 20;

/**
 * Returns a base sample for at most one case in `MIN_USAGE_SAMPLE_INTERVAL`. The plan may never sample base, and
 * these show the PR's effect on token usage and latency regardless.
 */
async function sampleBaseUsage(cases: ReplayCase[], runner: PlanRunner): Promise<Map<ReplayCase, Sample>> {
  const interval = Math.max(MIN_USAGE_SAMPLE_INTERVAL, Math.ceil(cases.length / MAX_USAGE_SAMPLE_COUNT));
  const samples = new Map<ReplayCase, Sample>();
  for (let index = 0; index < cases.length; index += interval) {
    const replayCase = cases[index] as ReplayCase;
    const sample = replayCase.isBaseKnown && (await runner.probeBase(replayCase).catch(() => undefined));
    if (sample) samples.set(replayCase, sample);
  }
  return samples;
}

/** Runs the whole sampling plan on `cases`, and returns each case's samples and verdict with the findings. */
export async function replayCases(cases: ReplayCase[], session: ReplaySession): Promise<ReplayResult> {
  const runner = new PlanRunner(cases, session);
  await runner.detectRetiredBase();
  const [usageSamples, outcome] = await Promise.all([
    sampleBaseUsage(cases, runner),
    runner.runPlan(createSamplingPlan(cases)),
  ]);
  const results = runner.caseSamples.map((samples, index): CaseResult => {
    const verdict = outcome.caseVerdicts[index] as CaseVerdict;
    const shownSample = verdict.novelDecision
      ? samples.screenSamples[verdict.novelDecision.screenIndex]
      : samples.screenSamples.find(({ isAccepted }) => isAccepted);
    return Object.assign(samples, { candidate: shownSample ?? samples.candidate, verdict });
  });
  // A provider failure that base shares is not a change: the case counts as unsampled, and is in no finding.
  const sharedFailures = new Set(results.filter(isSharedFailure));
  for (const result of sharedFailures) result.verdict = { ...result.verdict, state: 'unsampled' };
  const otherFindings = outcome.findings.flatMap((finding) => {
    const members = finding.caseIndexes
      .map((index) => results[index] as CaseResult)
      .filter((result) => !sharedFailures.has(result));
    return members.length > 0 ? { group: finding.group, status: finding.status, members } : [];
  });
  const findings = mergeDefectFindings(outcome.defectFindings, otherFindings, results);
  const usagePairs = results.flatMap((result) => {
    const base = usageSamples.get(result.replayCase) ?? result.base?.sample;
    const candidate = result.candidate?.sample;
    return base && candidate ? { base, candidate } : [];
  });
  return { cases: results, findings, sweep: outcome.sweep, isBaseRetired: runner.isBaseRetired, usagePairs };
}

/**
 * Runs only the screen, which fills the cache, for some of a run's `totalCaseCount` cases. Returns each case's samples,
 * or undefined if sampling it failed.
 */
export async function screenCases(
  cases: ReplayCase[],
  totalCaseCount: number,
  session: ReplaySession,
): Promise<(CaseSamples | undefined)[]> {
  const runner = new PlanRunner(cases, session);
  await runner.detectRetiredBase();
  return (await runner.runPlan(screenDecisions(cases, totalCaseCount))).map((screened) => {
    const samples = runner.caseSamples[screened.caseIndex] as CaseSamples;
    // The merge reports a case that cannot be replayed, so it does not make the shard incomplete.
    const isUnreplayable = samples.undeclaredTool || samples.baseError?.kind === 'empty';
    return screened.candidateResults.length > 0 || isUnreplayable ? samples : undefined;
  });
}

/** Draws the base samples that PRs read from the cache. Returns the number of cases for which a draw failed. */
export async function sampleBaseline(cases: ReplayCase[], session: ReplaySession): Promise<number> {
  const replayableCases = cases.filter((replayCase) => !findUndeclaredTool(replayCase));
  const runner = new PlanRunner(replayableCases, session);
  // A PR reads only the samples of the revision that serves it, so one uncached call for each model finds today's.
  const probes = new Map<string, Promise<Sample | undefined>>();
  for (const samples of runner.caseSamples) {
    const { replayCase } = samples;
    const { model, endpoint } = buildRequest(replayCase.arms.base, replayCase.recordedCalls[0]);
    const probe = await getOrCompute(probes, JSON.stringify([model, endpoint]), async () => {
      const [sample] = await session.mapConcurrently('sample', [replayCase], (each) => runner.probeBase(each, true));
      return sample;
    });
    samples.revision = probe?.servedModel;
  }
  return runner.runPlan(createBaselinePlan(replayableCases));
}
