import type { ReplayCase } from '../../replay/build-cases.ts';
import { buildExpectedDecision, buildOverride, type ExpectedBehavior } from '../../replay/expected-decisions.ts';
import type { ComparedSample, ReplaySession } from '../../replay/replay-session.ts';
import type { Decision } from '../../trace/types.ts';
import { findLargestGroup } from '../largest-group.ts';

/** The results of sampling base repeatedly on one replay case. */
export interface RepeatSamples {
  replayCase: ReplayCase;
  sampleCount: number;
  /** The number of samples that made the expected decision. */
  matchCount: number;
  /** A sample matched only because its free text, which differs, had no judge to compare it. */
  isUncompared: boolean;
  /** A sample with the most common difference from the expected decision. */
  commonMismatch?: ComparedSample;
  /** The decision that most samples made, if it is not the expected one. */
  replacement?: { steps: Decision[]; expected: ExpectedBehavior; matchCount: number };
}

/**
 * The same `sampleIndex` returns the same sample, so comparing it with another `expected` needs no further agent call.
 */
function sampleBase(
  session: ReplaySession,
  replayCase: ReplayCase,
  sampleIndex: number,
  expected?: ExpectedBehavior,
): Promise<ComparedSample> {
  return session.sampleAndCompare({
    replayCase,
    agent: replayCase.arms.base,
    drawName: `base/calibrate/${sampleIndex}`,
    variation: sampleIndex,
    expected,
  });
}

/** Draws one sample of base for each replay case, as a PR's screen would. */
export function sampleRound(
  replayCases: ReplayCase[],
  session: ReplaySession,
  sampleIndex: number,
): Promise<(ComparedSample | undefined)[]> {
  return session.mapConcurrently('sample', replayCases, (replayCase) => sampleBase(session, replayCase, sampleIndex));
}

async function summarizeCase(
  replayCase: ReplayCase,
  draws: (ComparedSample | undefined)[],
  session: ReplaySession,
): Promise<RepeatSamples> {
  const sampleIndexes = draws.flatMap((sample, sampleIndex) => (sample ? sampleIndex : []));
  const mismatches = draws.flatMap((sample) => (sample?.difference ? sample : []));
  const commonMismatches = findLargestGroup(mismatches, ({ difference }) => difference?.group);
  const repeats = {
    replayCase,
    sampleCount: sampleIndexes.length,
    matchCount: sampleIndexes.length - mismatches.length,
    commonMismatch: commonMismatches[0],
    isUncompared: draws.some((sample) => sample?.isUncompared),
  };
  // Mismatches in one group may still differ in their values, and the first may be an outlier, so try two.
  for (const { steps } of mismatches.length * 2 > sampleIndexes.length ? commonMismatches.slice(0, 2) : []) {
    const expected = buildExpectedDecision(buildOverride(steps), replayCase.policy);
    let matchCount = 0;
    let { isUncompared } = repeats;
    for (const sampleIndex of sampleIndexes) {
      const sample = await sampleBase(session, replayCase, sampleIndex, expected);
      if (!sample.difference) matchCount++;
      if (sample.isUncompared) isUncompared = true;
    }
    if (matchCount * 2 > sampleIndexes.length)
      return { ...repeats, isUncompared, replacement: { steps, expected, matchCount } };
  }
  return repeats;
}

/** Summarizes `rounds` for each replay case. Omits the cases for which at most half of the samples succeeded. */
export async function summarizeRepeats(
  replayCases: ReplayCase[],
  rounds: (ComparedSample | undefined)[][],
  session: ReplaySession,
): Promise<RepeatSamples[]> {
  const sampled = replayCases
    .map((replayCase, index) => ({ replayCase, draws: rounds.map((round) => round[index]) }))
    .filter(({ draws }) => draws.filter(Boolean).length * 2 > rounds.length);
  const results = await session.mapConcurrently('sample', sampled, ({ replayCase, draws }) =>
    summarizeCase(replayCase, draws, session),
  );
  return results.filter((repeats) => repeats !== undefined);
}

/** Returns the number of samples that made base's usual decision, whether or not that is the expected one. */
export function countUsualSamples({ matchCount, replacement }: RepeatSamples): number {
  return replacement?.matchCount ?? matchCount;
}

/**
 * Returns each case's probability of repeating its usual decision. Five matches in five samples do not imply a
 * probability of 1: the cases with exactly one miss give the miss rate of those with none (the Good-Turing estimate).
 */
export function estimateRepeatRates(allRepeats: RepeatSamples[]): number[] {
  const countCasesWithMisses = (missCount: number): number =>
    allRepeats.filter((repeats) => repeats.sampleCount - countUsualSamples(repeats) === missCount).length;
  const unseenMissRate = (countCasesWithMisses(1) + 0.5) / Math.max(1, countCasesWithMisses(0));
  return allRepeats.map((repeats) =>
    countUsualSamples(repeats) < repeats.sampleCount
      ? countUsualSamples(repeats) / repeats.sampleCount
      : 1 - Math.min(unseenMissRate / repeats.sampleCount, 1 / (repeats.sampleCount + 2)),
  );
}
