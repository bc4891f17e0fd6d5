import { getCallBudget } from '../../gate/open-session.ts';
import { GROUP_COUNT, getGuardLimit, getProbeDepth, LIKELIEST_CASE_COUNT } from '../../prompt-coverage/search.ts';
import type { CoverageEstimate } from '../../report/prompt-coverage/schema.ts';
import { estimateRound, type ProjectedUsage } from '../check/estimate-cost.ts';
import type { SuiteWorkspace } from '../workspace.ts';
import { loadCoverageInput, type PromptCoverageOptions } from './load-rules.ts';

/**
 * The share of the rules that are guarded, and the samples for each case that its base and its bisections need. These
 * cover `npm run bench:coverage` without and with hosted models' noise.
 */
const SCENARIOS = { expected: { guardedShare: 1 / 3, extraSamples: 1 }, high: { guardedShare: 1, extraSamples: 10 } };
/** The samples that find and confirm a rule's first guard, and each further one. */
const GUARD_SAMPLES = { first: 35, further: 15 };

/** Estimates the usage of `suite coverage --prompt` with an empty cache. It calls no model and needs no API key. */
export async function estimatePromptCoverage(
  workspace: SuiteWorkspace,
  options: PromptCoverageOptions,
): Promise<CoverageEstimate> {
  const { project, rules, cases, decisionCount } = await loadCoverageInput(workspace, options);
  const { settings } = project;
  const round = await estimateRound(
    cases.map(({ replayCase }) => replayCase),
    'base',
    options.judge,
    settings,
  );
  const budget = { usd: settings.budget.usd, calls: getCallBudget(settings, cases.length) };
  const groupSampleCount = cases.reduce(
    (sum, each) =>
      sum +
      Math.min(GROUP_COUNT, each.ruleIndexes.length) * getProbeDepth(each, cases.length) +
      Number(!each.replayCase.isBaseKnown),
    0,
  );
  const guardSampleCount = GUARD_SAMPLES.first + (getGuardLimit(cases.length) - 1) * GUARD_SAMPLES.further;
  const projectUsage = ({ guardedShare, extraSamples }: typeof SCENARIOS.high): ProjectedUsage => {
    const ruleSampleCount =
      rules.length * (Math.min(LIKELIEST_CASE_COUNT, cases.length) + guardedShare * guardSampleCount);
    const roundCount = extraSamples + (groupSampleCount + ruleSampleCount) / cases.length;
    const getTotal = (key: keyof typeof round): number => Math.ceil(round[key] * roundCount);
    const usd = round.usd * roundCount;
    return {
      agentCalls: getTotal('agentCalls'),
      judgeCalls: getTotal('judgeCalls'),
      inputTokens: getTotal('inputTokens'),
      outputTokens: getTotal('outputTokens'),
      usd: round.unpricedCount > 0 ? null : usd,
      fitsBudget: getTotal('agentCalls') + getTotal('judgeCalls') <= budget.calls && usd <= budget.usd,
    };
  };
  return {
    rules: rules.length,
    decisions: decisionCount,
    requests: cases.length,
    expected: projectUsage(SCENARIOS.expected),
    high: projectUsage(SCENARIOS.high),
    budget,
  };
}
