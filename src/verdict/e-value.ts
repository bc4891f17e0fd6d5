import { SCORES, type Score } from './blocking-rates.ts';
import type { PairTallies } from './types.ts';

/** Significance levels of the two phases; `DEFECT_ALPHA` is part of the first. Their sum, 1%, bounds the probability of blocking a no-op PR. */
export const CONFIRM_ALPHA = 0.007;
export const SWEEP_ALPHA = 0.003;

/**
 * Returns the score on which the candidate's rate exceeds base's most, and the difference in draws. Where base varies, both arms
 * miss about equally often and only `novel` separates them.
 */
export function findLargestGap({ base, candidate }: PairTallies): { score: Score; lead: number } {
  const getLead = (score: Score): number =>
    candidate[score] - (base[score] * candidate.draws) / Math.max(1, base.draws);
  const score = getLead('novel') > getLead('misses') ? 'novel' : 'misses';
  return { score, lead: getLead(score) };
}

/** Returns the log-likelihood ratios of "the arms match at these two rates" over "both match at their mean". */
function computeLogLikelihoodRatios(baseRate: number, candidateRate: number) {
  const mean = (baseRate + candidateRate) / 2;
  return {
    baseHit: Math.log(baseRate / mean),
    baseMiss: Math.log((1 - baseRate) / (1 - mean)),
    candidateHit: Math.log(candidateRate / mean),
    candidateMiss: Math.log((1 - candidateRate) / (1 - mean)),
  };
}

/** The alternative hypotheses: a decision breaks; its rate halves; it breaks where base is wrong now and then. */
const ALTERNATIVES = [
  computeLogLikelihoodRatios(0.99, 0.03),
  computeLogLikelihoodRatios(0.99, 0.5),
  computeLogLikelihoodRatios(0.8, 0.03),
];

/** The logarithm of the largest factor by which one pair can multiply an e-value. */
export const MAX_LOG_GAIN_PER_PAIR = Math.max(
  ...ALTERNATIVES.map((logRatios) => logRatios.baseHit + logRatios.candidateMiss),
);

/**
 * Returns the e-value against the hypothesis that the arms are identical. It starts at 1, and under that hypothesis it
 * ever reaches 1/alpha with probability at most alpha, for any match rate and any stopping rule. Means of e-values, and
 * products of independent ones, keep that property.
 */
export function computeEValue({ base, candidate }: PairTallies): number {
  let sum = 0;
  for (const score of SCORES) {
    for (const logRatios of ALTERNATIVES) {
      sum += Math.exp(
        (base.draws - base[score]) * logRatios.baseHit +
          base[score] * logRatios.baseMiss +
          (candidate.draws - candidate[score]) * logRatios.candidateHit +
          candidate[score] * logRatios.candidateMiss,
      );
    }
  }
  return sum / (SCORES.length * ALTERNATIVES.length);
}

/**
 * Returns the p-value of the exact one-sided sign test: P(X <= `betterCount`) for X ~ Binomial(`worseCount` +
 * `betterCount`, 0.5).
 */
export function computeSignTest(worseCount: number, betterCount: number): number {
  const trialCount = worseCount + betterCount;
  // Uses logarithms, because 2^-trialCount underflows to zero from 1,075 trials.
  let logProbability = -trialCount * Math.LN2;
  let sum = 0;
  for (let successCount = 0; successCount <= betterCount; successCount++) {
    sum += Math.exp(logProbability);
    logProbability += Math.log((trialCount - successCount) / (successCount + 1));
  }
  return sum;
}
