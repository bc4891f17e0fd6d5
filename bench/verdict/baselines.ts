import { getOrCompute } from '../../src/util/get-or-compute.ts';
import { type Distribution, getRecordedRate, type SimulatedCase } from '../../src/verdict/simulated-cases.ts';

const countCombinations = (trialCount: number, successCount: number): number =>
  successCount === 0 ? 1 : (countCombinations(trialCount - 1, successCount - 1) * trialCount) / successCount;
const computeBinomialProbability = (trialCount: number, successCount: number, probability: number) =>
  countCombinations(trialCount, successCount) *
  probability ** successCount *
  (1 - probability) ** (trialCount - successCount);

/** Returns the match counts of base and candidate, out of ten each, that Fisher's one-sided test rejects at `alpha`. */
function listFisherRejections(alpha: number): [number, number][] {
  const tables: [number, number][] = [];
  for (let base = 1; base <= 10; base++) {
    for (let candidate = 0; candidate < base; candidate++) {
      const totalMatchCount = base + candidate;
      let tail = 0;
      for (let baseMatchCount = base; baseMatchCount <= Math.min(10, totalMatchCount); baseMatchCount++)
        tail += countCombinations(10, baseMatchCount) * countCombinations(10, totalMatchCount - baseMatchCount);
      if (tail / countCombinations(20, totalMatchCount) <= alpha) tables.push([base, candidate]);
    }
  }
  return tables;
}

/**
 * Returns the exact probability that each of three simpler gates blocks `cases`: one sample, a majority of five, and
 * Fisher's test with ten samples per arm and 1% split over the decisions. All three compare with the recording.
 */
export function computeBaselineRates(cases: SimulatedCase[], judgeErrorRate: number): number[] {
  const computeMatchRate = (distribution: Distribution) => {
    const probability = getRecordedRate(distribution);
    return probability * (1 - judgeErrorRate) + (1 - probability) * judgeErrorRate;
  };
  const rejections = listFisherRejections(0.01 / cases.length);
  let singlePassRate = 1;
  let majorityPassRate = 1;
  let fisherPassRate = 1;
  const fisherRates = new Map<string, number>();
  for (const simulatedCase of cases) {
    const baseRate = computeMatchRate(simulatedCase.base);
    const candidateRate = computeMatchRate(simulatedCase.candidate);
    singlePassRate *= candidateRate;
    majorityPassRate *=
      computeBinomialProbability(5, 3, candidateRate) +
      computeBinomialProbability(5, 4, candidateRate) +
      computeBinomialProbability(5, 5, candidateRate);
    fisherPassRate *=
      1 -
      getOrCompute(fisherRates, `${baseRate} ${candidateRate}`, () =>
        rejections.reduce(
          (sum, [baseCount, candidateCount]) =>
            sum +
            computeBinomialProbability(10, baseCount, baseRate) *
              computeBinomialProbability(10, candidateCount, candidateRate),
          0,
        ),
      );
  }
  return [1 - singlePassRate, 1 - majorityPassRate, 1 - fisherPassRate];
}
