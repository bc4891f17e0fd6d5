import type { Agent } from '../config/project.ts';
import { getDefectKey } from '../diff/defects/types.ts';
import { computeRequestKey } from '../model/request-key.ts';
import { ProviderError } from '../model/types.ts';
import type { AgentPair } from '../replay/build-cases.ts';
import { buildRequest } from '../replay/build-request.ts';
import {
  type CaseResult,
  isDefectFinding,
  REJECTED_DIFFERENCE,
  type ReplayFinding,
  type ReplayResult,
} from '../replay/replay-result.ts';
import type { ComparedSample, ReplaySession } from '../replay/replay-session.ts';
import { findSampleDefects } from '../replay/sample-defects.ts';
import { ignoreUserError } from '../util/errors.ts';
import { findLargestGap } from '../verdict/e-value.ts';
import { orderEvenly } from '../verdict/spread-order.ts';
import type { Arm, SweepFinding } from '../verdict/types.ts';

/** A config between base and the candidate. Returns its version of an agent, or undefined if it has none. */
export type ConfigVariant = (arms: AgentPair) => Agent | undefined;

export interface DetectionResult {
  /** The variant reproduces the change. */
  hasChange: boolean;
  /** False if the test reached `MAX_BATCH_COUNT` before either threshold. */
  isConclusive: boolean;
}

/** A provider failed, or the sample budget of the change is spent. */
class OutOfSamplesError extends Error {}

/** A case to sample on variants. */
interface CaseProbe extends Pick<CaseResult, 'replayCase' | 'expected'> {
  /** Set if base varies on this case: only a sample that equals this one reproduces the change. */
  changedSample?: ComparedSample;
}

interface DetectorOptions {
  /** Sampled in round-robin order. */
  probes: CaseProbe[];
  /** The group of differences that reproduce the change. If absent, any difference does. */
  group?: string;
  /** For a defect: the keys of the defects that reproduce the change, whatever the difference. */
  defectKeys?: string[];
  /** The probability that a sample of each arm reproduces the change. */
  rates: Record<Arm, number>;
  batchSize: number;
  /** The maximum number of samples over all variants. */
  sampleBudget: number;
}

const FINDING_PROBE_COUNT = 3;
const FINDING_SAMPLE_BUDGET = 90;
const MAX_SWEEP_PROBE_COUNT = 200;
const MAX_BATCH_COUNT = 5;
/** The absolute log-likelihood ratio at which the sequential test stops. */
const LOG_ODDS_THRESHOLD = Math.log(200);

/** Returns `hitCount / drawCount` with Laplace smoothing. */
function estimateRate(hitCount: number, drawCount: number): number {
  return (hitCount + 1) / (drawCount + 2);
}

/** Tests whether a variant reproduces one confirmed change: a sequential test of base's rate against the candidate's. */
export class ChangeDetector {
  private readonly options: DetectorOptions;
  private readonly session: ReplaySession;
  private remainingSampleCount: number;
  /** Results by variant key. Both arms are preloaded, so a variant that equals one needs no sample. */
  private readonly results = new Map<string | undefined, DetectionResult | undefined>([[undefined, undefined]]);

  private constructor(options: DetectorOptions, session: ReplaySession) {
    this.options = options;
    this.session = session;
    this.remainingSampleCount = options.sampleBudget;
    for (const arm of ['base', 'candidate'] as const) {
      const key = this.computeVariantKey((arms) => arms[arm]);
      this.results.set(key, { hasChange: arm === 'candidate', isConclusive: true });
    }
  }

  /** Returns a detector that probes the finding's cases with the strongest evidence. */
  static fromFinding(finding: ReplayFinding, session: ReplaySession): ChangeDetector {
    const { members, group } = finding;
    const getLead = ({ verdict }: CaseResult): number => findLargestGap(verdict).lead / (verdict.candidate.draws + 1);
    const strongest = orderEvenly(members)
      .sort((left, right) => getLead(right) - getLead(left))
      .slice(0, FINDING_PROBE_COUNT);
    const estimateArmRate = (arm: Arm): number => {
      // The number of differences in `group` lies between the novel count and the scored count, so use their mean.
      const hitCount = strongest.reduce(
        (sum, { verdict }) => sum + (verdict[arm][findLargestGap(verdict).score] + verdict[arm].novel) / 2,
        0,
      );
      const drawCount = strongest.reduce((sum, { verdict }) => sum + verdict[arm].draws, 0);
      // Clamped against selection bias: these cases were chosen for their extreme counts.
      return Math.min(0.9, Math.max(0.1, estimateRate(hitCount, drawCount)));
    };
    const rates = { base: estimateArmRate('base'), candidate: estimateArmRate('candidate') };
    const probes = strongest.map(({ replayCase, expected, verdict, candidate }) => ({
      replayCase,
      expected,
      changedSample:
        findLargestGap(verdict).score === 'novel' && !verdict.novelDecision?.isMatchedByGroup ? candidate : undefined,
    }));
    const options = { probes, group, rates, batchSize: FINDING_PROBE_COUNT, sampleBudget: FINDING_SAMPLE_BUDGET };
    const defectKeys = isDefectFinding(finding)
      ? finding.members.flatMap(({ defects }) => defects.map(getDefectKey))
      : undefined;
    return new ChangeDetector({ ...options, defectKeys }, session);
  }

