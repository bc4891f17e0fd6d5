import { isLookupOrScratch, isLookupStep } from '../diff/lookup-route.ts';
import type { Deviation, Draw, DrawResult } from '../verdict/types.ts';
import type { CaseSamples } from './replay-result.ts';
import type { ComparedSample, ReplaySession } from './replay-session.ts';
import { isProviderFailure } from './unreplayable.ts';

/** Shared, because the plan keeps the result of every draw, and most are this one. */
const MATCH_RESULT: DrawResult = Object.freeze({ isMatch: true });

function classifyDeviation(
  { difference, steps }: ComparedSample,
  { expected, replayCase }: CaseSamples,
): Deviation | undefined {
  const { policy } = replayCase;
  const lastStep = steps.at(-1);
  if (!difference || !lastStep) return undefined;
  const expectedStep = expected.kind === 'decision' ? expected.displayed : undefined;
  const isLookupExpected = expectedStep !== undefined && isLookupStep(expectedStep, policy);
  if (difference.tier === 'actions' && lastStep.calls.some((call) => !isLookupOrScratch(call, policy))) return 'unsafe';
  const hasOtherLookups =
    difference.tier === 'lookups' && !difference.isValueDifference && !difference.hasExpectedCalls;
  if (!hasOtherLookups || !expectedStep?.calls.length) return undefined;
  return isLookupExpected && !isLookupStep(lastStep, policy) ? 'skip' : 'reroute';
}

/** Returns the index of the first of the candidate's screen samples that is the same decision as `actual`. */
async function findScreenIndex(
  actual: ComparedSample,
  { replayCase, screenSamples }: CaseSamples,
  session: ReplaySession,
  drawName: string,
): Promise<number | undefined> {
  for (const [screenIndex, screenSample] of screenSamples.entries()) {
    if (screenSample === actual || (await session.isSameMismatch(replayCase, screenSample, actual, drawName)))
      return screenIndex;
  }
  return undefined;
}

/** Classifies `actual`, the already compared sample of `draw`, for the sampling plan. It may call the judge. */
export async function buildDrawResult(
  draw: Draw,
  actual: ComparedSample,
  samples: CaseSamples,
  session: ReplaySession,
  drawName: string,
): Promise<DrawResult> {
  const { replayCase } = samples;
  const { difference } = actual;
  if (!difference) {
    // An acceptance that was made for another request must not hide a new decision in the other screen samples.
    const isDecisive = draw.drawIndex === 0 || replayCase.acceptedForKey === replayCase.keys.candidate;
    return actual.isAccepted ? { isMatch: true, isAccepted: isDecisive } : MATCH_RESULT;
  }
  const isFailure = draw.arm === 'candidate' && isProviderFailure(actual);
  // If base also misses the expectation of a trace labelled as a failure, no miss by the candidate is a regression.
  const isOpenFailure = replayCase.expected.kind === 'expectation' && draw.reference === 'base' && !isFailure;
  const isClassified = !isOpenFailure && draw.phase !== 'sweep';
  return {
    isMatch: false,
    group: difference.group,
    screenIndex: isClassified ? await findScreenIndex(actual, samples, session, drawName) : undefined,
    deviation: isClassified ? classifyDeviation(actual, samples) : undefined,
    // The sweep has no control request for a provider failure, so it excludes failures.
    isMinor: isFailure || !replayCase.blockingTiers.includes(difference.tier) || samples.ignoredArguments.length > 0,
  };
}
