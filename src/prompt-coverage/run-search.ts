import type { Difference } from '../diff/differences.ts';
import { computeRequestKey } from '../model/request-key.ts';
import type { ReplayCase } from '../replay/build-cases.ts';
import { buildRequest } from '../replay/build-request.ts';
import { PlanRunner } from '../replay/plan-runner.ts';
import { type CaseResult, type CaseSamples, isDefectFinding, type ReplayFinding } from '../replay/replay-result.ts';
import type { ReplaySession } from '../replay/replay-session.ts';
import { replayCases } from '../replay/run-plan.ts';
import { isProviderFailure } from '../replay/unreplayable.ts';
import { mapWithWorkStealing } from '../util/concurrency.ts';
import type { AgentRules } from './agent-rules.ts';
import { createProbePlan, type ProbeOutcome } from './probe-plan.ts';
import { createRelevanceScorer } from './relevance.ts';
import {
  type CheckOutcome,
  type RemovalCheck,
  type RemovalProbe,
  type RuleResult,
  type SearchCase,
  searchGuards,
} from './search.ts';
import type { PromptRule } from './template-rules.ts';

export interface AgentRule extends PromptRule {
  owner: AgentRules;
}

/** A replay case with base on both arms, and its rules. */
export interface CoverageCase extends SearchCase {
  replayCase: ReplayCase;
}

export interface RuleCoverage extends RuleResult {
  /** The confirmed changes without the rule. */
  findings: ReplayFinding[];
}

const REJECTED_REMOVAL_MESSAGE =
  'The provider rejected a request without one of the rules, or returned nothing for it, so that rule is untested.';

/** Returns `replayCases` with the indexes of their rules in `rules`. */
export function buildCoverageCases(replayCases: ReplayCase[], rules: AgentRule[]): CoverageCase[] {
  const rulesByAgent = Map.groupBy(rules.entries(), ([, { owner }]) => owner.agent);
  return replayCases.map((replayCase) => {
    const { arms, recordedCalls, isAction = false } = replayCase;
    const entries = rulesByAgent.get(arms.base) ?? [];
    const keys = new Set(entries[0]?.[1].owner.listKeys(recordedCalls[0]));
    return {
      replayCase,
      ruleIndexes: entries.flatMap(([ruleIndex, { key }]) => (keys.has(key) ? ruleIndex : [])),
      isAction,
      isRepeatable: buildRequest(arms.base, recordedCalls[0]).params.temperature === 0,
    };
  });
}

/** The gate counts these as differences of a PR. Here they say nothing about a rule. */
const hasCandidateFailure = ({ rejectionMessage, screenSamples }: CaseSamples): boolean =>
  rejectionMessage !== undefined || screenSamples.some(isProviderFailure);

const isBlockingDifference = ({ blockingTiers }: ReplayCase, difference?: Difference): boolean =>
  difference !== undefined && blockingTiers.includes(difference.tier);

/** Executes the experiments of the search against models. */
export class SearchRunner {
  private readonly rules: AgentRule[];
  private readonly cases: CoverageCase[];
  private readonly session: ReplaySession;
  private readonly findingsByRule = new Map<number, ReplayFinding[]>();

  constructor(rules: AgentRule[], cases: CoverageCase[], session: ReplaySession) {
    this.rules = rules;
    this.cases = cases;
    this.session = session;
  }

