import type { ExpectedBehavior } from '../replay/expected-decisions.ts';
import type { CaseResult } from '../replay/replay-result.ts';
import { estimateDetectionRate } from '../verdict/detection-rate.ts';

/** A decision is protected if the run would have blocked with this probability, had the PR always made it wrong. */
const MIN_DETECTION_RATE = 0.8;

/** What sampling showed of base on one decision. */
interface BaseBehavior {
  /** How often base misses its usual decision. */
  missRate: number;
  /** The usual decision calls a tool, and some sample matched it. Otherwise, equal samples may not compare as equal. */
  isRepeatable: boolean;
}

/** Returns whether a decision is protected in spite of base's noise. `check` and `calibrate` share this definition. */
export function isDetectableOnBase({ missRate, isRepeatable }: BaseBehavior): boolean {
  return missRate === 0 || estimateDetectionRate(missRate, isRepeatable) >= MIN_DETECTION_RATE;
}

export const isToolCallExpected = (expected: ExpectedBehavior): boolean =>
  expected.kind === 'decision' && expected.displayed.calls.length > 0;

/** Returns whether a decision on which base varies is protected nevertheless. */
export function isDetectable({ verdict: { base, candidate }, expected }: CaseResult): boolean {
  // Without triage samples, all that is known of base is one miss and one match in the screen.
  const missRate = base.draws > 0 ? base.misses / base.draws : 0.5;
  const hasMatched = base.draws === 0 || base.misses + candidate.misses < base.draws + candidate.draws;
  return isDetectableOnBase({ missRate, isRepeatable: hasMatched && isToolCallExpected(expected) });
}
