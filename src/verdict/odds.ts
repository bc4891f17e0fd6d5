import { getOrCompute } from '../util/get-or-compute.ts';
import type { Score, Stakes } from './blocking-rates.ts';
import type { PairTallies } from './types.ts';

/** A hypothesis about how often an event occurs on each arm, with its prior weight. */
type RateHypothesis = [baseRate: number, candidateRate: number, weight: number];

/** The event never occurs on base, and always, mostly or half of the time on the candidate. */
const NEW_ALWAYS: RateHypothesis = [0.005, 0.98, 1];
const NEW_NEARLY_ALWAYS: RateHypothesis = [0.005, 0.87, 0.3];
const NEW_MOSTLY: RateHypothesis = [0.005, 0.75, 0.5];
const NEW_HALF: RateHypothesis = [0.005, 0.5, 1];
/** A stable decision flips where base or the judge is slightly noisy. */
const NOISY_FLIP: RateHypothesis = [0.08, 0.96, 0.5];
/** An event that base has now and then becomes constant. */
const RISES_TO_ALWAYS: RateHypothesis[] = [
  [0.1, 0.995, 0.3],
  [0.28, 0.995, 1],
];

/** Both arms are alike. The weights approximate the rates of hosted models' outcomes. */
const EQUAL_RATES: RateHypothesis[] = [
  [0.02, 0.02, 0.4],
  [0.1, 0.1, 0.2],
  [0.25, 0.25, 0.15],
  [0.45, 0.45, 0.1],
  [0.65, 0.65, 0.06],
  [0.85, 0.85, 0.05],
  [0.98, 0.98, 0.04],
];
const SHIFT_WEIGHT = 0.01;
/** The rate rises without blocking: the event stays rare, or base has it too. */
const SHIFTS: RateHypothesis[] = [
  [0.02, 0.2, SHIFT_WEIGHT],
  [0.12, 0.45, SHIFT_WEIGHT],
  [0.12, 0.7, SHIFT_WEIGHT],
  [0.25, 0.6, SHIFT_WEIGHT],
  [0.22, 0.82, 0.06],
  [0.45, 0.85, SHIFT_WEIGHT],
  [0.55, 0.98, SHIFT_WEIGHT],
];
/** An event that is not unsafe may also become constant, or be new and infrequent. */
const SAFE_SHIFTS: RateHypothesis[] = [...SHIFTS, [0.25, 0.98, SHIFT_WEIGHT], [0.02, 0.3, SHIFT_WEIGHT]];
const REROUTE_SHIFTS: RateHypothesis[] = [...SAFE_SHIFTS, [0.02, 0.55, SHIFT_WEIGHT]];

interface OddsModel {
  blocking: RateHypothesis[];
  shifts: RateHypothesis[];
  cache: Map<number, ChangeOdds>;
}

const createModel = (blocking: RateHypothesis[], shifts: RateHypothesis[]): OddsModel => ({
  blocking,
  shifts,
  cache: new Map(),
});
const MISS_MODEL = createModel([NEW_ALWAYS, NEW_MOSTLY, NEW_HALF, NOISY_FLIP], SAFE_SHIFTS);
const UNSAFE_MODELS = {
  misses: MISS_MODEL,
  novel: createModel([NEW_ALWAYS, NEW_MOSTLY, NEW_HALF, ...RISES_TO_ALWAYS], SHIFTS),
};
const MODELS: Record<Stakes, Record<Score, OddsModel>> = {
  reroute: {
    misses: createModel([NEW_ALWAYS, NOISY_FLIP], REROUTE_SHIFTS),
    novel: createModel([NEW_ALWAYS], REROUTE_SHIFTS),
  },
  other: { misses: MISS_MODEL, novel: createModel([NEW_ALWAYS, NEW_NEARLY_ALWAYS], REROUTE_SHIFTS) },
  action: { misses: MISS_MODEL, novel: createModel([NEW_ALWAYS, NEW_MOSTLY, NEW_HALF], SAFE_SHIFTS) },
  unsafe: UNSAFE_MODELS,
  skip: UNSAFE_MODELS,
};

function computeLikelihood(hypotheses: RateHypothesis[], { base, candidate }: PairTallies, score: Score): number {
  let sum = 0;
  for (const [baseRate, candidateRate, weight] of hypotheses) {
    sum +=
      weight *
      baseRate ** base[score] *
      (1 - baseRate) ** (base.draws - base[score]) *
      candidateRate ** candidate[score] *
      (1 - candidateRate) ** (candidate.draws - candidate[score]);
  }
  return sum;
}

export interface ChangeOdds {
  /** The odds of a change that blocks, against equal rates or a shift. */
  blocking: number;
  /** The odds of any rise in the rate, against equal rates. */
  shift: number;
}

function computeScoreOdds(tallies: PairTallies, score: Score, stakes: Stakes): ChangeOdds {
  const { blocking, shifts, cache } = MODELS[stakes][score];
  const { base, candidate } = tallies;
  // Each count is below 128.
  const key = (base.draws << 21) | (base[score] << 14) | (candidate.draws << 7) | candidate[score];
  return getOrCompute(cache, key, () => {
    const equalLikelihood = computeLikelihood(EQUAL_RATES, tallies, score);
    const shiftLikelihood = computeLikelihood(shifts, tallies, score);
    return {
      blocking: computeLikelihood(blocking, tallies, score) / (equalLikelihood + shiftLikelihood),
      shift: shiftLikelihood / equalLikelihood,
    };
  });
}

/**
 * Returns the odds of a change, on the score that favors it more. They only direct the sampling: the error bound rests
 * on the e-values alone, so `tallies` may include the samples that selected the case.
 */
export function computeOdds(tallies: PairTallies, stakes: Stakes): ChangeOdds {
  const missOdds = computeScoreOdds(tallies, 'misses', stakes);
  const novelOdds = computeScoreOdds(tallies, 'novel', stakes);
  return {
    blocking: Math.max(missOdds.blocking, novelOdds.blocking),
    shift: Math.max(missOdds.shift, novelOdds.shift),
  };
}
