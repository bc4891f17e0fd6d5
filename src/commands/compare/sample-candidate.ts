import { meetsExpectation } from '../../diff/compare-decisions.ts';
import type { Sample } from '../../model/types.ts';
import type { ReplayCase } from '../../replay/build-cases.ts';
import type { ReplaySession } from '../../replay/replay-session.ts';
import type { CandidateAttempt, CompletedTurn } from '../../report/comparison.ts';
import type { Expectation } from '../../trace/annotations.ts';
import type { Decision } from '../../trace/types.ts';
import { findLargestGroup } from '../largest-group.ts';
import { finishTurn, isInconclusive } from './finish-turn.ts';

interface CandidateSample {
  draw: string;
  steps: Decision[];
  sample?: Sample;
  /** Absent if the sample matched the expected behavior. */
  mismatch?: { group: string; title?: string };
  uncompared?: boolean;
  turn?: CompletedTurn;
}

/** Checks `expectation` against every step of the turn, because a lookup may precede the expected or forbidden call. */
function meetsExpectationInTurn(expectation: Expectation, { steps }: CompletedTurn, { policy }: ReplayCase): boolean {
  const met = steps.map((step) => meetsExpectation(expectation, step, policy));
  return expectation.not ? met.every(Boolean) : met.some(Boolean);
}

async function sampleTurn(
  replayCase: ReplayCase,
  sampleIndex: number,
  session: ReplaySession,
): Promise<CandidateSample> {
  const drawName = `compare/${sampleIndex}`;
  const { steps, sample, difference, isUncompared } = await session.sampleAndCompare({
    replayCase,
    agent: replayCase.arms.candidate,
    drawName,
    variation: sampleIndex,
  });
  if (replayCase.expected.kind === 'decision')
    return { draw: drawName, steps, sample, mismatch: difference, uncompared: isUncompared };
  const turn = await finishTurn(replayCase, steps, drawName, session);
  return {
    draw: drawName,
    steps,
    sample,
    turn,
    mismatch: meetsExpectationInTurn(replayCase.expected, turn, replayCase) ? undefined : { group: 'missed' },
  };
}

/**
 * Samples the candidate `sampleCount` times on each replay case. An attempt is undefined if any of its samples failed.
 * `firstCalls` has the first model call of each sample.
 */
export async function sampleCandidate(
  replayCases: ReplayCase[],
  sampleCount: number,
  session: ReplaySession,
): Promise<{ attempts: (CandidateAttempt | undefined)[]; firstCalls: { replayCase: ReplayCase; sample: Sample }[] }> {
  const draws = replayCases.flatMap((replayCase) =>
    Array.from({ length: sampleCount }, (_, sampleIndex) => ({ replayCase, sampleIndex })),
  );
  const drawn = await session.mapConcurrently('sample', draws, ({ replayCase, sampleIndex }) =>
    sampleTurn(replayCase, sampleIndex, session),
  );
  const sampledCases = replayCases.map((replayCase, index) => ({
    replayCase,
    caseSamples: drawn.slice(index * sampleCount, (index + 1) * sampleCount).filter((result) => result !== undefined),
  }));
  const attempts = await session.mapConcurrently('sample', sampledCases, async ({ replayCase, caseSamples }) => {
    if (caseSamples.length < sampleCount) return undefined;
    const {
      draw: drawName,
      steps,
      mismatch,
      turn,
    } = findLargestGroup(caseSamples, (result) => result.mismatch?.group)[0] as CandidateSample;
    const met = caseSamples.filter((result) => !result.mismatch && !result.uncompared).length;
    const inconclusive =
      caseSamples.some((result) => !result.mismatch && isInconclusive(replayCase, result.turn?.steps)) || undefined;
    const isUncompared = caseSamples.some((result) => result.uncompared) || undefined;
    return {
      samples: sampleCount,
      met,
      uncompared: isUncompared,
      inconclusive,
      title: mismatch?.title,
      turn: turn ?? (await finishTurn(replayCase, steps, drawName, session)),
    };
  });
  return {
    attempts,
    firstCalls: sampledCases.flatMap(({ replayCase, caseSamples }) =>
      caseSamples.flatMap(({ sample }) => (sample ? { replayCase, sample } : [])),
    ),
  };
}
