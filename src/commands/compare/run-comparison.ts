import { buildChanges } from '../../gate/build-changes.ts';
import { measureCostAndLatency, measureImpact } from '../../gate/measure-impact.ts';
import { countOutcomes } from '../../gate/measure-replay.ts';
import { openReplaySession } from '../../gate/open-session.ts';
import type { ReplayCase } from '../../replay/build-cases.ts';
import { describeExpectation } from '../../replay/follow-detour.ts';
import type { ReplaySession } from '../../replay/replay-session.ts';
import { replayCases } from '../../replay/run-plan.ts';
import { type CandidateResult, type Comparison, findBaseMeasurement, rankCandidates } from '../../report/comparison.ts';
import { sortChanges } from '../../report/finalize-report.ts';
import { extractDecision, getDecisionId } from '../../trace/types.ts';
import { type CostEstimate, estimateUsage } from '../check/estimate-cost.ts';
import type { SuiteWorkspace } from '../workspace.ts';
import { type CandidatePlan, CONTROL_NAME, type CompareOptions, type ComparisonPlan } from './plan-comparison.ts';
import { sampleCandidate } from './sample-candidate.ts';

type ComparisonInput = Pick<SuiteWorkspace, 'project' | 'suite'>;

/** Estimates the usage with an empty cache. Base's samples count once for each candidate, although they are shared. */
export async function estimateComparison(
  { project, candidates, otherDecisionCount }: ComparisonPlan,
  { samples, judge }: CompareOptions,
): Promise<CostEstimate> {
  const usage = await estimateUsage(
    candidates.map(({ others }) => others),
    candidates.flatMap(({ chosen }) => chosen.flatMap((replayCase) => Array<ReplayCase>(samples).fill(replayCase))),
    judge,
    project.settings,
  );
  return { decisions: Math.max(otherDecisionCount, usage.affected), ...usage, untestedEdits: [] };
}

/** Replays the chosen decisions on each candidate, and runs the gate on the rest. The working tree is the control. */
export async function runComparison(
  { project, candidates, otherDecisionCount }: ComparisonPlan,
  { suite }: SuiteWorkspace,
  options: CompareOptions,
): Promise<Comparison> {
  const startMs = performance.now();
  const caseCount = candidates.reduce(
    (sum, { chosen, others }) => sum + chosen.length * options.samples + others.length,
    0,
  );
  await using session = openReplaySession(options, project.settings, caseCount);
  const results: CandidateResult[] = [];
  for (const plan of candidates)
    results.push(await evaluateCandidate(plan, options.samples, { project, suite }, session));
  const base = findBaseMeasurement(results)?.impact?.base;
  if (base) Object.assign(results[0] as CandidateResult, { usdPerCall: base.usdPerCall, msPerCall: base.msPerCall });
  return {
    decisions: candidates[0].chosen.map(({ recordedCalls: [recordedCall], expected }) => ({
      id: getDecisionId(recordedCall),
      expectation: expected.kind === 'expectation' ? describeExpectation(expected) : undefined,
      recorded: extractDecision(recordedCall.recorded),
    })),
    otherDecisions: otherDecisionCount,
    candidates: rankCandidates(results),
    spent: session.sampler.getSpending(),
    seconds: Math.round(performance.now() - startMs) / 1000,
  };
}

async function evaluateCandidate(
  { name, chosen, others }: CandidatePlan,
  samples: number,
  { project: { settings }, suite }: ComparisonInput,
  session: ReplaySession,
): Promise<CandidateResult> {
  session.problems.clear();
  const { attempts, firstCalls } = await sampleCandidate(chosen, samples, session);
  const results = chosen.flatMap(({ recordedCalls, expected }, index) =>
    attempts[index]
      ? {
          id: getDecisionId(recordedCalls[0]),
          hasExpectation: expected.kind === 'expectation',
          isHealthy: !suite.labels.get(recordedCalls[0].trace.id)?.failure,
          ...attempts[index],
        }
      : [],
  );
  const summary = {
    name,
    isControl: name === CONTROL_NAME,
    ...(await measureCostAndLatency(firstCalls, 'candidate', settings.prices)),
    results,
  };
  if (results.length < chosen.length) return { ...summary, problems: [...session.problems.values()] };
  if (others.length === 0) return { ...summary, breaks: [], problems: [] };

  const replay = await replayCases(others, session);
  const changes = sortChanges(buildChanges(replay, settings, name)).filter(({ status }) => status !== 'suspected');
  const breaks = changes.map(({ title, tier, status, traces, defect }) => ({ title, tier, status, traces, defect }));
  const { unsampled, uncompared } = countOutcomes(replay);
  const isIncomplete = unsampled > 0 || changes.some(({ status }) => status === 'unsettled');
  const result = { ...summary, breaks, uncompared, problems: isIncomplete ? [...session.problems.values()] : [] };
  if (chosen.length > 0) return result;

  // A model that the provider rejects has one change, and would otherwise outrank the models that work.
  result.problems.push(...changes.flatMap(({ acceptable, detail, title }) => (acceptable ? [] : (detail ?? title))));
  const { impact, defects } = await measureImpact(replay, changes, settings, session);
  return { ...result, impact, defects, usdPerCall: impact.candidate.usdPerCall, msPerCall: impact.candidate.msPerCall };
}
