import { computeRateRatio, type Thresholds } from './blocking-rates.ts';
import { computeEValue, MAX_LOG_GAIN_PER_PAIR } from './e-value.ts';
import { computeOdds } from './odds.ts';
import type { ScreenResult } from './screen.ts';
import { addResult, createEmptyTally } from './tally.ts';
import type { Assessment, TriageResult } from './triage.ts';
import type { DrawResult, PairTallies } from './types.ts';

/** A case that triage selected. `base`, `candidate` and `eValue` cover only the fresh pairs of the confirm phase. */
export interface Suspect extends PairTallies {
  entry: ScreenResult;
  /** Covers the samples of all phases. It is shared with the case's `TriageResult`. */
  assessment: Assessment;
  eValue: number;
  /** See `computeRateRatio`. It covers the samples of all phases, and is 0 before the first pair. */
  rateRatio: number;
  /** Why sampling stopped. `eValue` stays in every mean, frozen: omitting it would invalidate the error bound. */
  stopReason?: 'noise' | 'exhausted' | 'failed';
}

/** Enough to distinguish an outcome that base makes one time in twenty from one that it makes one time in a hundred. */
const MAX_PAIR_COUNT = 96;
/** A suspect counts as noise when its odds of a blocking change fall below this. */
const DISMISSAL_ODDS = 0.3;
/** The rate ratio that suffices at `MAX_PAIR_COUNT`, or in a run that is blocked already. */
export const FALLBACK_RATE_RATIO = 3;

export function createSuspect({ entry, assessment }: TriageResult): Suspect {
  return { entry, assessment, base: createEmptyTally(), candidate: createEmptyTally(), eValue: 1, rateRatio: 0 };
}

/** Returns whether the suspect's rates are those of a change that blocks. Significance is tested separately. */
export function hasBlockingRates({ rateRatio, stopReason }: Suspect, minRateRatio: number): boolean {
  return rateRatio >= (stopReason === 'exhausted' ? FALLBACK_RATE_RATIO : minRateRatio);
}

/**
 * Returns the number of pairs to draw in the next round: few while the suspect may still be noise, and few beyond those
 * that could raise its e-value to `targetEValue`.
 */
export function getBatchSize(suspect: Suspect, targetEValue: number): number {
  const { draws } = suspect.base;
  const cautiousPairCount = Math.max(draws / 2, Math.log2(suspect.eValue));
  const requiredPairCount = Math.max(
    draws / 3,
    Math.ceil(Math.log(targetEValue / suspect.eValue) / MAX_LOG_GAIN_PER_PAIR),
  );
  return Math.max(1, Math.floor(Math.min(cautiousPairCount, requiredPairCount, MAX_PAIR_COUNT - draws)));
}

/**
 * Adds `pairCount` pairs to the suspect and updates `eValue` and `stopReason`. `takeResult` returns the results of base
 * and candidate alternately. A pair with a failed draw is discarded.
 */
export function addPairs(
  suspect: Suspect,
  pairCount: number,
  takeResult: () => DrawResult | undefined,
  thresholds: Thresholds,
): void {
  const { assessment } = suspect;
  let hasFailedDraw = false;
  for (let pairIndex = 0; pairIndex < pairCount; pairIndex++) {
    const base = takeResult();
    const candidate = takeResult();
    if (base && candidate) {
      for (const tallies of [suspect, assessment.tallies]) {
        addResult(tallies.base, base, assessment.novelDecision);
        addResult(tallies.candidate, candidate, assessment.novelDecision);
      }
    } else hasFailedDraw = true;
  }
  suspect.eValue = computeEValue(suspect);
  assessment.odds = computeOdds(assessment.tallies, assessment.stakes);
  suspect.rateRatio = computeRateRatio(assessment.tallies, assessment.stakes, thresholds);
  // Stopping early reduces power, but keeps the error bound.
  const isDismissed = assessment.odds.blocking < DISMISSAL_ODDS;
  if (isDismissed && suspect.base.draws > 0) suspect.stopReason = 'noise';
  else if (hasFailedDraw) suspect.stopReason = 'failed';
  else if (suspect.base.draws >= MAX_PAIR_COUNT) suspect.stopReason = 'exhausted';
}