  /** Returns each rule's coverage. `onProgress` receives the share of the search that is done. */
  async runSearch(onProgress: (share: number) => void): Promise<RuleCoverage[]> {
    const { rules, cases } = this;
    const recordedCalls = cases.map(({ replayCase }) => replayCase.recordedCalls[0]);
    const scoreRelevance = createRelevanceScorer(rules, recordedCalls);
    const search = searchGuards({ ruleCount: rules.length, cases, scoreRelevance });
    let iteration = search.next({ probes: [], checks: [] });
    while (!iteration.done) {
      const { probes, checks, progress } = iteration.value;
      const runAll = <Item, Result>(items: Item[], task: (item: Item) => Promise<Result>): Promise<Result[]> =>
        mapWithWorkStealing(items, this.session.sampler.concurrency, (item) => {
          onProgress(progress);
          return task(item);
        });
      iteration = search.next({
        probes: await runAll(probes, (probe) => this.runProbe(probe)),
        checks: await runAll(checks, (check) => this.runCheck(check)),
      });
    }
    return iteration.value.map((result, index) => ({ ...result, findings: this.findingsByRule.get(index) ?? [] }));
  }

  /** Returns the case of a PR that removes the rules at `ruleIndexes`. */
  private buildRemovalCase(caseIndex: number, ruleIndexes: number[]): ReplayCase {
    const { replayCase } = this.cases[caseIndex] as CoverageCase;
    const [recordedCall] = replayCase.recordedCalls;
    const removedRules = ruleIndexes.map((ruleIndex) => this.rules[ruleIndex] as AgentRule);
    const { owner } = removedRules[0] as AgentRule;
    const candidate = owner.removeRules(recordedCall, new Set(removedRules.map(({ key }) => key)));
    return {
      ...replayCase,
      arms: { ...replayCase.arms, candidate },
      keys: { ...replayCase.keys, candidate: computeRequestKey(buildRequest(candidate, recordedCall)) },
    };
  }

  private async runProbe({ caseIndex, ruleIndexes, sampleCount }: RemovalProbe): Promise<ProbeOutcome> {
    const replayCase = this.buildRemovalCase(caseIndex, ruleIndexes);
    const runner = new PlanRunner([replayCase], this.session);
    const outcome = await runner.runPlan(createProbePlan(replayCase, sampleCount));
    const samples = runner.caseSamples[0] as CaseSamples;
    if (outcome === 'failed') return outcome;
    if (hasCandidateFailure(samples)) {
      if (ruleIndexes.length === 1) this.reportRejection(samples);
      return 'rejected';
    }
    const canBlock =
      samples.screenDefects.flat().length > 0 ||
      samples.screenSamples.some(({ difference }) => isBlockingDifference(replayCase, difference));
    return canBlock ? outcome : 'same';
  }

  private async runCheck({ ruleIndex, caseIndexes }: RemovalCheck): Promise<CheckOutcome[]> {
    const removalCases = caseIndexes.map((caseIndex) => this.buildRemovalCase(caseIndex, [ruleIndex]));
    const { cases, findings } = await replayCases(removalCases, this.session);
    const isGuard = (result: CaseResult, finding: ReplayFinding): boolean =>
      !hasCandidateFailure(result) &&
      (isDefectFinding(finding) || isBlockingDifference(result.replayCase, result.candidate?.difference));
    const blockingFindings = findings
      .map((finding) => ({ ...finding, members: finding.members.filter((member) => isGuard(member, finding)) }))
      .filter(({ status, members }) => status === 'confirmed' && members.length > 0);
    this.findingsByRule.set(ruleIndex, blockingFindings);
    return cases.map((result) => {
      const hasCase = ({ members }: ReplayFinding): boolean =>
        members.some(({ replayCase }) => replayCase === result.replayCase);
      if (blockingFindings.some(hasCase)) return 'blocked';
      if (hasCandidateFailure(result)) this.reportRejection(result);
      const isUnsettled = findings.some((finding) => finding.status === 'unsettled' && hasCase(finding));
      return isUnsettled || hasCandidateFailure(result) || result.verdict.state === 'unsampled'
        ? 'undecided'
        : 'passed';
    });
  }

  private reportRejection({ rejectionMessage = '' }: CaseSamples): void {
    const { problems } = this.session;
    if (!problems.has('removal')) problems.set('removal', `${REJECTED_REMOVAL_MESSAGE} ${rejectionMessage}`.trim());
  }
}