  /** Returns a detector for a small suite-wide drop, which needs many cases and as many samples as the sweep did. */
  static fromSweep(sweep: SweepFinding, replay: ReplayResult, session: ReplaySession): ChangeDetector {
    const explained = new Set(
      replay.findings.flatMap(({ status, members }) =>
        status === 'confirmed' ? members.map(({ replayCase }) => replayCase) : [],
      ),
    );
    const swept = replay.cases.filter(
      (result) => result.verdict.state !== 'unsampled' && !explained.has(result.replayCase),
    );
    const probes = orderEvenly(swept).slice(0, MAX_SWEEP_PROBE_COUNT);
    const rates = {
      base: estimateRate(sweep.baseMissCount, sweep.decisionCount),
      candidate: estimateRate(sweep.candidateMissCount, sweep.decisionCount),
    };
    const batchSize = MAX_SWEEP_PROBE_COUNT / MAX_BATCH_COUNT;
    return new ChangeDetector({ probes, rates, batchSize, sampleBudget: 2 * probes.length }, session);
  }

  get agentPairs(): AgentPair[] {
    return this.options.probes.map(({ replayCase }) => replayCase.arms);
  }

  /** Makes `detectChange` throw where it would need more than `sampleCount` further samples in total. */
  limitSamples(sampleCount: number): void {
    this.remainingSampleCount = Math.min(this.remainingSampleCount, sampleCount);
  }

  /** Returns whether `variant` sends the same requests as `arm`. */
  matchesArm(variant: ConfigVariant, arm: Arm): boolean {
    return this.computeVariantKey(variant) === this.computeVariantKey((arms) => arms[arm]);
  }

  /** Returns whether `variant` reproduces the change, or undefined if it builds no request or a rejected one. */
  async detectChange(variant: ConfigVariant): Promise<DetectionResult | undefined> {
    const key = this.computeVariantKey(variant);
    if (!this.results.has(key)) this.results.set(key, await this.runSequentialTest(variant));
    return this.results.get(key);
  }

  /** Returns a key for the requests that `variant` sends for the probes, or undefined if it cannot build them all. */
  private computeVariantKey(variant: ConfigVariant): string | undefined {
    return ignoreUserError(() => {
      const keys = this.options.probes.map(({ replayCase }) => {
        const agent = variant(replayCase.arms);
        if (!agent) return undefined;
        return computeRequestKey(buildRequest(agent, replayCase.recordedCalls[0])) + (agent.endpoint.baseUrl ?? '');
      });
      return keys.includes(undefined) ? undefined : keys.join();
    });
  }

  private async runSequentialTest(variant: ConfigVariant): Promise<DetectionResult | undefined> {
    const { rates, batchSize } = this.options;
    if (rates.candidate <= rates.base) throw new OutOfSamplesError();
    const [hitRatio, missRatio] = [rates.candidate / rates.base, (1 - rates.candidate) / (1 - rates.base)];
    let logOdds = 0;
    for (let batchIndex = 0; batchIndex < MAX_BATCH_COUNT && Math.abs(logOdds) < LOG_ODDS_THRESHOLD; batchIndex++) {
      if (this.remainingSampleCount < batchSize) throw new OutOfSamplesError();
      this.remainingSampleCount -= batchSize;
      const indexes = Array.from({ length: batchSize }, (_, offset) => batchIndex * batchSize + offset);
      const outcomes = await this.session.mapConcurrently('cause', indexes, (index) =>
        this.sampleProbe(variant, index),
      );
      if (outcomes.includes(undefined)) throw new OutOfSamplesError();
      if (outcomes.includes('rejected')) return undefined;
      for (const isHit of outcomes) logOdds += Math.log(isHit ? hitRatio : missRatio);
    }
    return { hasChange: logOdds > 0, isConclusive: Math.abs(logOdds) >= LOG_ODDS_THRESHOLD };
  }

  /** Returns whether one sample of `variant` reproduces the change. */
  private async sampleProbe(variant: ConfigVariant, sampleIndex: number): Promise<boolean | 'rejected'> {
    const { probes, group, defectKeys } = this.options;
    const { replayCase, expected, changedSample } = probes[sampleIndex % probes.length] as CaseProbe;
    const drawName = `cause/${sampleIndex}`;
    const agent = variant(replayCase.arms) as Agent;
    try {
      const actual = await this.session.sampleAndCompare({
        replayCase,
        agent,
        expected,
        drawName,
        variation: sampleIndex + 1,
      });
      if (defectKeys) {
        const defects = await findSampleDefects(replayCase, agent, actual.steps);
        return defects.some((defect) => defectKeys.includes(getDefectKey(defect)));
      }
      if (changedSample) return await this.session.isSameMismatch(replayCase, changedSample, actual, drawName);
      return actual.difference !== undefined && (group === undefined || actual.difference.group === group);
    } catch (error) {
      if (!(error instanceof ProviderError) || (error.kind !== 'rejected' && error.kind !== 'no-model')) throw error;
      return group === REJECTED_DIFFERENCE.group || 'rejected';
    }
  }
}
