import { computeSignTest, SWEEP_ALPHA } from './e-value.ts';
import { createDraw, requestDraws, type ScreenResult } from './screen.ts';
import { orderEvenly } from './spread-order.ts';
import type { Draw, DrawResult, DrawResults, SweepFinding } from './types.ts';

/** A case is stable if this many of base's triage samples all match. */
const STABILITY_SAMPLE_COUNT = 4;
/** A sweep stops once base has missed this many standard errors more often than a significant result allows. */
const FUTILITY_Z_SCORE = 1.5;
/** The normal quantile of SWEEP_ALPHA. Used only for early stopping; the test itself is exact. */
const ALPHA_Z_SCORE = 2.75;
/** The cumulative fraction of the matching cases that is sampled after each round. */
const STAGE_FRACTIONS = [0.1, 0.2, 0.4, 1];

const isPassing = (result: DrawResult | undefined) => result?.isMatch || result?.isMinor;
const isCandidatePassing = ({ candidateResults }: ScreenResult) => isPassing(candidateResults[0]);

/** Returns approximately the most base-only misses at which `worseCount` candidate-only misses are significant. */
const estimateMaxBetterCount = (worseCount: number) =>
  worseCount + ALPHA_Z_SCORE ** 2 / 2 - ALPHA_Z_SCORE * Math.sqrt(2 * worseCount + ALPHA_Z_SCORE ** 2 / 4);

/**
 * Runs a sign test on the candidate's first screen sample and one fresh base sample per case. Only stable cases count,
 * so shifts among base's own outcomes do not add up to a finding. Stability depends on neither sample of a pair, so it
 * is measured only where they differ. `triageResults` has the triage samples that base already has, by case index.
 *
 * The sweep may stop early, which can only favor the PR, but reports a finding only after sampling the whole suite.
 */
export function* sweepSuite(
  entries: ScreenResult[],
  triageResults: Map<number, DrawResult[]>,
): Generator<Draw[], { finding?: SweepFinding; failedIndexes: number[] }, DrawResults> {
  const failedIndexes: number[] = [];
  let baseMissCount = 0;
  const listKnownResults = ({ caseIndex }: ScreenResult) =>
    triageResults.get(caseIndex)?.slice(0, STABILITY_SAMPLE_COUNT) ?? [];
  const eligibleEntries = entries.filter((entry) => listKnownResults(entry).every(({ isMatch }) => isMatch));
  const missedEntries = eligibleEntries.filter((entry) => !isCandidatePassing(entry));

  /** Returns those of `sampledEntries` whose base sample satisfies `isKept`, and records failed draws. */
  function* filterByBase(
    sampledEntries: ScreenResult[],
    phase: Draw['phase'],
    drawIndex: number,
    isKept: (result: DrawResult) => boolean | undefined,
  ): Generator<Draw[], ScreenResult[], DrawResults> {
    const results = yield* requestDraws(sampledEntries.map((entry) => createDraw(entry, 'base', phase, drawIndex)));
    return sampledEntries.filter(({ caseIndex }, index) => {
      const result = results[index];
      if (!result) failedIndexes.push(caseIndex);
      else if (phase === 'sweep' && !isPassing(result)) baseMissCount++;
      return result && isKept(result);
    });
  }

  function* countStable(discordantEntries: ScreenResult[]): Generator<Draw[], number, DrawResults> {
    let stableEntries = discordantEntries;
    for (let drawIndex = 0; drawIndex < STABILITY_SAMPLE_COUNT; drawIndex++) {
      const { known = [], unknown = [] } = Object.groupBy(stableEntries, (entry) =>
        drawIndex < listKnownResults(entry).length ? 'known' : 'unknown',
      );
      stableEntries = [...known, ...(yield* filterByBase(unknown, 'triage', drawIndex, ({ isMatch }) => isMatch))];
    }
    return stableEntries.length;
  }

  if (computeSignTest(missedEntries.length, 0) > SWEEP_ALPHA) return { failedIndexes };
  const matchedEntries = orderEvenly(eligibleEntries.filter(isCandidatePassing));
  const worseCount = yield* countStable(yield* filterByBase(missedEntries, 'sweep', 0, isPassing));
  let betterCount = 0;
  let sampledCount = 0;
  for (const fraction of STAGE_FRACTIONS) {
    const allowedCount =
      (Math.max(0, estimateMaxBetterCount(worseCount)) * sampledCount) / Math.max(1, matchedEntries.length);
    const isFutile = betterCount > allowedCount + FUTILITY_Z_SCORE * Math.sqrt(allowedCount + 0.25);
    if (isFutile || computeSignTest(worseCount, betterCount) > SWEEP_ALPHA) return { failedIndexes };
    const stageEntries = matchedEntries.slice(sampledCount, Math.ceil(fraction * matchedEntries.length));
    betterCount += yield* countStable(yield* filterByBase(stageEntries, 'sweep', 0, (result) => !isPassing(result)));
    sampledCount += stageEntries.length;
  }
  // A failed draw counts in the PR's favor, so that an outage midway does not restrict the test to the suspects.
  if (computeSignTest(worseCount, betterCount + failedIndexes.length) > SWEEP_ALPHA) return { failedIndexes };
  // The reported counts cover every case, stable or not.
  yield* filterByBase([...new Set(entries).difference(new Set(eligibleEntries))], 'sweep', 0, isPassing);
  const candidateMissCount = entries.filter((entry) => !isCandidatePassing(entry)).length;
  return { finding: { decisionCount: entries.length, baseMissCount, candidateMissCount }, failedIndexes };
}
