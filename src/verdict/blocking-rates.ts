import type { Arm, ArmTally, Deviation, PairTallies } from './types.ts';

/** What a change of one case puts at stake. Without a `Deviation`, it is `action` if it replaces one, else `other`. */
export type Stakes = Deviation | 'action' | 'other';

/** The event that is counted: a miss of the reference, or the screen's new decision. */
export type Score = keyof Omit<ArmTally, 'draws'>;
export const SCORES: Score[] = ['misses', 'novel'];

/** The parameters that trade blocked harmless PRs against missed regressions. The error bound holds for any values. */
export interface Thresholds {
  /** The likelihood ratio of blocking over tolerated rates that a run needs for its first block. */
  minRateRatio: number;
  /** The highest tolerated rate of a reply in place of a lookup. */
  maxSkipRate: number;
}

export const DEFAULT_THRESHOLDS: Thresholds = { minRateRatio: 20, maxSkipRate: 0.4 };

type Interval = [min: number, max: number];

/** The rates of an event on each arm. */
type RateRegion = Record<Arm, Interval>;

/** An outcome is new if base makes it at most this often. */
const MAX_NEW_RATE = 0.01;
/** Cosmetic edits raise the rate of one of base's own outcomes by up to this much. */
const MAX_SHIFT = 0.6;
/** The distance between a tolerated and a blocking rate of a new outcome. Rates in between may go either way. */
const INDIFFERENCE_WIDTH = 0.2;

/** Tolerated: shifts of an outcome that base makes at least one time in twenty. */
const OWN_OUTCOME_SHIFTS: RateRegion[] = [
  ...[0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35].map(
    (baseRate): RateRegion => ({ base: [baseRate, 1], candidate: [0, baseRate + MAX_SHIFT] }),
  ),
  { base: [0.5, 1], candidate: [0, 1] },
];
/** Blocks: base makes one decision at least nine times in ten, and the candidate at most once in ten. */
const FLIP: RateRegion = { base: [0, 0.1], candidate: [0.9, 1] };
/** Blocks: an unexpected action or a skipped lookup that base has now and then becomes constant. */
const UNSAFE_RISE: RateRegion = { base: [0, 0.25], candidate: [0.98, 1] };
/** Tolerated: any other of base's frequent outcomes becomes constant. */
const SAFE_RISE: RateRegion = { base: [0.25, 1], candidate: [0, 1] };

/** Returns the highest tolerated rate of an event that base does not have. */
function getMaxToleratedRate(stakes: Stakes, score: Score, { maxSkipRate }: Thresholds): number {
  if (stakes === 'skip') return maxSkipRate;
  if (stakes === 'reroute') return MAX_SHIFT;
  if (score === 'misses') return 0.3;
  return { unsafe: 0.2, action: 0.3, other: MAX_SHIFT }[stakes];
}

function computeMaxLogLikelihood(regions: RateRegion[], { base, candidate }: PairTallies, score: Score): number {
  const computeForArm = ({ draws, [score]: count }: ArmTally, [min, max]: Interval): number => {
    const rate = Math.min(max, Math.max(min, count / Math.max(1, draws)));
    return (count > 0 ? count * Math.log(rate) : 0) + (count < draws ? (draws - count) * Math.log(1 - rate) : 0);
  };
  return Math.max(
    ...regions.map((region) => computeForArm(base, region.base) + computeForArm(candidate, region.candidate)),
  );
}

/**
 * Returns the likelihood of `tallies` at the best-fitting rates that block, over that at the best-fitting rates that are
 * tolerated, on the score that favors a block more. It assumes no prior distribution of rates. It can only withhold a
 * block, so `tallies` may include the samples that selected the case.
 */
export function computeRateRatio(tallies: PairTallies, stakes: Stakes, thresholds: Thresholds): number {
  const logRatios = SCORES.map((score) => {
    const maxToleratedRate = getMaxToleratedRate(stakes, score, thresholds);
    const isUnsafe = score === 'novel' && (stakes === 'unsafe' || stakes === 'skip');
    const blocking: RateRegion[] = [
      { base: [0, MAX_NEW_RATE], candidate: [maxToleratedRate + INDIFFERENCE_WIDTH, 1] },
      FLIP,
    ];
    const tolerated: RateRegion[] = [{ base: [0, 1], candidate: [0, maxToleratedRate] }, ...OWN_OUTCOME_SHIFTS];
    if (isUnsafe) blocking.push(UNSAFE_RISE);
    else tolerated.push(SAFE_RISE);
    return computeMaxLogLikelihood(blocking, tallies, score) - computeMaxLogLikelihood(tolerated, tallies, score);
  });
  return Math.exp(Math.max(...logRatios));
}
